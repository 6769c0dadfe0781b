/* A function that CasADi has generated under the name step, with dense arguments. */
#include "engine.h"

enum { kMostWork = 1 << 16 };

int step(const double** arguments, double** results, long long* integer_work, double* work, int memory);

static const double* input_data[kMostTensors];
static double* output_data[kMostTensors];
static double scratch[kMostWork];

void engine_start(int threads, char** arguments, const Tensors* inputs, Tensors* outputs) {
  (void)threads, (void)arguments;
  for (int i = 0; i < inputs->count; ++i) input_data[i] = inputs->items[i].data;
  for (int i = 0; i < outputs->count; ++i) output_data[i] = outputs->items[i].data;
  engine_call();
}

void engine_call(void) { step(input_data, output_data, NULL, scratch, 0); }

void engine_fetch(const Tensors* outputs) { (void)outputs; }
