/* Takes a prompt's token numbers as arguments, and prints those that follow, from one call to the compiled graph. */
#define _POSIX_C_SOURCE 200809L
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "gpt2.h"

enum { kContext = 1024, kCount = 32 };

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

int main(int argc, char** argv) {
  if (argc < 2 || argc - 1 > kContext) {
    fprintf(stderr, "usage: %s TOKEN...\n", argv[0]);
    return 2;
  }
  int64_t prompt[kContext], tokens[kCount];
  for (int i = 1; i < argc; ++i) prompt[i - 1] = strtoll(argv[i], NULL, 10);

  gpt2_model* model = NULL;
  int status = gpt2_create(NULL, &model);
  if (status != gpt2_ok) {
    fprintf(stderr, "error: %s\n", gpt2_status_text(status));
    return 1;
  }
  gpt2_generate_dims dims = {.given = argc - 1};
  const double start = now();
  status = gpt2_generate(model, &dims, prompt, tokens);
  if (status == gpt2_ok) {
    fprintf(stderr, "Ingot took %.2f s\n", now() - start);
    for (int i = 0; i < dims.made; ++i) printf("%" PRId64 "\n", tokens[i]);
  } else {
    fprintf(stderr, "error: %s\n", gpt2_error(model));
  }
  gpt2_destroy(model);
  return status == gpt2_ok ? 0 : 1;
}
