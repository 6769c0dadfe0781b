/* Times an engine in turns, on request. programs.py is the other end.

   usage: PROGRAM THREADS [ENGINE_ARGUMENT...]

   The files `inputs` and `outputs` list the tensors, one a line: element type, bytes, rank, sizes and name. Their
   elements are in inputs.0, outputs.0 and so on. The program prints the time of its first result. Then, for each number
   of seconds on standard input, it calls the engine for that long, writes the outputs, and prints the median seconds of
   a call. If there is a file `stock`, each timed call takes its first input from the next part of that. */
#include <string.h>

#include "engine.h"
#include "support.h"

enum { kFewestSamples = 3, kMostSamples = 4096 };

/* Shorter calls are timed in batches, so that reading the clock does not show. */
static const double kShortestSample = 50e-6;

static Tensors inputs, outputs;

static void read_list(const char* list, Tensors* tensors) {
  FILE* file = fopen(list, "r");
  require(file != NULL, "cannot open a list of tensors");
  for (Tensor each; fscanf(file, "%d %zu %d", &each.element_type, &each.bytes, &each.rank) == 3;) {
    require(tensors->count < kMostTensors && each.rank <= kMostAxes, "there are too many tensors or axes");
    for (int axis = 0; axis < each.rank; ++axis) {
      long long size = 0;
      require(fscanf(file, "%lld", &size) == 1, "a tensor has no shape");
      each.shape[axis] = size;
    }
    require(fscanf(file, "%*c%511[^\n]", each.name) == 1, "a tensor has no name");
    each.data = allocate(each.bytes);
    tensors->items[tensors->count++] = each;
  }
  fclose(file);
}

static FILE* open_elements(const char* list, int index, const char* mode) {
  char path[32];
  snprintf(path, sizeof path, "%s.%d", list, index);
  FILE* file = fopen(path, mode);
  require(file != NULL, "cannot open a tensor's file");
  return file;
}

static void read_inputs(void) {
  for (int i = 0; i < inputs.count; ++i) {
    FILE* file = open_elements("inputs", i, "rb");
    require(fread(inputs.items[i].data, 1, inputs.items[i].bytes, file) == inputs.items[i].bytes, "an input is short");
    fclose(file);
  }
}

static void write_outputs(void) {
  for (int i = 0; i < outputs.count; ++i) {
    FILE* file = open_elements("outputs", i, "wb");
    const size_t written = fwrite(outputs.items[i].data, 1, outputs.items[i].bytes, file);
    require(fclose(file) == 0 && written == outputs.items[i].bytes, "cannot write an output");
  }
}

static char* stock;
static size_t stock_bytes;

static void read_stock(void) {
  FILE* file = fopen("stock", "rb");
  if (file == NULL) return;
  require(fseek(file, 0, SEEK_END) == 0, "cannot measure the stock");
  stock_bytes = (size_t)ftell(file);
  stock = allocate(stock_bytes);
  require(fseek(file, 0, SEEK_SET) == 0 && fread(stock, 1, stock_bytes, file) == stock_bytes, "cannot read the stock");
  fclose(file);
}

static void call_from_stock(void) {
  static size_t at;
  memcpy(inputs.items[0].data, stock + at, inputs.items[0].bytes);
  at += inputs.items[0].bytes;
  if (at >= stock_bytes) at = 0;
  engine_call();
}

static double seconds_a_call(long calls) {
  const double start = now();
  for (long i = 0; i < calls; ++i) stock != NULL ? call_from_stock() : engine_call();
  return (now() - start) / (double)calls;
}

static int ascending(const void* left, const void* right) {
  return (*(const double*)left > *(const double*)right) - (*(const double*)left < *(const double*)right);
}

static double take_turn(double seconds) {
  const double warm = now() + seconds / 4;
  double fastest = seconds_a_call(1);
  if (seconds == 0) return fastest;
  while (now() < warm) {
    const double time = seconds_a_call(1);
    if (time < fastest) fastest = time;
  }

  const double sample = seconds / kMostSamples > kShortestSample ? seconds / kMostSamples : kShortestSample;
  const long calls = 1 + (long)(sample / (fastest + 1e-9));
  static double samples[kMostSamples];
  int count = 0;
  for (const double end = now() + seconds; count < kMostSamples && (count < kFewestSamples || now() < end);) {
    samples[count++] = seconds_a_call(calls);
  }
  qsort(samples, count, sizeof *samples, ascending);
  return (samples[(count - 1) / 2] + samples[count / 2]) / 2;
}

int main(int argc, char** argv) {
  require(argc >= 2, "usage: PROGRAM THREADS [ENGINE_ARGUMENT...]");
  read_list("inputs", &inputs);
  read_list("outputs", &outputs);
  read_inputs();
  read_stock();
  engine_start(atoi(argv[1]), argv + 2, &inputs, &outputs);
  printf("%.9f\n", now());
  fflush(stdout);
  for (double seconds; scanf("%lf", &seconds) == 1;) {
    const double median = take_turn(seconds);
    if (stock != NULL) {
      read_inputs();
      engine_call();
    }
    engine_fetch(&outputs);
    write_outputs();
    printf("%.9g\n", median);
    fflush(stdout);
  }
  return 0;
}
