/* Streams a noisy tone through the library that Ingot compiles from denoise.ingot, and handles its state. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "denoise.h"

enum { kFrame = 8, kUnits = 64, kFrames = 100, kSamples = kFrames * kFrame, kHalf = kSamples / 2 };

typedef struct {
  float hidden[kUnits];
  float cell[kUnits];
} State;

static void check(int status) {
  if (status == denoise_ok) return;
  fprintf(stderr, "error: %s\n", denoise_status_text(status));
  exit(1);
}

static void stream(denoise_model* model, const float* noisy, float* clean, int samples) {
  for (int i = 0; i < samples; i += kFrame) check(denoise_step(model, noisy + i, clean + i));
}

static double distance(const float* a, const float* b, int samples) {
  double sum = 0;
  for (int i = 0; i < samples; ++i) sum += (a[i] - b[i]) * (a[i] - b[i]);
  return sqrt(sum / samples);
}

/* A line holds one sample of the tone, without and with noise. */
static int read_tone(const char* path, float* tone, float* noisy) {
  FILE* file = fopen(path, "r");
  if (file == NULL) return 0;
  int count = 0;
  while (count < kSamples && fscanf(file, "%f %f", &tone[count], &noisy[count]) == 2) ++count;
  fclose(file);
  return count == kSamples;
}

static int write_samples(const char* path, const float* samples) {
  FILE* file = fopen(path, "w");
  if (file == NULL) return 0;
  for (int i = 0; i < kSamples; ++i) fprintf(file, "%.9g\n", samples[i]);
  return fclose(file) == 0;
}

int main(int argc, char** argv) {
  float tone[kSamples], noisy[kSamples], clean[kSamples], again[kSamples];
  if (argc != 3 || !read_tone(argv[1], tone, noisy)) {
    fprintf(stderr, "usage: %s tone.txt output.txt\n", argv[0]);
    return 2;
  }
  denoise_model *model = NULL, *other = NULL;
  check(denoise_create(NULL, &model));
  check(denoise_create(NULL, &other));

  /* A frame at a time, keeping a copy of the state from half way. */
  State saved;
  stream(model, noisy, clean, kHalf);
  check(denoise_get(model, "hidden", saved.hidden, sizeof saved.hidden));
  check(denoise_get(model, "cell", saved.cell, sizeof saved.cell));
  stream(model, noisy + kHalf, clean + kHalf, kHalf);
  printf("noise before: %.3f\n", distance(noisy, tone, kSamples));
  printf("noise after: %.3f\n", distance(clean, tone, kSamples));

  /* With that state, another instance carries on from the same place. */
  check(denoise_set(other, "hidden", saved.hidden, sizeof saved.hidden));
  check(denoise_set(other, "cell", saved.cell, sizeof saved.cell));
  stream(other, noisy + kHalf, again, kHalf);
  printf("difference when resumed by another instance: %g\n", distance(again, clean + kHalf, kHalf));

  check(denoise_reset(model));
  stream(model, noisy, again, kSamples);
  printf("difference when replayed after a reset: %g\n", distance(again, clean, kSamples));

  /* The graphs share the variables, so a stream may change from one to the other. */
  denoise_block_dims dims = {.frames = kHalf / kFrame};
  check(denoise_reset(model));
  check(denoise_block(model, &dims, noisy, again));
  stream(model, noisy + kHalf, again + kHalf, kHalf);
  printf("difference when begun in one block: %g\n", distance(again, clean, kSamples));

  denoise_destroy(other);
  denoise_destroy(model);
  if (write_samples(argv[2], clean)) return 0;
  perror(argv[2]);
  return 1;
}
