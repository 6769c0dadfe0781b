/* The function that TL2cgen has generated for a regressor, on each row of a matrix of f32. */
#include "engine.h"
#include "header.h"

enum { kMostFeatures = 1024 };

static const Tensor *rows, *scores;

void engine_start(int threads, char** arguments, const Tensors* inputs, Tensors* outputs) {
  (void)threads, (void)arguments;
  rows = &inputs->items[0];
  scores = &outputs->items[0];
  engine_call();
}

void engine_call(void) {
  static union Entry entries[kMostFeatures];
  const float* x = rows->data;
  for (int64_t row = 0; row < rows->shape[0]; ++row) {
    for (int64_t i = 0; i < rows->shape[1]; ++i, ++x) {
      entries[i].fvalue = *x;
      if (isnan(*x)) entries[i].missing = -1;
    }
    double score = 0;
    predict(entries, 0, &score);
    ((float*)scores->data)[row] = (float)score;
  }
}

void engine_fetch(const Tensors* outputs) { (void)outputs; }
