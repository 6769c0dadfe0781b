// Writes the definitions of a library's C functions, and the tables behind its `info`.
#include <algorithm>

#include "codegen/package/interface.h"

namespace ingot::codegen {
namespace {

constexpr std::string_view kCommon = R"(
int {0}_create(const {0}_options* options, {0}_model** model) {{
  return rt::create(rt::kLayout, rt::kWeights, rt::choose_code(), options, model);
}}
void {0}_destroy({0}_model* model) {{ rt::destroy(rt::instance(model)); }}

size_t {0}_memory_bytes(const {0}_options* options) {{ return rt::addressable(rt::memory_bytes(rt::kLayout, options)); }}
size_t {0}_memory_in_use(const {0}_model* model) {{ return model ? rt::instance(model)->memory_in_use() : 0; }}

int {0}_reset({0}_model* model) {{ return model ? rt::instance(model)->reset(/*all=*/false) : rt::kBadArgument; }}

int {0}_get({0}_model* model, const char* variable, void* data, size_t bytes) {{
  return model ? rt::instance(model)->transfer(variable, data, nullptr, bytes) : rt::kBadArgument;
}}

int {0}_set({0}_model* model, const char* variable, const void* data, size_t bytes) {{
  return model ? rt::instance(model)->transfer(variable, nullptr, data, bytes) : rt::kBadArgument;
}}

const char* {0}_status_text(int status) {{ return rt::status_text(status); }}
const char* {0}_error(const {0}_model* model) {{ return rt::error_of(rt::instance(model)); }}
const char* {0}_instruction_set(const {0}_model* model) {{ return model ? rt::instance(model)->code->instruction_set : ""; }}

const {0}_model_description* {0}_info(void) {{ return &rt::kInfo; }}
int {0}_sizes(int graph, int64_t* dims) {{ return rt::fill_sizes(rt::kBaseline, graph, dims); }}

int {0}_call({0}_model* model, int graph, int64_t* dims, const void* const* inputs, void* const* outputs) {{
  return rt::call(rt::instance(model), graph, dims, inputs, outputs);
}}

#ifdef INGOT_PROFILE
int64_t* {0}_profile({0}_model* model) {{ return rt::instance(model)->profile; }}
uint64_t {0}_ingot_tiles({0}_model* model) {{ return rt::tiles_of(rt::instance(model)); }}
#else
static_assert(rt::memory_bytes<{0}_options>(rt::kLayout, nullptr) == {0}_MEMORY_BYTES);
#endif
)";

constexpr std::string_view kCallOnDevice = R"(
int {0}_synchronize({0}_model* model) {{ return rt::synchronize(rt::instance(model)); }}
size_t {0}_device_bytes(const {0}_model* model) {{ return rt::addressable(rt::device_bytes(rt::instance(model))); }}

int {0}_call_async({0}_model* model, int graph, int64_t* dims, const void* const* inputs, void* const* outputs,
    void* stream) {{
  return rt::call_async(rt::instance(model), graph, dims, inputs, outputs, stream);
}}
)";

constexpr std::string_view kOpenSizes = R"(
int {0}_{1}_sizes({0}_{1}_dims* dims) {{ return rt::fill_sizes(rt::kBaseline, {2}, reinterpret_cast<int64_t*>(dims)); }}

int {0}_{1}_reserve({0}_model* model, const {0}_{1}_dims* dims) {{
  return rt::reserve(rt::instance(model), dims, rt::kBaseline.graphs[{2}]);
}}

size_t {0}_{1}_memory_bytes(const {0}_options* options, const {0}_{1}_dims* dims) {{
  return rt::addressable(rt::memory_bytes(rt::kLayout, options, dims, rt::kBaseline.graphs[{2}]));
}}
)";

constexpr std::string_view kInputPlaces = R"(
void* {0}_{1}_input({0}_model* model, int index) {{
  static const rt::Index offsets[] = {{{2}}};
  return rt::within(index, {3}) ? rt::input_place(rt::instance(model), offsets[index], {4}) : nullptr;
}}
)";

// Defines an array and returns its name, or "nullptr" since C++ has no empty arrays.
std::string write_array(const std::string& type, const std::string& name, const std::vector<std::string>& items,
                        CodeWriter& out) {
  if (items.empty()) return "nullptr";
  out.line("constexpr {} {}[] = {{{}}};", type, name, join(items));
  return name;
}

std::string write_tensors(const Interface& interface, const std::string& name,
                          const std::vector<TensorInterface>& tensors, const std::vector<SizeField>& fields,
                          CodeWriter& out) {
  std::vector<std::string> rows;
  for (const TensorInterface& tensor : tensors) {
    std::vector<std::string> axes;
    for (const Dim& size : tensor.type.shape) {
      const auto field = std::find_if(fields.begin(), fields.end(),
                                      [&](const SizeField& candidate) { return candidate.size == size; });
      axes.push_back(std::to_string(size.is_constant() ? size.value() : -1 - (field - fields.begin())));
    }
    const std::string shape = write_array("int64_t", fmt::format("{}Shape{}", name, rows.size()), axes, out);
    rows.push_back(fmt::format("{{{}, \"{}\", {}, {}}}", string_literal(tensor.name), name_of(tensor.type.dtype),
                               axes.size(), shape));
  }
  return fmt::format("{}, {}", rows.size(),
                     write_array(fmt::format("::{}_tensor_description", interface.name), name, rows, out));
}

void write_info(const Interface& interface, std::int64_t weight_bytes, CodeWriter& out) {
  std::vector<std::string> graphs;
  for (const GraphInterface& graph : interface.graphs) {
    const std::string name = fmt::format("kGraph{}", graphs.size());
    const std::string inputs = write_tensors(interface, name + "Inputs", graph.inputs, graph.sizes, out);
    const std::string outputs = write_tensors(interface, name + "Outputs", graph.outputs, graph.sizes, out);
    const auto fields = mapped(graph.sizes, [](const SizeField& field) { return string_literal(field.name); });
    graphs.push_back(fmt::format("{{{}, {}, {}, {}, {}, {}}}", string_literal(graph.name), inputs, outputs,
                                 fields.size(), graph.input_size_count,
                                 write_array("const char*", name + "Dims", fields, out)));
  }
  const std::string table = write_array(fmt::format("::{}_graph_description", interface.name), "kGraphs", graphs, out);
  const std::string variables = write_tensors(interface, "kVariableInfo", interface.variables, {}, out);
  out.line("constexpr ::{0}_model_description kInfo = {{1, \"{0}\", {1}, {2}, {3}, {4}}};", interface.name,
           graphs.size(), table, variables, weight_bytes);
}

void write_typed_call(const Interface& interface, std::size_t index, CodeWriter& out) {
  GraphInterface graph = interface.graphs[index];
  // The model's own names might be macros of the system headers that are included by now.
  for (std::size_t i = 0; i < graph.inputs.size(); ++i) graph.inputs[i].parameter = fmt::format("input{}", i);
  for (std::size_t i = 0; i < graph.outputs.size(); ++i) graph.outputs[i].parameter = fmt::format("output{}", i);
  const auto pointers = [&](const char* type, const char* name, const std::vector<TensorInterface>& tensors) {
    const auto items = mapped(tensors, &TensorInterface::parameter);
    out.line("{} {}[] = {{{}}};", type, name, items.empty() ? "nullptr" : join(items));
  };
  const auto define = [&](const std::string& signature, const char* callee, const char* last_arguments) {
    out.blank();
    out.block(signature, [&] {
      pointers("const void* const", "inputs", graph.inputs);
      pointers("void* const", "outputs", graph.outputs);
      out.line("return rt::{}(rt::instance(model), {}, {}, {});", callee, index,
               graph.sizes.empty() ? "nullptr" : "reinterpret_cast<int64_t*>(dims)", last_arguments);
    });
  };
  define(graph_signature(interface, graph), "call", "inputs, outputs");
  if (interface.on_device) define(async_signature(interface, graph), "call_async", "inputs, outputs, stream");
  if (const Ints& offsets = graph.input_offsets; !offsets.empty()) {
    const auto texts = mapped(offsets, [](std::int64_t offset) { return std::to_string(offset); });
    out.append(fmt::format(kInputPlaces, interface.name, graph.stem, join(texts), offsets.size(),
                           graph.arena_bytes_with_inputs));
  }
  if (!graph.sizes.empty()) out.append(fmt::format(kOpenSizes, interface.name, graph.stem, index));
}

}  // namespace

void write_entry_points(const Interface& interface, std::int64_t weight_bytes, CodeWriter& out) {
  write_info(interface, weight_bytes, out);
  out.append("\n}  // namespace\n}  // namespace ingot_runtime\n\nnamespace rt = ingot_runtime;\n");
  out.append(fmt::format(kCommon, interface.name));
  if (interface.on_device) out.append(fmt::format(kCallOnDevice, interface.name));
  for (std::size_t i = 0; i < interface.graphs.size(); ++i) write_typed_call(interface, i, out);
}

}  // namespace ingot::codegen
