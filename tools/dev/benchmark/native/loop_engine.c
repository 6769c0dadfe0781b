/* graphs/loop.ingot, written in C. */
#include "engine.h"

static const int64_t *start, *steps;
static int64_t* result;

void engine_start(int threads, char** arguments, const Tensors* inputs, Tensors* outputs) {
  (void)threads, (void)arguments;
  start = inputs->items[0].data;
  steps = inputs->items[1].data;
  result = outputs->items[0].data;
  engine_call();
}

void engine_call(void) {
  int64_t x = *start;
  int64_t total = 0;
  for (int64_t i = 0; i < *steps; ++i) {
    if (x % 2 == 0) {
      x = x / 2;
    } else {
      x = 3 * x + 1;
    }
    if (x == 1) x = *start + i;
    total += x;
  }
  *result = total;
}

void engine_fetch(const Tensors* outputs) { (void)outputs; }
