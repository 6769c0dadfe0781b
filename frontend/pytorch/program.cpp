#include "frontend/pytorch/program.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <nlohmann/json.hpp>

namespace ingot::pytorch {
namespace {

using Json = nlohmann::json;
using Kind = Argument::Kind;

constexpr int kDeepestGraph = 64;

Error malformed(std::string_view cause) {
  return Error(fmt::format("the archive's graph is damaged: {}", cause), "export the model again");
}

const Json& list_of(const Json& json) {
  if (!json.is_array()) throw malformed(fmt::format("expected a list, not {}", json.type_name()));
  return json;  // NOLINT(bugprone-return-const-ref-from-parameter): it is always part of the parsed document.
}

std::int64_t integer_of(const Json& json) {
  if (json.is_boolean()) return json.get<bool>() ? 1 : 0;
  if (!json.is_number_integer()) throw malformed("expected an integer of 64 bits");
  return json.get<std::int64_t>();
}

// JSON has no infinity, so the schema spells it.
double real_of(const Json& json) {
  if (!json.is_string()) return json.get<double>();
  if (json == "Infinity" || json == "-Infinity") return json == "Infinity" ? HUGE_VAL : -HUGE_VAL;
  if (json != "NaN") throw malformed("expected a number");
  return std::nan("");
}

// A union is an object with one member.
std::pair<const std::string&, const Json&> choice_of(const Json& json) {
  if (!json.is_object() || json.size() != 1) throw malformed("expected an object with one member");
  return {json.begin().key(), json.begin().value()};
}

Size parse_size(const Json& json) {
  const auto [kind, value] = choice_of(json);
  if (kind != "as_expr") return {.example = kind == "as_float" ? std::nullopt : std::optional(integer_of(value))};
  Size size{value.at("expr_str")};
  const auto hint = value.find("hint");
  if (hint != value.end() && hint->contains("as_int")) size.example = integer_of(hint->at("as_int"));
  return size;
}

TensorMeta parse_meta(const Json& json) {
  using enum DType;
  static const std::map<std::int64_t, DType> types = {
      {1, u8},        {2, i8},      {3, i16},         {4, i32},         {5, i64},      {6, f16},   {7, f32},
      {8, f64},       {9, f16},     {10, f32},        {11, f64},        {12, boolean}, {13, bf16}, {28, u16},
      {29, f8e4m3fn}, {30, f8e5m2}, {31, f8e4m3fnuz}, {32, f8e5m2fnuz}, {33, f8e8m0},  {34, u32},  {35, u64}};
  constexpr std::int64_t kFirstComplex = 9, kLastComplex = 11, kStrided = 7;
  const std::int64_t code = integer_of(json.at("dtype"));
  if (!types.contains(code)) fail("the element type {} of PyTorch's schema is not supported", code);
  if (integer_of(json.at("layout")) != kStrided)
    throw Error("sparse tensors are not supported", "make them dense with to_dense(), and export the model again");
  TensorMeta meta{types.at(code), code >= kFirstComplex && code <= kLastComplex,
                  mapped(list_of(json.at("sizes")), parse_size), mapped(list_of(json.at("strides")), parse_size),
                  parse_size(json.at("storage_offset"))};
  if (meta.sizes.size() != meta.strides.size() || meta.sizes.size() >= kLargestRank)
    throw malformed("a tensor has too many sizes, or not a stride for each");
  return meta;
}

Graph parse_graph(const Json& json, int depth);

Argument parse_value(std::string_view kind, const Json& value, int depth) {
  if (depth > kDeepestGraph) throw malformed("it is nested too deeply");
  if (kind == "as_none") return {};
  if (kind == "as_tensor") return {Kind::tensor, value.at("name")};
  if (kind == "as_name") return {Kind::symbol, value};
  if (kind == "as_string") return {Kind::text, value};
  if (kind == "as_float") return {.kind = Kind::real, .real = real_of(value)};
  if (kind == "as_complex") {
    const auto part = [&](const char* name) { return Argument{.kind = Kind::real, .real = real_of(value.at(name))}; };
    return {.kind = Kind::complex, .items = {part("real"), part("imag")}};
  }
  if (kind == "as_bool") return {.kind = Kind::flag, .integer = integer_of(value)};
  if (kind == "as_int" || kind == "as_scalar_type") return {.kind = Kind::integer, .integer = integer_of(value)};
  if (kind == "as_graph")
    return {.kind = Kind::graph, .graph = std::make_shared<Graph>(parse_graph(value.at("graph"), depth + 1))};
  if (value.is_array() && kind.ends_with('s')) {
    const auto parse_item = [&](const Json& item) {
      return parse_value(kind.substr(0, kind.size() - 1), item, depth + 1);
    };
    return {.kind = Kind::list, .items = mapped(value, parse_item)};
  }
  if (!kind.starts_with("as_sym_") && kind != "as_optional_tensor") return {Kind::other, std::string(kind)};
  const auto [inner_kind, inner] = choice_of(value);
  return parse_value(inner_kind, inner, depth + 1);
}

Argument parse_argument(const Json& json, int depth) {
  const auto [kind, value] = choice_of(json);
  return parse_value(kind, value, depth);
}

std::vector<Argument> parse_spread(const Json& json, int depth) {
  std::vector<Argument> all;
  for (const Json& item : list_of(json)) {
    const Argument argument = parse_argument(item, depth);
    if (argument.kind != Kind::list) all.push_back(argument);
    all.insert(all.end(), argument.items.begin(), argument.items.end());
  }
  return all;
}

// Each module that was entered is "key,path,class", with ";" between them.
std::string innermost_module(std::string_view stack) {
  stack.remove_prefix(stack.rfind(';') + 1);
  const std::size_t first = stack.find(','), last = stack.rfind(',');
  const std::string_view path = first < last ? stack.substr(first + 1, last - first - 1) : "";
  return path == "_empty_nn_module_stack_from_metadata_hook" ? "" : std::string(path);
}

// The innermost frame of a Python traceback that is not in PyTorch itself.
Origin users_frame(std::string_view trace) {
  constexpr std::string_view kFile = "File \"", kLine = "\", line ";
  Origin origin;
  for (std::size_t at = trace.find(kFile); at != std::string_view::npos; at = trace.find(kFile)) {
    trace.remove_prefix(at + kFile.size());
    const std::string_view heading = trace.substr(0, trace.find('\n'));
    const std::size_t end = heading.find(kLine);
    const std::string_view file = heading.substr(0, end);
    if (end == std::string_view::npos || file.find("-packages/torch/") != std::string_view::npos) continue;
    origin = {.file = std::string(file)};
    std::from_chars(heading.data() + end + kLine.size(), heading.data() + heading.size(), origin.line);
    const std::string_view rest = trace.substr(std::min(heading.size() + 1, trace.size()));
    if (rest.starts_with("    ")) origin.source_line = rest.substr(0, rest.find('\n'));
  }
  return origin;
}

void note_uses(const Argument& argument, Graph& graph) {
  if (argument.is_named()) graph.used.insert(argument.text);
  for (const Argument& item : argument.items) note_uses(item, graph);
}

Graph parse_graph(const Json& json, int depth) {
  Graph graph{parse_spread(json.at("inputs"), depth), parse_spread(json.at("outputs"), depth)};
  for (const Argument& output : graph.outputs) note_uses(output, graph);
  for (const Json& written : list_of(json.at("nodes"))) {
    const Json& metadata = written.at("metadata");
    Node& node = graph.nodes.emplace_back(Node{.target = short_target(written.at("target").get<std::string>()),
                                               .module = innermost_module(metadata.value("nn_module_stack", "")),
                                               .source = users_frame(metadata.value("stack_trace", "")),
                                               .outputs = parse_spread(written.at("outputs"), depth)});
    node.name = !node.outputs.empty() && node.outputs[0].is_named() ? node.outputs[0].text : operator_of(node.target);
    for (const Json& input : list_of(written.at("inputs")))
      note_uses(node.inputs.emplace_back(input.at("name"), parse_argument(input.at("arg"), depth)).second, graph);
  }
  for (const auto& entry : json.at("tensor_values").items()) graph.tensors[entry.key()] = parse_meta(entry.value());
  for (const char* kind : {"sym_int_values", "sym_bool_values"}) {
    for (const auto& entry : json.at(kind).items()) graph.symbols[entry.key()] = parse_size(entry.value());
  }
  return graph;
}

Spec parse_input_spec(const Json& json) {
  const auto [kind, spec] = choice_of(json);
  if (kind == "parameter") return {Spec::Kind::parameter, spec.at("parameter_name")};
  if (kind == "buffer") return {Spec::Kind::buffer, spec.at("buffer_name")};
  if (kind == "tensor_constant") return {Spec::Kind::constant, spec.at("tensor_constant_name")};
  if (kind == "custom_obj")
    throw Error("the model holds a custom object, which only PyTorch can run", "export it with tensors in its place");
  return {kind == "user_input" ? Spec::Kind::user : Spec::Kind::unused};
}

Spec parse_output_spec(const Json& json) {
  const auto [kind, spec] = choice_of(json);
  if (kind == "buffer_mutation") return {Spec::Kind::buffer, spec.at("buffer_name"), true};
  if (kind == "parameter_mutation") return {Spec::Kind::parameter, spec.at("parameter_name"), true};
  if (kind == "user_input_mutation") return {Spec::Kind::user, spec.at("user_input_name"), true};
  return {kind == "token" ? Spec::Kind::unused : Spec::Kind::user};
}

// Adds a name for each leaf of a pytree, from the keys and positions that lead to it.
void name_leaves(const Json& tree, const Json& tuples, const std::string& path, std::vector<std::string>& names,
                 int depth) {
  if (depth > kDeepestGraph) throw malformed("its outputs are nested too deeply");
  if (tree.at("type").is_null()) return names.push_back(path.empty() ? "output" : path);
  const Json& children = list_of(tree.at("children_spec"));
  const std::string context = tree.at("context").is_string() ? tree.at("context").get<std::string>() : "";
  Json keys = Json::parse(context, nullptr, /*allow_exceptions=*/false);
  if (tuples.contains(context)) {
    keys = Json::array();
    for (const Json& field : list_of(tuples.at(context).at("field_names"))) keys.push_back(field.get<std::string>());
  }
  for (std::size_t i = 0; i < children.size(); ++i) {
    const bool has_key = keys.is_array() && keys.size() == children.size() && keys[i].is_string();
    const std::string stem = !path.empty() ? path + "_" : has_key ? "" : "output_";
    name_leaves(children[i], tuples, stem + (has_key ? keys[i].get<std::string>() : std::to_string(i)), names,
                depth + 1);
  }
}

void name_outputs(const Json& module, std::vector<Spec>& outputs) {
  std::vector<std::string> names;
  const Json& calls = list_of(module.at("module_call_graph"));
  if (!calls.empty() && calls[0].contains("signature") && !calls[0].at("signature").is_null()) {
    const Json none = Json::object(), tree = Json::parse(calls[0].at("signature").at("out_spec").get<std::string>());
    const auto tuples = module.find("treespec_namedtuple_fields");
    name_leaves(tree.at(1), tuples != module.end() ? *tuples : none, "", names, 0);
  }
  std::size_t next = 0;
  for (Spec& output : outputs) {
    if (output.kind != Spec::Kind::user || output.updates) continue;
    output.name = next < names.size() ? names[next] : fmt::format("output_{}", next);
    ++next;
  }
}

// The library's message, without the name of its exception.
Error malformed(const Json::exception& error) {
  const std::string_view text = error.what();
  return malformed(text.substr(text.find(' ') + 1, 200));
}

}  // namespace

bool TensorMeta::is_contiguous() const {
  std::uint64_t expected = 1;
  for (std::size_t axis = sizes.size(); axis-- > 0;) {
    if (!sizes[axis].example || !strides[axis].example) break;  // From here on, they depend on data.
    if (sizes[axis].example != 1 && static_cast<std::uint64_t>(*strides[axis].example) != expected) return false;
    expected *= *sizes[axis].example;
  }
  return true;
}

bool TensorMeta::is_laid_out_as(const TensorMeta& other) const {
  if (dtype != other.dtype || is_complex != other.is_complex || sizes.size() != other.sizes.size()) return false;
  for (std::size_t axis = 0; axis < sizes.size(); ++axis) {
    if (sizes[axis].example != 1 && strides[axis].example != other.strides[axis].example) return false;
  }
  return true;
}

const Argument* Node::find(std::string_view input) const {
  const auto found = std::ranges::find(inputs, input, &std::pair<std::string, Argument>::first);
  return found != inputs.end() && found->second.kind != Kind::none ? &found->second : nullptr;
}

const TensorMeta& Graph::meta(const std::string& tensor) const {
  const auto found = tensors.find(tensor);
  if (found == tensors.end()) throw malformed(fmt::format("it does not describe the tensor '{}'", tensor));
  return found->second;
}

Program parse_program(std::string_view text) try {
  const Json json = Json::parse(text);
  if (const std::int64_t version = integer_of(json.at("schema_version").at("major")); version != kSchemaVersion) {
    throw Error(fmt::format("the graph is in version {} of PyTorch's schema, and Ingot reads version {}", version,
                            kSchemaVersion),
                version < kSchemaVersion ? "export it with a newer PyTorch"
                                         : "get a newer Ingot, or export it with an older PyTorch");
  }
  const Json &module = json.at("graph_module"), &signature = module.at("signature");
  Program program{parse_graph(module.at("graph"), 0), mapped(list_of(signature.at("input_specs")), parse_input_spec),
                  mapped(list_of(signature.at("output_specs")), parse_output_spec)};
  if (program.inputs.size() != program.graph.inputs.size() || program.outputs.size() != program.graph.outputs.size())
    throw malformed("its signature does not match its inputs and outputs");
  name_outputs(module, program.outputs);
  for (const auto& entry : json.at("range_constraints").items()) {
    const auto end = [&](const char* key) {
      return entry.value().at(key).is_null() ? std::nullopt : std::optional(integer_of(entry.value().at(key)));
    };
    program.ranges[entry.key()] = {end("min_val"), end("max_val")};
  }
  if (json.contains("guards_code")) program.guards = json.at("guards_code").get<std::vector<std::string>>();
  return program;
} catch (const Json::exception& error) {
  throw malformed(error);
}

std::map<std::string, Payload> parse_payloads(std::string_view text) try {
  const Json json = Json::parse(text);
  std::map<std::string, Payload> payloads;
  for (const auto& entry : json.at("config").items()) {
    Payload& payload = payloads[entry.key()] = {entry.value().at("path_name")};
    if (!entry.value().at("use_pickle").get<bool>()) payload.meta = parse_meta(entry.value().at("tensor_meta"));
  }
  return payloads;
} catch (const Json::exception& error) {
  throw malformed(error);
}

std::string short_target(std::string_view target) {
  constexpr std::string_view kPrefix = "torch.ops.";
  return std::string(target.substr(target.starts_with(kPrefix) ? kPrefix.size() : 0));
}

std::string operator_of(std::string_view target) {
  const std::string whole = short_target(target);
  const std::size_t dot = whole.find('.');
  const std::string name = whole.substr(0, dot == std::string::npos ? dot : whole.find('.', dot + 1));
  return name.starts_with("aten.") ? name.substr(dot + 1) : name;
}

}  // namespace ingot::pytorch
