/* The clock, and the way to fail, that all of the benchmark's C programs share. */
#ifndef INGOT_BENCHMARK_SUPPORT_H
#define INGOT_BENCHMARK_SUPPORT_H

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

/* The clock of Python's time.monotonic, so that times compare between processes. */
static inline double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static inline void require(int condition, const char* problem) {
  if (condition) return;
  fprintf(stderr, "benchmark program: %s\n", problem);
  exit(1);
}

/* Aligned to a cache line, and never null. */
static inline void* allocate(size_t bytes) {
  void* data = aligned_alloc(64, bytes / 64 * 64 + 64);
  require(data != NULL, "out of memory");
  return data;
}

#endif
