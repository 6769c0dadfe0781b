/* Classifies the digit on each line of a file, which has its label and then 64 pixels, and counts those it gets right.
 */
#include <stdio.h>

#include "digits.h"

enum { PIXELS = 64 };

static int read_digit(FILE* file, int* label, float* pixels) {
  int count = fscanf(file, "%d", label);
  for (int i = 0; i < PIXELS; ++i) count += fscanf(file, "%f", &pixels[i]);
  return count == 1 + PIXELS;
}

int main(int argc, char** argv) {
  FILE* file = argc == 2 ? fopen(argv[1], "r") : NULL;
  if (file == NULL) return fprintf(stderr, "usage: %s DIGITS.txt, a file that can be read\n", argv[0]), 2;
  digits_model* model;
  const int status = digits_create(NULL, &model);
  if (status != digits_ok) return fprintf(stderr, "%s\n", digits_status_text(status)), 1;

  float pixels[PIXELS];
  int label, seen = 0, right = 0;
  for (; read_digit(file, &label, pixels); ++seen) {
    int64_t digit;
    if (digits_predict(model, pixels, &digit) != digits_ok) return fprintf(stderr, "%s\n", digits_error(model)), 1;
    right += digit == label;
  }
  digits_destroy(model);
  fclose(file);
  if (seen == 0) return fprintf(stderr, "%s has no line of %d numbers\n", argv[1], 1 + PIXELS), 1;
  printf("%d of %d right: %.1f%%\n", right, seen, 100.0 * right / seen);
  return 0;
}
