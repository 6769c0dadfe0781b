#include "tools/driver/worker.h"

#include "compiler/support/error.h"

namespace ingot {

Worker::Worker(std::function<void()> work, std::stop_token stop)
    : task_([work = std::move(work), stop = std::move(stop)] {
        stop_requests() = stop;
        work();
      }) {
  constexpr std::size_t kStackBytes = std::size_t{64} << 20;
  result = task_.get_future();
  const auto run = [](void* self) -> void* {
    static_cast<Worker*>(self)->task_();
    return nullptr;
  };
  pthread_attr_t attributes;
  ::pthread_attr_init(&attributes);
  ::pthread_attr_setstacksize(&attributes, kStackBytes);
  if (pthread_t thread; ::pthread_create(&thread, &attributes, run, this) == 0) thread_ = thread;
  ::pthread_attr_destroy(&attributes);
  if (!thread_) task_();
}

Worker::~Worker() {
  if (thread_) ::pthread_join(*thread_, nullptr);
}

std::stop_token& stop_requests() {
  thread_local std::stop_token token;
  return token;
}

void throw_if_stopped() {
  if (stop_requests().stop_requested()) fail("the work was interrupted");
}

}  // namespace ingot
