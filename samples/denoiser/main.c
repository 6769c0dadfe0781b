/* Filters raw 32-bit float samples, from standard input to standard output, through the library that Ingot compiles
   from denoiser.ingot. */
#define _POSIX_C_SOURCE 199309L
#include <stdio.h>
#include <string.h>
#include <time.h>

#include "denoiser.h"

enum { kHop = 128 };

static double microseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec * 1e6 + (double)now.tv_nsec / 1e3;
}

int main(void) {
  denoiser_model* model = NULL;
  int status = denoiser_create(NULL, &model), calls = 0;
  float samples[kHop];
  double taken = 0;
  for (size_t count = 0; status == denoiser_ok && (count = fread(samples, sizeof(float), kHop, stdin)) > 0; ++calls) {
    memset(samples + count, 0, (kHop - count) * sizeof(float));
    const double start = microseconds();
    status = denoiser_step(model, samples, samples);
    taken += microseconds() - start;
    if (status == denoiser_ok && fwrite(samples, sizeof(float), count, stdout) != count) break;
  }
  denoiser_destroy(model);
  if (status != denoiser_ok) {
    fprintf(stderr, "error: %s\n", denoiser_status_text(status));
    return 1;
  }
  if (fflush(stdout) != 0 || ferror(stdout) || ferror(stdin)) {
    perror("error");
    return 1;
  }
  if (calls > 0) fprintf(stderr, "Ingot took %.1f us for each of %d calls\n", taken / calls, calls);
  return 0;
}
