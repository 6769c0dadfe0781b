// Writes a library's C header.
#include <algorithm>

#include "codegen/package/interface.h"
#include "codegen/package/runtime_files.h"

namespace ingot::codegen {
namespace {

constexpr std::string_view kOpening = R"(/* The model {0}, compiled by Ingot. Link lib{0}.a, with -lm -pthread.

   Tensors are dense and row-major, and need no alignment. An output may be exactly the buffer of an input, but must
   not overlap one in any other way. One thread at a time may use an instance; instances share nothing that changes. */
#ifndef {0}_h_included
#define {0}_h_included

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {{
#endif
)";

constexpr std::string_view kLifetime = R"(
typedef struct {0}_model {0}_model;

/* Makes an instance, and touches all its memory. `options` may be NULL. */
int {0}_create(const {0}_options* options, {0}_model** model);
void {0}_destroy({0}_model* model);
)";

constexpr std::string_view kClosing = R"(
/* The memory that an instance needs for fixed and bounded sizes, and the memory that one has now. */
size_t {0}_memory_bytes(const {0}_options* options);
size_t {0}_memory_in_use(const {0}_model* model);

/* Returns every variable to its first value; copies one out; copies one in. `bytes` must be its exact size. */
int {0}_reset({0}_model* model);
int {0}_get({0}_model* model, const char* variable, void* data, size_t bytes);
int {0}_set({0}_model* model, const char* variable, const void* data, size_t bytes);

/* A status in words, and the detail of the instance's last failure. */
const char* {0}_status_text(int status);
const char* {0}_error(const {0}_model* model);

/* For bindings: names, types and shapes, and any graph by its position there, with its dims as an array. */
const {0}_model_info* {0}_info(void);
int {0}_sizes(int graph, int64_t* dims);
int {0}_call({0}_model* model, int graph, int64_t* dims, const void* const* inputs, void* const* outputs);

#ifdef INGOT_PROFILE
/* Two numbers for each place that calls a kernel: the nanoseconds spent there so far, and the calls made. */
int64_t* {0}_profile({0}_model* model);
#endif

#ifdef __cplusplus
}}
#endif

#endif
)";

// The types of runtime/api.h, under the model's prefix.
std::string shared_types(const std::string& name) {
  constexpr std::string_view kLastInclude = "#include <stdint.h>\n", kPrefix = "ingot_";
  std::string_view rest = runtime_files().at("api.h");
  rest.remove_prefix(rest.find(kLastInclude) + kLastInclude.size());
  std::string text;
  for (std::size_t at = rest.find(kPrefix); at != std::string_view::npos; at = rest.find(kPrefix)) {
    text.append(rest.substr(0, at)).append(name + "_");
    rest.remove_prefix(at + kPrefix.size());
  }
  return text.append(rest);
}

void describe_tensor(const char* role, const TensorInterface& tensor, const std::vector<SizeField>& fields,
                     CodeWriter& out) {
  std::vector<std::string> axes;
  for (const Dim& size : tensor.type.shape) {
    const auto field =
        std::find_if(fields.begin(), fields.end(), [&](const SizeField& candidate) { return candidate.size == size; });
    axes.push_back(field != fields.end() ? field->name : to_string(size));
  }
  const std::string shape = axes.empty() ? "" : "[" + join(axes) + "]";
  out.line("     {} {}: {}{}", role, comment_text(tensor.name), name_of(tensor.type.dtype), shape);
}

void write_dims(const std::string& function, const GraphInterface& graph, CodeWriter& out) {
  out.blank();
  out.block(
      fmt::format("typedef struct {}_dims", function),
      [&] {
        for (int i = 0; i < std::ssize(graph.sizes); ++i) {
          const auto& [name, size] = graph.sizes[i];
          const Atom* symbol = size.as_symbol();
          std::string note = i < graph.input_size_count ? "Set by the caller" : "Filled in";
          if (symbol == nullptr) {
            note += ": " + to_string(size);
          } else if (symbol->operands[0] != kLargestSize) {
            note += fmt::format(": {} to {}", symbol->low, to_string(symbol->operands[0]));
          }
          out.line("int64_t {}; /* {}. */", name, comment_text(note));
        }
      },
      fmt::format(" {}_dims;", function));
}

void write_graph(const Interface& interface, const GraphInterface& graph, CodeWriter& out) {
  const std::string function = interface.name + "_" + graph.stem;
  if (!graph.sizes.empty()) write_dims(function, graph, out);
  out.blank();
  out.line("/* Runs the graph {}.", comment_text(graph.name));
  for (const TensorInterface& input : graph.inputs) describe_tensor("input ", input, graph.sizes, out);
  for (const TensorInterface& output : graph.outputs) describe_tensor("output", output, graph.sizes, out);
  out.line("*/");
  out.line("{};", graph_signature(interface, graph));
  if (graph.sizes.empty()) return;
  out.line("/* From the inputs' sizes, fills in each output's size, or its capacity where it depends on data. */");
  out.line("int {0}_sizes({0}_dims* dims);", function);
  out.line("/* Makes room for these sizes now, so that a call with them does not allocate. */");
  out.line("int {0}_reserve({1}_model* model, const {0}_dims* dims);", function, interface.name);
  out.line("/* The memory that an instance needs for these sizes, or 0 if they are not valid. */");
  out.line("size_t {0}_memory_bytes(const {1}_options* options, const {0}_dims* dims);", function, interface.name);
}

}  // namespace

std::string write_header(const Interface& interface) {
  CodeWriter out;
  out.append(fmt::format(kOpening, interface.name));
  out.append(shared_types(interface.name));
  out.append(fmt::format(kLifetime, interface.name));
  for (const GraphInterface& graph : interface.graphs) write_graph(interface, graph, out);
  if (!interface.variables.empty()) {
    out.blank();
    out.line("/* Each instance keeps these between calls.");
    for (const TensorInterface& variable : interface.variables) describe_tensor("variable", variable, {}, out);
    out.line("*/");
  }
  out.append(fmt::format(kClosing, interface.name));
  return out.text();
}

}  // namespace ingot::codegen
