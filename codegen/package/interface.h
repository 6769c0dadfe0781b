// A library's C interface: what its functions, parameters and size fields are called. It is the same for every target,
// except for CUDA's further calls.
#pragma once

#include "codegen/kernel/code.h"
#include "codegen/target/target.h"
#include "compiler/ir/graph.h"

namespace ingot::codegen {

struct TensorInterface {
  std::string name;       // As the model has it.
  std::string parameter;  // In C.
  Type type;
  bool is_kept = false;  // Of a variable.
  std::optional<Scale> scale;
  std::string macros;  // What the names of the scale's two macros start with: "kws_run_INPUT_0".
};

// One field of a graph's dims.
struct SizeField {
  std::string name;
  Dim size;
};

struct GraphInterface {
  std::string name;
  std::string stem;  // Its function is <model>_<stem>.
  std::vector<TensorInterface> inputs;
  std::vector<TensorInterface> outputs;
  std::vector<SizeField> sizes;  // The inputs' symbols, then every other open axis of an input or an output.
  int input_size_count;
  // Where the caller may put each input, in an arena of that size. Empty if it has no such places.
  Ints input_offsets;
  std::int64_t arena_bytes_with_inputs = 0;
  bool derives = false;  // It has a function for what follows from variables.
  std::optional<Streaming> streaming;
  std::int64_t longest_ready_block = 0;  // If blocks have no bound, the longest for which a new instance has room.
};

struct Interface {
  std::string name;
  std::vector<GraphInterface> graphs;
  std::vector<TensorInterface> variables;
  std::int64_t memory_bytes = 0;              // Of an instance with one thread.
  std::int64_t memory_bytes_with_inputs = 0;  // The same, with room for the inputs of any graph.
  bool is_micro = false;
  bool on_device = false;  // It has CUDA's calls too.
};

// Throws an Error if a graph has the name of one of the library's own calls.
Interface describe_interface(const Module& module, const std::string& name, const Target& target);

// "int mnist_run(mnist_model* model, const float* image, float* scores)"
std::string graph_signature(const Interface& interface, const GraphInterface& graph);

// The same for N_G_async, which ends in the stream.
std::string async_signature(const Interface& interface, const GraphInterface& graph);

// The parameters after the model, as (type, name).
std::vector<std::pair<std::string, std::string>> graph_parameters(const Interface& interface,
                                                                  const GraphInterface& graph);

// The text of <name>.h.
std::string write_header(const Interface& interface);

// What a graph's own functions in the source start with.
inline std::string internal_name(const GraphInterface& graph) { return "graph_" + graph.stem; }

// Closes the source's private namespace, and defines the header's functions. That namespace must by now hold `kLayout`,
// `kWeights`, `choose_code()` and `kBaseline`, the Code that any processor runs.
void write_entry_points(const Interface& interface, std::int64_t weight_bytes, CodeWriter& out);

// Has a DLL export each function that the header declares.
void write_dll_exports(const Interface& interface, CodeWriter& out);

// The text of <name>.main.cpp, which makes a program of the library.
std::string write_program(const std::string& name);

}  // namespace ingot::codegen
