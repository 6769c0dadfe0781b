// The clock of a build for profiling.
#pragma once

#include "win32.h"

#ifdef INGOT_PROFILE
#ifndef _WIN32
#include <time.h>
#endif

namespace ingot_runtime {
namespace {

inline int64_t nanoseconds() {
  constexpr int64_t kSecond = 1000000000;
#ifdef _WIN32
  int64_t ticks = 0, rate = 1;
  QueryPerformanceCounter(win32::as_struct(ticks));
  QueryPerformanceFrequency(win32::as_struct(rate));
  return ticks / rate * kSecond + ticks % rate * kSecond / rate;
#else
  timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * kSecond + now.tv_nsec;
#endif
}

}  // namespace
}  // namespace ingot_runtime
#endif
