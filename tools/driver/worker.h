// A thread for the driver's work. Readers and passes recurse as deep as a model nests, so it has a stack of a known
// size, whatever `ulimit -s` says.
#pragma once

#include <pthread.h>

#include <functional>
#include <future>
#include <optional>
#include <stop_token>

namespace ingot {

class Worker {
 public:
  // Where no thread can be started, the work is done at once.
  explicit Worker(std::function<void()> work, std::stop_token stop = {});
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  ~Worker();  // Waits for the work.

  std::future<void> result;

 private:
  std::packaged_task<void()> task_;
  std::optional<pthread_t> thread_;
};

// That of this thread's Worker. A request ends the child processes, and the work at its next step.
std::stop_token& stop_requests();
void throw_if_stopped();

}  // namespace ingot
