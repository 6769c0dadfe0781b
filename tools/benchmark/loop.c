/* loop.ingot in C. It prints the total and the seconds of each of five calls. */
#define _POSIX_C_SOURCE 200809L
#include <stdint.h>
#include <stdio.h>
#include <time.h>

static int64_t collatz(int64_t start, int64_t steps) {
  int64_t x = start;
  int64_t total = 0;
  for (int64_t i = 0; i < steps; ++i) {
    if (x % 2 == 0) {
      x = x / 2;
    } else {
      x = 3 * x + 1;
    }
    if (x == 1) x = start + i;
    total += x;
  }
  return total;
}

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

int main(void) {
  volatile int64_t start = 27, steps = 10000000, total;
  for (int call = 0; call < 5; ++call) {
    const double begin = now();
    total = collatz(start, steps);
    printf("%lld %.9f\n", (long long)total, now() - begin);
  }
  return 0;
}
