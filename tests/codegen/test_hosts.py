"""A threaded library inside a host that forks and waits for signals."""

GRAPH = "graph g(x: f32[1000000]) -> (y) { y = tanh(x) + 2 }"
BEFORE = """#include <pthread.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>
static float x[1000000], y[1000000];
static m_model* threaded(void) {
  m_options options = {0};
  m_model* model;
  options.threads = 4;
  CHECK(m_create(&options, &model) == m_ok);
  return model;
}
static void call(m_model* model) {
  memset(y, 0, sizeof y);
  CHECK(m_g(model, x, y) == m_ok);
  for (int i = 0; i < 1000000; ++i) CHECK(y[i] == 2);
}"""


def test_the_child_of_a_fork_can_call_and_destroy(ingot):
    # The pauses catch the workers spinning, falling asleep and asleep.
    body = """m_model* model = threaded();
      for (int pause = 0; pause < 20000; pause = pause * 2 + 25) {
        int status;
        CHECK(m_g(model, x, y) == m_ok);
        usleep(pause);
        if (fork() == 0) {
          alarm(60);
          call(model);
          call(model);
          m_destroy(model);
          model = threaded();
          call(model);
          m_destroy(model);
          _exit(0);
        }
        CHECK(wait(&status) > 0 && status == 0);
      }
      call(model);
      m_destroy(model);"""
    ingot.run_c(GRAPH, body, before=BEFORE)


def test_workers_take_no_signal(ingot):
    body = """m_model* model = threaded();
      sigset_t term, mask;
      int taken;
      pthread_sigmask(SIG_SETMASK, NULL, &mask);
      CHECK(!sigismember(&mask, SIGTERM));
      sigemptyset(&term);
      sigaddset(&term, SIGTERM);
      pthread_sigmask(SIG_BLOCK, &term, NULL);
      kill(getpid(), SIGTERM);
      call(model);
      CHECK(sigwait(&term, &taken) == 0 && taken == SIGTERM);
      m_destroy(model);"""
    ingot.run_c(GRAPH, body, before=BEFORE)
