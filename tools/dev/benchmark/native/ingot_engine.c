/* A library that was compiled with --name net. Any outputs after the graph's own are variables, by name. */
#include <string.h>

#include "engine.h"
#include "net.h"
#include "support.h"

enum { kMostDims = 256 };

static net_model* model;
static int64_t dims[kMostDims];
static const void* input_data[kMostTensors];
static void* output_data[kMostTensors];

static void check(int status) {
  if (status != 0) require(0, model != NULL && *net_error(model) ? net_error(model) : net_status_text(status));
}

static int64_t size_of_axis(const net_tensor_description* tensor, int axis) {
  return tensor->shape[axis] >= 0 ? tensor->shape[axis] : dims[-1 - tensor->shape[axis]];
}

static size_t byte_count(const net_tensor_description* tensor) {
  size_t bytes = strcmp(tensor->dtype, "bool") == 0 ? 1 : atoi(strpbrk(tensor->dtype, "123468")) / 8;
  for (int axis = 0; axis < tensor->rank; ++axis) bytes *= size_of_axis(tensor, axis);
  return bytes;
}

static int fits(const net_tensor_description* tensor, const Tensor* given) {
  if (tensor->rank != given->rank || byte_count(tensor) != given->bytes) return 0;
  for (int axis = 0; axis < tensor->rank; ++axis) {
    if (size_of_axis(tensor, axis) != given->shape[axis]) return 0;
  }
  return 1;
}

/* Standard output carries the timings. */
static void discard(void* user, const char* text, size_t length) { (void)user, (void)text, (void)length; }

void engine_start(int threads, char** arguments, const Tensors* inputs, Tensors* outputs) {
  (void)arguments;
  const net_graph_description* graph = &net_info()->graphs[0];
  require(graph->input_count == inputs->count && graph->output_count <= outputs->count,
          "Ingot's library has another number of inputs or outputs than the model");
  require(graph->dim_count <= kMostDims, "there are too many open sizes");
  const net_options options = {.threads = threads, .print = discard};
  check(net_create(&options, &model));

  for (int i = 0; i < inputs->count; ++i) {
    const net_tensor_description* input = &graph->inputs[i];
    for (int axis = 0; axis < input->rank; ++axis) {
      if (input->shape[axis] < 0) dims[-1 - input->shape[axis]] = inputs->items[i].shape[axis];
    }
    require(fits(input, &inputs->items[i]), "an input has the wrong shape for Ingot's library");
    input_data[i] = inputs->items[i].data;
  }
  check(net_sizes(0, dims));
  for (int i = 0; i < graph->output_count; ++i) {
    Tensor* output = &outputs->items[i];
    const size_t capacity = byte_count(&graph->outputs[i]);
    if (capacity > output->bytes) {
      free(output->data);
      output->data = allocate(capacity);
    }
    output_data[i] = output->data;
  }
  engine_call();
  for (int i = 0; i < graph->output_count; ++i) {
    require(fits(&graph->outputs[i], &outputs->items[i]), "an output of Ingot's has the wrong shape");
  }
}

void engine_call(void) { check(net_call(model, 0, dims, input_data, output_data)); }

void engine_fetch(const Tensors* outputs) {
  for (int i = net_info()->graphs[0].output_count; i < outputs->count; ++i) {
    check(net_get(model, outputs->items[i].name, outputs->items[i].data, outputs->items[i].bytes));
  }
}
