"""The embedding contract of docs/reference/library.md, each promise checked from a C or C++ program."""

import platform
import re

import numpy as np
import pytest

# Winograd, a depthwise layer, a product with an open size, a loop, a sort, a size that depends on data, and state.
BROAD = """
const wide: f32[64, 64, 3, 3] = load("wide.npy")
const deep: f32[64, 1, 3, 3] = load("deep.npy")
const dense: f32[64, 300] = load("dense.npy")
var total: f32[300] = 1

graph step(x: f32[n, 64, 16, 16]) -> (y, large: f32[found <= 300]) {
  h = relu(conv(x, wide, pads=[1, 1, 1, 1]))
  h = tanh(conv(h, deep, pads=[1, 1, 1, 1], groups=64))
  scores = softmax(mean(h, axis=[2, 3]) @ dense, axis=-1)
  for k in range(0, n) { total = 0.5 * total + scores[k] }
  y = sort(total)
  large = total[total > mean(total)]
}
"""

BUFFERS = """
static float x[3 * 64 * 16 * 16];
static int step(m_model* model, int64_t n, float* y) {
  float large[300];
  m_step_dims dims = {0, 0};
  dims.n = n;
  return m_step(model, &dims, x, y, large);
}
static void fill(void) {
  for (size_t i = 0; i < sizeof x / sizeof *x; ++i) x[i] = (float)(i * 7 % 13) - 6;
}
"""

WITHIN_STACK = """
pthread_attr_t attributes;
pthread_t thread;
void* result;
memset(stack, 0x5a, sizeof stack);
CHECK(pthread_attr_init(&attributes) == 0 && pthread_attr_setstack(&attributes, stack, sizeof stack) == 0);
CHECK(pthread_create(&thread, &attributes, on_own_stack, model) == 0);
CHECK(pthread_join(thread, &result) == 0 && result);
char* deepest = stack;
while (*deepest == 0x5a) ++deepest;
CHECK(top - deepest < 24 * 1024);
"""

# Counts what reaches the allocator from anywhere in the process, the C library included.
COUNTED_ALLOCATOR = """
#include <pthread.h>
static long allocations, locks;
void *__libc_malloc(size_t), *__libc_calloc(size_t, size_t), *__libc_realloc(void*, size_t), __libc_free(void*);
void* malloc(size_t bytes) { return ++allocations, __libc_malloc(bytes); }
void* calloc(size_t count, size_t bytes) { return ++allocations, __libc_calloc(count, bytes); }
void* realloc(void* old, size_t bytes) { return ++allocations, __libc_realloc(old, bytes); }
void free(void* memory) { ++allocations, __libc_free(memory); }
int __real_pthread_mutex_lock(pthread_mutex_t*);
int __wrap_pthread_mutex_lock(pthread_mutex_t* mutex) { return ++locks, __real_pthread_mutex_lock(mutex); }
"""

# After forbid(), any system call but the one that ends the process kills it.
NO_SYSTEM_CALLS = """
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>
static int forbid(void) {
  struct sock_filter rules[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit_group, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS)};
  struct sock_fprog filter = {4, NULL};
  filter.filter = rules;
  return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) || prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter);
}
"""


def compile_broad(ingot, *options):
    random = np.random.default_rng(0)
    for name, shape in {"wide": (64, 64, 3, 3), "deep": (64, 1, 3, 3), "dense": (64, 300)}.items():
        np.save(ingot.folder / f"{name}.npy", random.standard_normal(shape, np.float32) / 20)
    ingot("compile", ingot.write("m.ingot", BROAD), "-o", "out", *options)


@pytest.mark.parametrize("options", [("--dim", "n=1..3"), ("--cpu", "native", "--weights", "external")])
def test_calls_make_no_allocation_lock_or_system_call(ingot, options):
    compile_broad(ingot, *options)
    body = """
    m_options options = {0};
    options.weights_path = "out/m.weights";
    m_model* model;
    m_step_dims most = {3, 0};
    float y[300], total[300];
    fill();
    CHECK(m_create(&options, &model) == m_ok && allocations > 0 && m_step_reserve(model, &most) == m_ok);
    CHECK(forbid() == 0);
    allocations = locks = 0;
    for (int n = 1; n <= 3; ++n) CHECK(step(model, n, y) == m_ok && y[0] > 0 && y[0] < y[299]);
    CHECK(step(model, -1, y) == m_bad_size && strstr(m_error(model), "-1"));
    CHECK(m_get(model, "total", total, sizeof total) == m_ok && m_reset(model) == m_ok);
    CHECK(m_set(model, "total", total, sizeof total) == m_ok);
    CHECK(allocations == 0 && locks == 0);
    _exit(0);
    """
    ingot.link_c(body, "-Wl,--wrap=pthread_mutex_lock", before=BUFFERS + COUNTED_ALLOCATOR + NO_SYSTEM_CALLS)
    ingot.shell("./a.out")

    # The same filter does stop a call that has to grow the arena.
    if "external" in options:
        unreserved = body.replace("m_step_reserve(model, &most) == m_ok", "most.n")
        ingot.link_c(unreserved, "-Wl,--wrap=pthread_mutex_lock", before=BUFFERS + COUNTED_ALLOCATOR + NO_SYSTEM_CALLS)
        with pytest.raises(AssertionError):
            ingot.shell("./a.out")


@pytest.mark.parametrize("precision", ["int8", "bf16"])
def test_narrow_tiles_in_a_chain_keep_to_a_small_stack(ingot, precision):
    random = np.random.default_rng(0)
    for name, shape in {"a": (32, 16, 1, 1), "b": (16, 32, 5, 5), "data": (2, 16, 200, 200)}.items():
        np.save(ingot.folder / f"{name}.npy", random.normal(size=shape).astype(np.float32))
    graph = """const a = load("a.npy")
    const b = load("b.npy")
    graph g(x: f32[1, 16, 200, 200]) -> (y) { y = tanh(conv(relu(conv(x, a)), b, pads=[2, 2, 2, 2])) }"""
    before = """
    #include <pthread.h>
    static char stack[1 << 20] __attribute__((aligned(4096))), *top;
    static void* on_own_stack(void* model) {
      static float x[16 * 200 * 200], y[16 * 200 * 200];
      top = __builtin_frame_address(0);
      return m_g(model, x, y) == m_ok ? model : NULL;
    }
    """
    body = """
    m_model* model;
    CHECK(m_create(NULL, &model) == m_ok && on_own_stack(model));
    """
    options = ["--precision", precision, *(["--calibrate=data.npy"] if precision == "int8" else [])]
    ingot.run_c(graph, body + WITHIN_STACK, *options, before=before)


def test_the_callers_memory_a_small_stack_and_sleeping_workers(ingot):
    compile_broad(ingot, "--dim", "n=1..3", "--cpu", "native")
    before = """
    #include <dirent.h>
    #include <unistd.h>
    static char block[m_MEMORY_BYTES + 2], stack[1 << 20] __attribute__((aligned(4096))), *top;
    static void* on_own_stack(void* model) {
      float y[300];
      top = (char*)y;
      return step(model, 3, y) == m_ok ? model : NULL;
    }
    static int running_threads(void) {
      int running = 0;
      DIR* tasks = opendir("/proc/self/task");
      for (struct dirent* task; (task = readdir(tasks));) {
        char path[300], state = 0;
        sprintf(path, "/proc/self/task/%s/stat", task->d_name);
        FILE* file = task->d_name[0] != '.' ? fopen(path, "r") : NULL;
        if (file && fscanf(file, "%*d %*s %c", &state) == 1) running += state == 'R';
        if (file) fclose(file);
      }
      closedir(tasks);
      return running;
    }
    """
    body = """
    fill();
    m_options options = {0};
    options.memory = block + 1;
    options.memory_bytes = m_MEMORY_BYTES;
    block[0] = block[sizeof block - 1] = 7;
    m_model* model;
    float y[300], shared[300];
    allocations = 0;
    CHECK(m_memory_bytes(NULL) == m_MEMORY_BYTES && m_create(&options, &model) == m_ok);
    CHECK(step(model, 3, y) == m_ok && allocations == 0 && block[0] == 7 && block[sizeof block - 1] == 7);
    """
    body += WITHIN_STACK
    body += """
    m_destroy(model);

    m_options threaded = {0};
    threaded.threads = 4;
    CHECK(m_create(&threaded, &model) == m_ok && step(model, 3, shared) == m_ok && !memcmp(y, shared, sizeof y));
    while (running_threads() > 1) usleep(1000); /* This ends only if the workers go to sleep. */
    CHECK(m_reset(model) == m_ok && step(model, 3, shared) == m_ok && !memcmp(y, shared, sizeof y));
    m_destroy(model);
    """
    ingot.link_c(body, "-Wl,--wrap=pthread_mutex_lock", before=BUFFERS + COUNTED_ALLOCATOR + before)
    ingot.shell("./a.out")


def test_instances_on_eight_threads_are_clean_under_threadsanitizer(ingot):
    compile_broad(ingot, "--cpu", "native", "--cxxflags", "-fsanitize=thread -O1")
    before = """
    #include <pthread.h>
    static float results[8][300];
    static void* work(void* y) {
      m_options options = {0};
      options.threads = y == results[0] ? 3 : 1;
      m_model* model;
      CHECK(m_create(&options, &model) == m_ok && step(model, 1, y) == m_ok && step(model, 2, y) == m_ok);
      m_destroy(model);
      return NULL;
    }
    """
    body = """
    pthread_t threads[8];
    fill();
    for (int i = 0; i < 8; ++i) CHECK(pthread_create(&threads[i], NULL, work, results[i]) == 0);
    for (int i = 0; i < 8; ++i) CHECK(pthread_join(threads[i], NULL) == 0);
    for (int i = 1; i < 8; ++i) CHECK(results[i][0] > 0 && !memcmp(results[0], results[i], sizeof results[i]));
    """
    ingot.link_c(body, "-fsanitize=thread", before=BUFFERS + before)
    # Older sanitizers cannot start in the address spaces that newer kernels draw.
    ingot.shell("setarch", "--addr-no-randomize", "./a.out")


def test_memory_stays_flat(ingot):
    graph = """
    var total: f32[8] = 0
    graph g(x: f32[n, 8]) -> (y) {
      total = total + sum(softmax(x, axis=1), axis=0)
      y = total
    }
    """
    before = """
    #include <malloc.h>
    static long mapped_pages(void) {
      long pages = 0;
      FILE* file = fopen("/proc/self/statm", "r");
      CHECK(file && fscanf(file, "%ld", &pages) == 1 && fclose(file) == 0);
      return pages;
    }
    static void exercise(int instances) {
      static float x[40 * 8], y[8];
      m_options options = {0};
      options.weights_path = "out/m.weights";
      for (int i = 0; i < instances; ++i) {
        m_model* model;
        m_g_dims dims = {40};
        CHECK(m_create(&options, &model) == m_ok && m_g_reserve(model, &dims) == m_ok);
        const size_t held = m_memory_in_use(model), heap = mallinfo2().uordblks;
        for (int call = 0; call < (i == 99 ? 100000 : 10); ++call) {
          dims.n = call % 41;
          CHECK(m_g(model, &dims, x, y) == m_ok);
        }
        CHECK(y[0] > 0 && m_memory_in_use(model) == held && mallinfo2().uordblks == heap);
        m_destroy(model);
      }
    }
    """
    body = """
    exercise(10);
    mapped_pages();
    const long pages = mapped_pages();
    const size_t heap = mallinfo2().uordblks;
    exercise(100);
    CHECK(mallinfo2().uordblks == heap && mapped_pages() == pages);
    """
    ingot.run_c(graph, body, "--weights", "external", before=before)


def test_denormals_are_flushed_only_on_request_and_the_environment_is_kept(ingot):
    body = """
    static float x[1 << 18], y[1 << 18];
    for (int i = 0; i < 1 << 18; ++i) x[i] = i > 0 ? 1e-30f : 0;
    float ratio;
    for (int flush = 0; flush < 2; ++flush) {
      m_options options = {0};
      options.threads = 2;
      options.flush_denormals = flush;
      m_model* model;
      CHECK(m_create(&options, &model) == m_ok);
      feclearexcept(FE_ALL_EXCEPT);
      feenableexcept(FE_INVALID);
      const int traps = fegetexcept();
      CHECK(m_g(model, x, y, &ratio) == m_ok && fetestexcept(FE_ALL_EXCEPT) == 0 && fegetexcept() == traps);
      fedisableexcept(FE_INVALID);
      CHECK(ratio != ratio);
      for (int i = 1; i < 1 << 18; ++i) CHECK((y[i] == 0) == flush);
      volatile float small = 1e-30f;
      CHECK(small * 1e-10f > 0);
      m_destroy(model);
    }
    """
    graph = "graph g(x: f32[262144]) -> (y, ratio) { y, ratio = x * 1e-10, x[0] / x[0] }"
    ingot.run_c(graph, body, "--cxxflags", "-ffast-math -flto", before="#include <fenv.h>")


def test_two_models_share_a_source_file_statically_and_as_shared_libraries(ingot):
    ingot.write("one.ingot", "var calls: f32 = 0\ngraph run(x: f32[2]) -> (y) {\ncalls = calls + 1\ny = x + calls\n}")
    ingot.write(
        "two.ingot", "graph run(x: f32[n]) -> (y) { y = x * 10 }\ngraph new(model_: f32) -> (y) { y = -model_ }"
    )
    ingot.write(
        "main.cpp",
        """
        #include <cstdio>
        #include <utility>
        #include "one.h"
        extern "C" {
        #include "two.h"
        }
        int main() {
          one_instance first, spare;
          const one_options bad = {-1};
          one_instance failed(&bad);
          float x[] = {1, 2};
          if (!first || first.run(x, x) != 0) return 1;
          if (failed || failed.status() != one_bad_argument || !*failed.error()) return 1;
          spare = std::move(first);
          one_instance moved(std::move(spare));
          two_instance second;
          two_run_dims dims = {2};
          if (first || one_run(moved, x, x) != 0 || second.run(&dims, x, x) != 0 || second.new_(x, x) != 0) return 2;
          std::printf("%g %g", x[0], x[1]);
        }
        """,
    )
    for emit, suffix in [("static", "a"), ("shared", "so")]:
        for name in ("one", "two"):
            ingot("compile", f"{name}.ingot", "-o", "out", "--emit", emit)
        libraries = [f"out/libone.{suffix}", f"out/libtwo.{suffix}", "-Wl,-rpath,$ORIGIN/out"]
        ingot.shell("c++", "-std=c++11", "-Wall", "-pedantic", "-Werror", "-Iout", "main.cpp", *libraries, "-pthread")
        assert ingot.shell("./a.out") == "-40 50"

    exported = set(ingot.shell("nm", "-Dj", "--defined-only", "out/libtwo.so").split())
    declared = set(re.findall(r"^\w[^(\n]* \*?(two_\w+)\(", (ingot.folder / "out/two.h").read_text(), re.MULTILINE))
    assert exported == declared - {"two_profile", "two_ingot_tiles"}
    assert all(name.startswith("two_") for name in ingot.shell("nm", "-gj", "--defined-only", "out/libtwo.a").split())
    assert "stdc++" not in ingot.shell("readelf", "-d", "out/libtwo.so")


def test_a_program_is_small_and_needs_no_cxx_library(ingot, root):
    ingot("compile", root / "samples/digits/digits.onnx", "-o", "out", "--cpu", "native")
    ingot.shell("cc", "-O2", "-s", "-Iout", root / "samples/digits/main.c", "out/libdigits.a", "-lm", "-pthread")
    # Arm's linker pads each segment to a page of 64 KiB.
    padding = 65536 if platform.machine() == "aarch64" else 0
    beyond_weights = (ingot.folder / "a.out").stat().st_size - (ingot.folder / "out/digits.weights").stat().st_size
    assert beyond_weights - padding < 100_000
    assert set(re.findall(r"\[lib(\w+)", ingot.shell("readelf", "-d", "a.out"))) <= {"c", "m", "pthread"}
