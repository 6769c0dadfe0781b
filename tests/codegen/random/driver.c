/* Calls the graphs of the library "graphs" with buffers of exactly the right size, for the sanitizers to watch.
   Usage: driver CALLS RESULTS. Both files are streams of 64-bit integers and raw bytes.

   A tensor is its axes' sizes, then its elements. A call is a graph's number, then its inputs. A result is what the
   call printed, ended by a zero byte, then its outputs. */
#ifdef INGOT_MODEL_AMX
#define _GNU_SOURCE
#include "amx_model.h"
#endif

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "graphs.h"

enum { kMostTensors = 256, kMostDims = 1024 };

static void require(int condition, const char* what) {
  if (condition) return;
  fprintf(stderr, "%s\n", what);
  exit(1);
}

static int64_t axis_size(const graphs_tensor_description* tensor, int axis, const int64_t* dims) {
  return tensor->shape[axis] >= 0 ? tensor->shape[axis] : dims[-1 - tensor->shape[axis]];
}

static size_t element_bytes(const graphs_tensor_description* tensor) {
  const char* bits = strpbrk(tensor->dtype, "1368");
  return bits ? (size_t)atoi(bits) / 8 : 1;
}

static size_t tensor_bytes(const graphs_tensor_description* tensor, const int64_t* dims) {
  size_t bytes = element_bytes(tensor);
  for (int axis = 0; axis < tensor->rank; ++axis) bytes *= (size_t)axis_size(tensor, axis, dims);
  return bytes;
}

static void print(void* results, const char* text, size_t length) { fwrite(text, 1, length, (FILE*)results); }

static int same_type(const graphs_tensor_description* a, const graphs_tensor_description* b) {
  if (a->rank != b->rank || strcmp(a->dtype, b->dtype) != 0) return 0;
  return a->rank == 0 || memcmp(a->shape, b->shape, (size_t)a->rank * sizeof *a->shape) == 0;
}

enum Placement {
  kPlain,
  kShifted, /* Each buffer starts one element into its allocation, and so is aligned for no vector. */
  kInPlace, /* An output takes the buffer of an input of its type. */
  kPlacements
};

static void call(graphs_model* model, int graph, enum Placement placement, FILE* calls, FILE* results) {
  const size_t shifted = placement == kShifted;
  const graphs_graph_description* info = &graphs_info()->graphs[graph];
  int64_t dims[kMostDims] = {0};
  char* inputs[kMostTensors];
  char* outputs[kMostTensors] = {0};
  int taken[kMostTensors] = {0}; /* Whether an output has that input's buffer. */
  require(info->input_count <= kMostTensors && info->output_count <= kMostTensors && info->dim_count <= kMostDims,
          "the graph has too many tensors");
  fprintf(stderr, "calling %s\n", info->name);

  for (int i = 0; i < info->input_count; ++i) {
    const graphs_tensor_description* tensor = &info->inputs[i];
    for (int axis = 0; axis < tensor->rank; ++axis) {
      int64_t size;
      require(fread(&size, sizeof size, 1, calls) == 1, "a shape is cut short");
      if (tensor->shape[axis] < 0) dims[-1 - tensor->shape[axis]] = size;
    }
    const size_t bytes = tensor_bytes(tensor, dims), shift = shifted * element_bytes(tensor);
    inputs[i] = (char*)malloc(shift + bytes) + shift;
    require(fread(inputs[i], 1, bytes, calls) == bytes, "an input is cut short");
  }
  require(graphs_sizes(graph, dims) == 0, "the sizes were refused");
  for (int i = 0; i < info->output_count; ++i) {
    for (int k = 0; placement == kInPlace && k < info->input_count && !outputs[i]; ++k) {
      if (taken[k] || !same_type(&info->inputs[k], &info->outputs[i])) continue;
      taken[k] = 1;
      outputs[i] = inputs[k];
    }
    if (outputs[i]) continue;
    const size_t shift = shifted * element_bytes(&info->outputs[i]);
    outputs[i] = (char*)malloc(shift + tensor_bytes(&info->outputs[i], dims)) + shift;
  }

  const int status = graphs_call(model, graph, dims, (const void* const*)inputs, (void* const*)outputs);
  require(status == 0, graphs_error(model));
  fputc(0, results);

  for (int i = 0; i < info->output_count; ++i) {
    const graphs_tensor_description* tensor = &info->outputs[i];
    for (int axis = 0; axis < tensor->rank; ++axis) {
      const int64_t size = axis_size(tensor, axis, dims);
      fwrite(&size, sizeof size, 1, results);
    }
    fwrite(outputs[i], 1, tensor_bytes(tensor, dims), results);
    free(outputs[i] - shifted * element_bytes(tensor));
  }
  for (int i = 0; i < info->input_count; ++i) {
    if (!taken[i]) free(inputs[i] - shifted * element_bytes(&info->inputs[i]));
  }
}

int main(int argc, char** argv) {
  require(argc == 3, "usage: driver CALLS RESULTS");
  FILE* calls = fopen(argv[1], "rb");
  FILE* results = fopen(argv[2], "wb");
  require(calls && results, "cannot open the files");

  graphs_options options = {0};
#ifdef INGOT_MODEL_AMX
  options.threads = 1; /* Workers block every signal, so the model cannot act for them. */
#else
  options.threads = 2;
#endif
  options.print = print;
  options.user = results;
  graphs_model* model;
  require(graphs_create(&options, &model) == 0, "cannot create the model");
  int64_t graph;
  for (size_t count = 0; fread(&graph, sizeof graph, 1, calls) == 1; ++count) {
    call(model, (int)graph, (enum Placement)(count % kPlacements), calls, results);
  }
  graphs_destroy(model);
  fclose(calls);
  return fclose(results) == 0 ? 0 : 1;
}
