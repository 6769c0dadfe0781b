// An instance's threads. Workers spin briefly between kernels and then sleep. Work is split only where each piece is
// independent, so results never depend on the number of threads.
#pragma once

#include "../core/index.h"
#include "float_mode.h"
#include "thread_calls.h"

namespace ingot_runtime {
namespace {

using Task = void (*)(void* data, int index);
using HostParallelFor = void (*)(void* user, int count, Task task, void* data);

constexpr int kMostThreads = 256;
// A thread takes its share in this many chunks, so that another can take over the rest.
constexpr Index kChunksPerShare = 24;
// A few hundred microseconds: longer than the gaps between the kernels of a call.
constexpr int kSpins = 8192;

inline void relax() {
#if defined(__x86_64__) || defined(__i386__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  __asm__ volatile("isb");
#endif
}

// Does the pieces of some work from `first` up to `last`. Calls that overlap in time differ in `task`, which is
// below the number of threads.
using Range = void (*)(const void* data, Index first, Index last, int task);

#if INGOT_THREADS
// What there is one of for each thread.
struct alignas(64) Share {
  Index next;  // What is left of this thread's share of the pieces.
  Index end;
  ThreadHandle handle;
};

class Threads {
 public:
  unsigned extensions;  // What their cores have, if the kernels ask.

  // There are `count` shares. False if a thread could not be started; stop() is needed either way.
  bool start(int count, Share* shares, HostParallelFor host, void* user) {
    count_ = count;
    shares_ = shares;
    host_ = host;
    user_ = user;
    if (!has_workers()) return true;
    monitor_.open();
    while (started_ < count - 1 && start_thread<serve>(shares_[started_].handle, this)) ++started_;
    return started_ == count - 1;
  }

  void stop() {
    if (!has_workers() || is_forked()) return;
    __atomic_store_n(&stopping_, true, __ATOMIC_SEQ_CST);
    wake_all();
    for (int i = 0; i < started_; ++i) join_thread(shares_[i].handle);
    monitor_.close();
  }

  // Adds to a counter that threads share, and gives what it held.
  static Index take(Index& next, Index count) { return __atomic_fetch_add(&next, count, __ATOMIC_RELAXED); }

  // 0 before start(), when all work runs on the caller.
  int count() const { return count_; }

  // Covers `pieces`, each of about `work` operations, with calls of `range`. Each thread starts on a share of its own,
  // which keeps its data in its cache from kernel to kernel, and then helps with the others', since cores differ.
  INGOT_INLINE void share(Index pieces, Index work, Range range, const void* data) {
    const Index total = smaller(pieces, kLeastTaskWork * kMostThreads) * smaller(work, kLeastTaskWork * kMostThreads);
    const auto tasks = static_cast<int>(smaller(smaller(count_, pieces), total / kLeastTaskWork));
    if (tasks > 1) {
      share_among(tasks, pieces, larger(pieces / (tasks * kChunksPerShare), kLeastTaskWork / work + 1), range, data);
    } else if (pieces > 0) {
      range(data, 0, pieces, 0);
    }
  }

 private:
  struct Job {
    Task task;
    void* data;
    int tasks;
  };

  struct Sharing {
    Share* shares;
    int tasks;
    Index chunk;
    Range range;
    const void* data;
    uint64_t mode;
  };

  INGOT_NOINLINE void share_among(int tasks, Index pieces, Index chunk, Range range, const void* data) {
    for (int i = 0; i < tasks; ++i) {
      shares_[i].next = i > 0 ? shares_[i - 1].end : 0;
      shares_[i].end = shares_[i].next + pieces / tasks + (i < pieces % tasks ? 1 : 0);
    }
    Sharing sharing{shares_, tasks, chunk, range, data, float_mode()};
    run(tasks, eat, &sharing);
  }

  static void eat(void* data, int index) {
    const Sharing sharing = *static_cast<const Sharing*>(data);
    // Audio hosts change the rounding and flushing of their threads, and every thread of a call must agree.
    const FloatScope scope(float_mode(), sharing.mode);
    for (int i = 0; i < sharing.tasks; ++i) {
      Share& own = sharing.shares[(index + i) % sharing.tasks];
      while (__atomic_load_n(&own.next, __ATOMIC_RELAXED) < own.end) {
        const Index first = __atomic_fetch_add(&own.next, sharing.chunk, __ATOMIC_RELAXED);
        if (first < own.end) sharing.range(sharing.data, first, smaller(first + sharing.chunk, own.end), index);
      }
    }
  }

  void run(int tasks, Task task, void* data) {
    if (host_ != nullptr) return host_(user_, tasks, task, data);
    job_ = {task, data, tasks};
    __atomic_store_n(&unfinished_, tasks, __ATOMIC_RELAXED);
    // The caller keeps task 0, so that the same core sees the same data from one kernel to the next.
    __atomic_store_n(&unclaimed_, tasks - 1, __ATOMIC_SEQ_CST);
    if (__atomic_load_n(&sleepers_, __ATOMIC_SEQ_CST) > 0) wake_all();
    perform(0);
    // It also takes whatever a sleeping or descheduled worker has not reached.
    while (claim()) {
    }
    for (int spins = kSpins; __atomic_load_n(&unfinished_, __ATOMIC_ACQUIRE) > 0;) {
      if (spins > 0) {
        --spins;
        relax();
      } else {
        yield_thread();
      }
    }
  }

  bool has_workers() const { return count_ > 1 && host_ == nullptr; }

  void perform(int index) {
    job_.task(job_.data, index);
    __atomic_fetch_sub(&unfinished_, 1, __ATOMIC_RELEASE);
  }

  // The job is read only after a task is won, when it cannot change until that task is finished.
  bool claim() {
    int left = __atomic_load_n(&unclaimed_, __ATOMIC_RELAXED);
    while (left > 0) {
      if (__atomic_compare_exchange_n(&unclaimed_, &left, left - 1, true, __ATOMIC_ACQUIRE, __ATOMIC_RELAXED)) {
        perform(job_.tasks - left);
        return true;
      }
    }
    return false;
  }

  // The child of a fork has none of the workers, and its copy of their lock may be held for ever. A call there needs
  // nothing more, since the caller does every task that nobody claims.
  bool is_forked() const { return monitor_.is_forked(); }

  void wake_all() {
    if (is_forked()) return __atomic_store_n(&sleepers_, 0, __ATOMIC_RELAXED);
    monitor_.lock();
    monitor_.wake_all();
    monitor_.unlock();
  }

  bool stopping() const { return __atomic_load_n(&stopping_, __ATOMIC_SEQ_CST); }

  void sleep() {
    monitor_.lock();
    __atomic_fetch_add(&sleepers_, 1, __ATOMIC_SEQ_CST);
    if (__atomic_load_n(&unclaimed_, __ATOMIC_SEQ_CST) == 0 && !stopping()) monitor_.wait();
    __atomic_fetch_sub(&sleepers_, 1, __ATOMIC_SEQ_CST);
    monitor_.unlock();
  }

  static void serve(void* self) {
    Threads& threads = *static_cast<Threads*>(self);
    for (int idle = 0; !threads.stopping();) {
      if (threads.claim()) {
        idle = 0;
      } else if (++idle < kSpins) {
        relax();
      } else {
        threads.sleep();
        idle = 0;
      }
    }
  }

  // What workers poll has a cache line to itself.
  alignas(64) Job job_;
  int unclaimed_;
  bool stopping_;
  alignas(64) int unfinished_;
  alignas(64) int sleepers_;
  int count_;
  int started_;
  Share* shares_;
  HostParallelFor host_;
  void* user_;
  Monitor monitor_;
};
#else
struct alignas(64) Share {};

// All work runs on the caller.
class Threads {
 public:
  unsigned extensions;  // What their cores have, if the kernels ask.

  static bool start(int, Share*, HostParallelFor, void*) { return true; }
  static void stop() {}
  static int count() { return 1; }
  static Index take(Index& next, Index count) { return (next += count) - count; }
  INGOT_INLINE static void share(Index pieces, Index, Range range, const void* data) {
    if (pieces > 0) range(data, 0, pieces, 0);
  }
};
#endif

// Calls body(first, last) on ranges that cover [0, count) and start at multiples of Step. `work` is the cost of one.
template <int Step, typename Body>
inline void parallel_for(Threads& threads, Index count, Index work, Body body) {
  const struct Shared {
    Body body;
    Index count;
  } shared{body, count};
  const Range range = [](const void* data, Index first, Index last, int) {
    // A copy, which the body's stores cannot be taken to change.
    const Shared own = *static_cast<const Shared*>(data);
    own.body(first * Step, smaller(last * Step, own.count));
  };
  threads.share(ceil_quotient(count, Step), work * Step, range, &shared);
}

}  // namespace
}  // namespace ingot_runtime
