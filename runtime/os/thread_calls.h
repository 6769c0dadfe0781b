// What the system gives the pool of threads.h: starting and joining a thread, and a lock to sleep on.
#pragma once

#include "win32.h"

#if INGOT_THREADS
#ifndef _WIN32
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <unistd.h>
#endif

namespace ingot_runtime {
namespace {

#ifdef _WIN32
using ThreadHandle = void*;

template <void (*Body)(void*)>
inline bool start_thread(ThreadHandle& handle, void* data) {
  constexpr size_t kStackBytes = 1 << 20;  // Whatever the host program was linked with.
  const auto body = [](void* given) -> unsigned long { return Body(given), 0; };
  handle = CreateThread(nullptr, kStackBytes, body, data, win32::kStackIsReserved, nullptr);
  return handle != nullptr;
}

inline void join_thread(ThreadHandle handle) {
  WaitForSingleObject(handle, win32::kForever);
  CloseHandle(handle);
}

inline void yield_thread() { SwitchToThread(); }

class Monitor {
 public:
  void open() { lock_ = condition_ = nullptr; }
  static void close() {}
  static bool is_forked() { return false; }
  void lock() { AcquireSRWLockExclusive(win32::as_struct(lock_)); }
  void unlock() { ReleaseSRWLockExclusive(win32::as_struct(lock_)); }
  void wait() { SleepConditionVariableSRW(win32::as_struct(condition_), win32::as_struct(lock_), win32::kForever, 0); }
  void wake_all() { WakeAllConditionVariable(win32::as_struct(condition_)); }

 private:
  void* lock_;
  void* condition_;
};
#else
using ThreadHandle = pthread_t;

template <void (*Body)(void*)>
inline bool start_thread(ThreadHandle& handle, void* data) {
  // The thread inherits this mask. One that took a signal would keep it from the host's own threads.
  sigset_t all, callers;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &callers);
  const auto body = [](void* given) -> void* { return Body(given), nullptr; };
  const bool has_started = pthread_create(&handle, nullptr, body, data) == 0;
  pthread_sigmask(SIG_SETMASK, &callers, nullptr);
  return has_started;
}

inline void join_thread(ThreadHandle handle) { pthread_join(handle, nullptr); }
inline void yield_thread() { sched_yield(); }

class Monitor {
 public:
  void open() {
    pthread_mutex_init(&lock_, nullptr);
    pthread_cond_init(&condition_, nullptr);
    process_ = getpid();
  }
  void close() {
    pthread_cond_destroy(&condition_);
    pthread_mutex_destroy(&lock_);
  }
  bool is_forked() const { return getpid() != process_; }  // Since open().
  void lock() { pthread_mutex_lock(&lock_); }
  void unlock() { pthread_mutex_unlock(&lock_); }
  void wait() { pthread_cond_wait(&condition_, &lock_); }
  void wake_all() { pthread_cond_broadcast(&condition_); }

 private:
  pid_t process_;
  pthread_mutex_t lock_;
  pthread_cond_t condition_;
};
#endif

}  // namespace
}  // namespace ingot_runtime
#endif
