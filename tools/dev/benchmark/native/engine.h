/* What harness.c asks of a contender. Each *_engine.c is linked with it into one program. */
#ifndef INGOT_BENCHMARK_ENGINE_H
#define INGOT_BENCHMARK_ENGINE_H

#include <stddef.h>
#include <stdint.h>

enum { kMostTensors = 256, kMostAxes = 16 };

typedef struct Tensor {
  char name[512];
  int element_type; /* As ONNX numbers them. */
  int rank;
  int64_t shape[kMostAxes];
  size_t bytes;
  void* data;
} Tensor;

typedef struct Tensors {
  int count;
  Tensor items[kMostTensors];
} Tensors;

/* Loads the model, binds the buffers and makes the first call. It may replace an output's buffer with a larger one.
   `arguments` is the rest of the command line. */
void engine_start(int threads, char** arguments, const Tensors* inputs, Tensors* outputs);

void engine_call(void);

/* Fills the outputs that a call does not write. It is not timed. */
void engine_fetch(const Tensors* outputs);

#endif
