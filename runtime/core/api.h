/* The C types that every generated library shares. Each model's header declares them again under the model's own
   prefix, in place of ingot_; this copy is for programs that load a model without knowing its name. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* What every call returns. */
enum ingot_status {
  ingot_ok = 0,
  ingot_bad_argument = 1,       /* A null pointer, an unknown name or a wrong byte count. */
  ingot_bad_size = 2,           /* Open sizes that are out of range or do not fit together. */
  ingot_out_of_memory = 3,      /* malloc failed, or the caller's memory is too small. */
  ingot_index_out_of_range = 4, /* The data held an index past the end of a tensor. */
  ingot_over_capacity = 5,      /* A size that depends on data passed its bound. */
  ingot_assertion_failed = 6,   /* An assert in the graph. */
  ingot_system_error = 7,       /* A thread could not be started. */
  ingot_file_error = 8,         /* A file of weights or a checkpoint is missing, or cannot be read or written. */
  ingot_wrong_file = 9,         /* It is not this model's. */
  ingot_wrong_version = 10,     /* It is in another version of its format. */
  ingot_damaged_file = 11,      /* It is cut short, or fails its checksum. */
  ingot_device_error = 12,      /* A CUDA call or kernel failed. */
  ingot_no_device = 13,         /* There is no GPU that can run the model, or its driver is missing or too old. */
  ingot_all_reduce_failed = 14, /* The host's all_reduce hook did not return 0. */
  ingot_unsupported_cpu = 15    /* The library was built for instructions that this processor lacks. */
};

/* Zeros give one thread, memory from malloc, and printing to standard output. Bare metal has neither of those. */
typedef struct ingot_options {
  /* How many threads share a call, the caller's included. Results do not depend on it. */
  int threads;
  /* Memory for the whole instance, at any alignment. With it, the library never calls malloc. */
  void* memory;
  size_t memory_bytes;
  /* The host's own thread pool, used in place of the library's when threads > 1. It must call task(data, i) once for
     each i below count, and return when all have finished. */
  void (*parallel_for)(void* user, int count, void (*task)(void* data, int index), void* data);
  /* Receives what the graph prints. A line ends in a newline, and a long one arrives in pieces. */
  void (*print)(void* user, const char* text, size_t length);
  /* Handed to every hook. */
  void* user;
  /* If not 0, calls take denormal numbers as zero, which spares some processors a slow path. */
  int flush_denormals;
  /* For a library whose weights are external: their file. By default it is looked for beside the program or shared
     library, and then in the working directory. */
  const char* weights_path;
  /* Or that file's content, which must outlive the instance. It is fastest at a multiple of 64 bytes. */
  const void* weights;
  size_t weights_bytes;
  /* For a CUDA library: the number of the GPU. */
  int device;
  /* Replaces the `count` elements at `data` by their sums over all processes, and returns 0, or else fails the call.
     `dtype` is "f32", "i64" and so on. In a CUDA library `data` is device memory, and the work must take its turn in
     `stream`, a cudaStream_t. Without this hook there is one process. */
  int (*all_reduce)(void* user, void* data, size_t count, const char* dtype, void* stream);
  /* Room for the strings that a call makes, as by joining or splitting: each takes its bytes and four more. It is 64
     KiB by default. A call that needs more allocates, or fails if the instance is in the caller's memory. */
  size_t string_bytes;
  /* Zeros. Later options take their room from here, so that a binding keeps working with a newer library. */
  void* reserved[5];
} ingot_options;

/* An element of a tensor of strings, which need not end in a zero. An output's bytes belong to an input or to the
   instance, and last until its next call. */
typedef struct ingot_string_view {
  const char* data;
  size_t size;
} ingot_string_view;

typedef struct ingot_tensor_description {
  const char* name;
  const char* dtype; /* "f32", "i64", "bool" and so on. */
  int rank;
  const int64_t* shape; /* An axis is its size, or -1 - i where field i of the graph's dims gives it. */
} ingot_tensor_description;

typedef struct ingot_graph_description {
  const char* name;
  int input_count;
  const ingot_tensor_description* inputs;
  int output_count;
  const ingot_tensor_description* outputs;
  /* The fields of the graph's dims. The caller sets the first input_dim_count, and calls fill in the rest. */
  int dim_count;
  int input_dim_count;
  const char* const* dim_names;
} ingot_graph_description;

typedef struct ingot_model_description {
  /* 1. It changes only if these structures change in a way that a binding would misread. */
  int layout_version;
  const char* name;
  int graph_count;
  const ingot_graph_description* graphs;
  int variable_count;
  const ingot_tensor_description* variables;
  size_t weight_bytes;
} ingot_model_description;
