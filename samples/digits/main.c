/* Classifies handwritten digits with the library that Ingot compiles from digits.onnx. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "digits.h"

enum { kPixels = 8 * 8, kClasses = 10, kTimedCalls = 100000 };

static void check(int status) {
  if (status == 0) return;
  fprintf(stderr, "error: %s\n", digits_status_text(status));
  exit(1);
}

/* A line holds the true digit, then its pixels. Returns 0 at the end of the file. */
static int read_digit(FILE* file, int* label, float* image) {
  if (fscanf(file, "%d", label) != 1) return 0;
  for (int i = 0; i < kPixels; ++i) {
    if (fscanf(file, "%f", &image[i]) != 1) return 0;
  }
  return 1;
}

static double now(void) { return (double)clock() / CLOCKS_PER_SEC; }

int main(int argc, char** argv) {
  FILE* file = argc == 2 ? fopen(argv[1], "r") : NULL;
  if (file == NULL) {
    fprintf(stderr, "usage: %s samples/digits/held_out.txt\n", argv[0]);
    return 2;
  }

  digits_model* model = NULL;
  check(digits_create(NULL, &model));

  float image[kPixels] = {0};
  float probabilities[kClasses];
  int label = 0;
  int count = 0;
  int right = 0;
  printf("digit  predicted  probability\n");
  while (read_digit(file, &label, image)) {
    check(digits_run(model, image, probabilities));
    int best = 0;
    for (int i = 1; i < kClasses; ++i) {
      if (probabilities[i] > probabilities[best]) best = i;
    }
    printf("%5d  %9d  %11.3f\n", label, best, probabilities[best]);
    count += 1;
    right += best == label;
  }
  fclose(file);
  printf("%d of %d right\n", right, count);

  const double start = now();
  for (int i = 0; i < kTimedCalls; ++i) check(digits_run(model, image, probabilities));
  printf("latency: %.2f microseconds a call\n", (now() - start) / kTimedCalls * 1e6);

  digits_destroy(model);
  return 0;
}
