/* Calls a library compiled with --name net, for the benchmark.

   usage: a.out THREADS SECONDS FEWEST_CALLS

   Each input comes from the file <name>.input: its sizes as int64_t, then its elements. Each output goes to
   <index>.output. Standard output gets a "seconds" line for each timed call, and a "shape" line for each output. */
#define _POSIX_C_SOURCE 200809L
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "net.h"

enum { kMostTensors = 64, kMostDims = 64 };

static net_model* model;
static int64_t dims[kMostDims];
static const void* inputs[kMostTensors];
static void* outputs[kMostTensors];

static void require(int condition, const char* problem) {
  if (condition) return;
  fprintf(stderr, "benchmark program: %s\n", problem);
  exit(1);
}

static void check(int status) {
  if (status != 0) require(0, model != NULL && *net_error(model) ? net_error(model) : net_status_text(status));
}

static int64_t size_of_axis(const net_tensor_info* tensor, int axis) {
  return tensor->shape[axis] >= 0 ? tensor->shape[axis] : dims[-1 - tensor->shape[axis]];
}

static size_t byte_count(const net_tensor_info* tensor) {
  size_t bytes = strcmp(tensor->dtype, "bool") == 0 ? 1 : atoi(strpbrk(tensor->dtype, "123468")) / 8;
  for (int axis = 0; axis < tensor->rank; ++axis) bytes *= size_of_axis(tensor, axis);
  return bytes;
}

static void* allocate(const net_tensor_info* tensor) {
  void* data = malloc(byte_count(tensor) + 1);
  require(data != NULL, "out of memory");
  return data;
}

static FILE* open_file(const char* stem, const char* extension, const char* mode) {
  char path[256];
  snprintf(path, sizeof path, "%s.%s", stem, extension);
  FILE* file = fopen(path, mode);
  require(file != NULL, "cannot open a tensor's file");
  return file;
}

static const void* read_input(const net_tensor_info* tensor) {
  FILE* file = open_file(tensor->name, "input", "rb");
  for (int axis = 0; axis < tensor->rank; ++axis) {
    int64_t size = 0;
    require(fread(&size, sizeof size, 1, file) == 1, "an input has no shape");
    if (tensor->shape[axis] < 0) dims[-1 - tensor->shape[axis]] = size;
    require(size == size_of_axis(tensor, axis), "an input has the wrong shape");
  }
  void* data = allocate(tensor);
  require(fread(data, 1, byte_count(tensor), file) == byte_count(tensor), "an input is cut short");
  fclose(file);
  return data;
}

static void write_output(const net_tensor_info* tensor, int index) {
  char stem[16];
  snprintf(stem, sizeof stem, "%d", index);
  FILE* file = open_file(stem, "output", "wb");
  require(fwrite(outputs[index], 1, byte_count(tensor), file) == byte_count(tensor), "cannot write an output");
  fclose(file);
  printf("shape");
  for (int axis = 0; axis < tensor->rank; ++axis) printf(" %lld", (long long)size_of_axis(tensor, axis));
  printf("\n");
}

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static void time_calls(double duration, int fewest, const char* label) {
  const double end = now() + duration;
  for (int count = 0; now() < end || count < fewest; ++count) {
    const double start = now();
    check(net_call(model, 0, dims, inputs, outputs));
    printf("%s %.9f\n", label, now() - start);
  }
}

int main(int argc, char** argv) {
  require(argc == 4, "usage: a.out THREADS SECONDS FEWEST_CALLS");
  const net_graph_info* graph = &net_info()->graphs[0];
  require(graph->input_count <= kMostTensors && graph->output_count <= kMostTensors && graph->dim_count <= kMostDims,
          "the graph has too many tensors or sizes");

  net_options options = {0};
  options.threads = atoi(argv[1]);
  check(net_create(&options, &model));
  for (int i = 0; i < graph->input_count; ++i) inputs[i] = read_input(&graph->inputs[i]);
  check(net_sizes(0, dims));
  for (int i = 0; i < graph->output_count; ++i) outputs[i] = allocate(&graph->outputs[i]);

  time_calls(atof(argv[2]) / 4, 1, "warm-up");
  time_calls(atof(argv[2]), atoi(argv[3]), "seconds");
  for (int i = 0; i < graph->output_count; ++i) write_output(&graph->outputs[i], i);
  net_destroy(model);
  return 0;
}
