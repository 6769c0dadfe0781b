// Writes a library's C header.
#include <algorithm>
#include <sstream>

#include "codegen/package/embedded.h"
#include "codegen/package/interface.h"

namespace ingot::codegen {
namespace {

constexpr std::string_view kOpening = R"(/* The model {0}, compiled by Ingot. Link lib{0}.a, with {1}.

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

constexpr std::string_view kOnDevice = R"(
/* Each graph also has a call that takes device pointers and a cudaStream_t, and returns without waiting for the GPU,
   unless the graph has a condition, a size that depends on data or a print. An instance's calls run in turn, whatever
   their streams. This one waits for them all, and reports a bad index or a failed assert that the GPU has met in them.
   Between such a failure and its report, no variable changes. */
int {0}_synchronize({0}_model* model);
int {0}_call_async({0}_model* model, int graph, int64_t* dims, const void* const* inputs, void* const* outputs,
    void* stream);
/* The device memory that an instance has now: its weights, variables and arena. The other counts are of host memory. */
size_t {0}_device_bytes(const {0}_model* model);
/* If {0}_create fails, {0}_error(NULL) says why. */
)";

constexpr std::string_view kInputPlace =
    R"(/* A place inside the instance for the input at that position, which spares a buffer. Fill it before each call, since
   any call overwrites it. No output may be there.
   It is NULL unless the instance was given {0}_MEMORY_BYTES_WITH_INPUTS. */
void* {1}_input({0}_model* model, int index);
)";

constexpr std::string_view kClosing = R"(
/* The memory that an instance needs for fixed and bounded sizes, and the memory that one has now. */
size_t {0}_memory_bytes(const {0}_options* options);
size_t {0}_memory_in_use(const {0}_model* model);
/* What {0}_memory_bytes gives for one thread, to size a static block. */
#define {0}_MEMORY_BYTES {1}
{2}
/* The kernels that the instance runs: "avx512", "avx2", "sse2", "neon" and so on. */
const char* {0}_instruction_set(const {0}_model* model);

/* Returns every variable that is not marked as kept to its first value; copies one out; copies one in. `bytes` must be
   its exact size. */
int {0}_reset({0}_model* model);
int {0}_get({0}_model* model, const char* variable, void* data, size_t bytes);
int {0}_set({0}_model* model, const char* variable, const void* data, size_t bytes);

/* Writes the variables as a .safetensors file, or reads them from one. A failure leaves the old file or variables. */
int {0}_save({0}_model* model, const char* path);
int {0}_load({0}_model* model, const char* path);
int {0}_load_memory({0}_model* model, const void* file, size_t bytes);

/* A status in words, and the detail of the instance's last failure. */
const char* {0}_status_text(int status);
const char* {0}_error(const {0}_model* model);

/* For bindings: names, types and shapes, and any graph by its position there, with its dims as an array. */
const {0}_model_description* {0}_info(void);
int {0}_sizes(int graph, int64_t* dims);
int {0}_call({0}_model* model, int graph, int64_t* dims, const void* const* inputs, void* const* outputs);

#ifdef INGOT_PROFILE
/* Two numbers for each place that calls a kernel: the nanoseconds spent there so far, and the calls made. */
int64_t* {0}_profile({0}_model* model);
/* A bit for each row of kernels/tile_table.h that this instance can use. */
uint64_t {0}_ingot_tiles({0}_model* model);
#endif

#ifdef __cplusplus
}}
#endif
)";

constexpr std::string_view kWrapperOpening = R"(
#if defined(__cplusplus) && (__cplusplus >= 201103L || defined(_MSVC_LANG))
extern "C++" {{
/* Owns an instance, and passes for its pointer in any call above. That is null if it could not be made. */
class {0}_instance {{
 public:
  explicit {0}_instance(const {0}_options* options = nullptr) noexcept {{ status_ = {0}_create(options, &model_); }}
  {0}_instance({0}_instance&& other) noexcept : model_(other.model_), status_(other.status_) {{ other.model_ = nullptr; }}
  {0}_instance& operator=({0}_instance&& other) noexcept {{
    if (this == &other) return *this;
    {0}_destroy(model_);
    model_ = other.model_;
    status_ = other.status_;
    other.model_ = nullptr;
    return *this;
  }}
  ~{0}_instance() {{ {0}_destroy(model_); }}

  operator {0}_model*() const noexcept {{ return model_; }}
  int status() const noexcept {{ return status_; }} /* Of its creation. */
  const char* error() const noexcept {{ return status_ != 0 ? {0}_status_text(status_) : {0}_error(model_); }}
  int reset() noexcept {{ return {0}_reset(model_); }}
  int save(const char* path) noexcept {{ return {0}_save(model_, path); }}
  int load(const char* path) noexcept {{ return {0}_load(model_, path); }}
  int load_memory(const void* file, size_t bytes) noexcept {{ return {0}_load_memory(model_, file, bytes); }}
)";

constexpr std::string_view kWrapperClosing = R"(
 private:
  {0}_model* model_ = nullptr;
  int status_ = 0;
}};
}}
#endif

#endif
)";

// The types of runtime/core/api.h, under the model's prefix.
std::string shared_types(const std::string& name) {
  constexpr std::string_view kLastInclude = "#include <stdint.h>\n", kPrefix = "ingot_";
  std::string_view rest = runtime_files().at("core/api.h");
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
  const char* layout = bits_of(tensor.type.dtype) < 8 ? ", each element in the low bits of a byte" : "";
  out.line("     {} {}: {}{}{}{}{}", role, comment_text(tensor.name), name_of(tensor.type.dtype), shape, layout,
           tensor.scale ? ", " + to_string(*tensor.scale) : "", tensor.is_kept ? ", kept" : "");
}

void write_scales(const GraphInterface& graph, CodeWriter& out) {
  bool is_first = true;
  for (const auto* tensors : {&graph.inputs, &graph.outputs}) {
    for (const TensorInterface& tensor : *tensors) {
      if (!tensor.scale) continue;
      if (std::exchange(is_first, false)) out.line("/* An element q stands for (q - ZERO_POINT) * SCALE. */");
      out.line("#define {}_SCALE ({:#}f)", tensor.macros, tensor.scale->scale);
      out.line("#define {}_ZERO_POINT ({})", tensor.macros, tensor.scale->zero_point);
    }
  }
}

void write_streaming(const Interface& interface, const GraphInterface& graph, CodeWriter& out) {
  const std::string function = interface.name + "_" + graph.stem;
  out.line("/* Calls take consecutive blocks of a signal along '{}'. {}_reset starts another signal.",
           comment_text(graph.streaming->size), interface.name);
  if (graph.longest_ready_block > 0)
    out.line("   Blocks of up to {} never allocate. For longer ones, see {}_reserve.", graph.longest_ready_block,
             function);
  out.line("   A block's length is a multiple of this: */");
  out.line("#define {}_BLOCK_MULTIPLE {}", function, graph.streaming->multiple);
  out.line("/* An output starts with this many steps of zeros, and then gives what the whole signal would. */");
  for (std::size_t i = 0; i < graph.outputs.size(); ++i) {
    if (const auto& delay = graph.streaming->delays[i]) out.line("#define {}_OUTPUT_{}_DELAY {}", function, i, *delay);
  }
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
  if (interface.on_device) out.line("{};", async_signature(interface, graph));
  write_scales(graph, out);
  if (graph.streaming) write_streaming(interface, graph, out);
  if (!graph.input_offsets.empty()) out.append(fmt::format(kInputPlace, interface.name, function));
  if (graph.sizes.empty()) return;
  out.line("/* From the inputs' sizes, fills in each output's size, or its capacity where it depends on data. */");
  out.line("int {0}_sizes({0}_dims* dims);", function);
  out.line("/* Makes room for these sizes now, so that a call with them does not allocate. */");
  out.line("int {0}_reserve({1}_model* model, const {0}_dims* dims);", function, interface.name);
  out.line("/* The memory that an instance needs for these sizes, or 0 if they are not valid. */");
  out.line("size_t {0}_memory_bytes(const {1}_options* options, const {0}_dims* dims);", function, interface.name);
}

void write_wrapper(const Interface& interface, CodeWriter& out) {
  out.append(fmt::format(kWrapperOpening, interface.name));
  Identifiers methods({"model_", "status_", "assert", "offsetof", interface.name + "_instance"});
  for (const GraphInterface& graph : interface.graphs) {
    std::vector<std::string> declared, passed = {"*this"};
    for (const auto& [type, name] : graph_parameters(interface, graph)) {
      declared.push_back(fmt::format("{} {}", type, name));
      passed.push_back(name);
    }
    out.line("  int {}({}) noexcept {{", methods.claim(graph.stem), join(declared));
    out.line("    return ::{}_{}({});", interface.name, graph.stem, join(passed));
    out.line("  }}");
  }
  out.append(fmt::format(kWrapperClosing, interface.name));
}

}  // namespace

std::string write_header(const Interface& interface) {
  CodeWriter out;
  out.append(fmt::format(kOpening, interface.name,
                         interface.on_device  ? "-lcudart -lm -pthread"
                         : interface.is_micro ? "-lm"
                                              : "-lm -pthread"));
  out.append(shared_types(interface.name));
  out.append(fmt::format(kLifetime, interface.name));
  for (const GraphInterface& graph : interface.graphs) write_graph(interface, graph, out);
  if (!interface.variables.empty()) {
    out.blank();
    out.line("/* Each instance keeps these between calls.");
    for (const TensorInterface& variable : interface.variables) describe_tensor("variable", variable, {}, out);
    out.line("*/");
  }
  if (interface.on_device) out.append(fmt::format(kOnDevice, interface.name));
  out.append(fmt::format(kClosing, interface.name, interface.memory_bytes,
                         interface.is_micro ? fmt::format("#define {}_MEMORY_BYTES_WITH_INPUTS {}\n", interface.name,
                                                          interface.memory_bytes_with_inputs)
                                            : ""));
  write_wrapper(interface, out);
  return out.text();
}

void write_dll_exports(const Interface& interface, CodeWriter& out) {
  out.append("\n#if defined(_WIN32) && defined(INGOT_SHARED)\n");
  std::istringstream header(write_header(interface));
  bool is_for_profile = false;
  for (std::string line; std::getline(header, line);) {
    const bool was_for_profile = is_for_profile;
    is_for_profile = was_for_profile ? line != "#endif" : line == "#ifdef INGOT_PROFILE";
    if (is_for_profile != was_for_profile) out.append(line + "\n");
    // Only the declaration of a function has a letter in the first column, and a bracket.
    const std::size_t bracket = line.find('(');
    if (bracket == std::string::npos || line[0] < 'a' || line[0] > 'z') continue;
    const std::size_t start = line.rfind(' ', bracket) + 1;
    out.line("INGOT_EXPORT_FROM_DLL({});", line.substr(start, bracket - start));
  }
  out.append("#endif\n");
}

}  // namespace ingot::codegen
