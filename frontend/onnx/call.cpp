#include "frontend/onnx/call.h"

namespace ingot::onnx {
namespace {

using Kind = AttributeProto::Kind;

}  // namespace

Call::Call(Importer& importer, const Scope& scope, const NodeProto& node, Data inputs)
    : builder(importer.builder),
      importer(importer),
      scope_(scope),
      node_(node),
      location_(builder.location()),
      inputs_(std::move(inputs)),
      input_read_(inputs_.size()) {
  for (const AttributeProto& attribute : node.attributes) {
    if (const AttributeProto* given = scope.resolve(attribute)) attributes_[attribute.name] = given;
  }
}

Value Call::input(std::size_t index) {
  const Value value = optional_input(index);
  if (!value) fail("input {} is missing", index);
  return value;
}

Value Call::optional_input(std::size_t index) {
  const Datum given = datum(index);
  if (!given.is_tensor() && !given.is_left_out()) fail("input {} is {}, not a tensor", index, given.kind());
  return given.tensor;
}

Data Call::data_from(std::size_t first) {
  Data data;
  for (std::size_t index = first; index < inputs_.size(); ++index) {
    if (data.emplace_back(datum(index)).is_left_out()) fail("input {} is missing", index);
  }
  return data;
}

Datum Call::datum(std::size_t index) {
  if (index >= inputs_.size()) return {};
  input_read_[index] = true;
  return inputs_[index];
}

Values Call::inputs_from(std::size_t first) {
  Values values;
  for (std::size_t index = first; index < inputs_.size(); ++index) values.push_back(input(index));
  return values;
}

Value Call::scalar_input(std::size_t index) {
  const Value value = optional_input(index);
  return value ? builder.reshape(value, {}) : value;
}

Array Call::constant(Value value, std::string_view role) {
  return importer.constant(value, fmt::format("the {} of {}", role, node_.op_type));
}

Shape Call::sizes(Value value, const std::optional<Dim>& capacity, bool prefer_known) {
  return importer.sizes(value, node_.op_type, name(), capacity, prefer_known);
}

Data Call::run_loop(const Loop& loop) { return reader::run_loop(importer, node_.op_type, name(), loop); }

bool Call::has(std::string_view attribute) const { return attributes_.contains(attribute); }

void Call::ignore(std::initializer_list<std::string_view> attributes) {
  for (const std::string_view attribute : attributes) attributes_read_.emplace(attribute);
}

void Call::require_default(std::string_view attribute, std::int64_t usual) {
  if (const std::int64_t given = integer(attribute, usual); given != usual)
    refuse(fmt::format("{}={}", attribute, given));
}

const AttributeProto* Call::find(std::string_view attribute, Kind kind, bool required) {
  const auto found = attributes_.find(attribute);
  if (found == attributes_.end()) {
    if (required) fail("the attribute '{}' is missing", attribute);
    return nullptr;
  }
  if (found->second->kind != kind) fail("the attribute '{}' is of the wrong type", attribute);
  attributes_read_.emplace(attribute);
  return found->second;
}

std::int64_t Call::integer(std::string_view attribute, std::optional<std::int64_t> fallback) {
  const AttributeProto* found = find(attribute, Kind::integer, !fallback);
  return found ? found->integers[0] : *fallback;
}

double Call::real(std::string_view attribute, std::optional<double> fallback) {
  const AttributeProto* found = find(attribute, Kind::real, !fallback);
  // The defaults in the specification are f32 values, even for an f64 tensor.
  return found ? found->reals[0] : static_cast<float>(*fallback);
}

std::string Call::text(std::string_view attribute, const char* fallback) {
  const AttributeProto* found = find(attribute, Kind::text, fallback == nullptr);
  return found ? found->texts[0] : fallback;
}

std::string Call::choice(std::string_view attribute, std::initializer_list<const char*> choices) {
  std::string given = text(attribute, *choices.begin());
  std::string list;
  for (const char* candidate : choices) {
    if (given == candidate) return given;
    list += fmt::format("{}{}", list.empty() ? "" : ", ", candidate);
  }
  refuse(fmt::format("{}='{}'", attribute, given), "the choices are " + list);
}

Ints Call::integers(std::string_view attribute) {
  const AttributeProto* found = find(attribute, Kind::integers, false);
  return found ? found->integers : Ints();
}

std::vector<double> Call::reals(std::string_view attribute) {
  const AttributeProto* found = find(attribute, Kind::reals, false);
  return found ? found->reals : std::vector<double>();
}

const std::vector<std::string>& Call::texts(std::string_view attribute) {
  static const std::vector<std::string> none;
  const AttributeProto* found = find(attribute, Kind::texts, false);
  return found ? found->texts : none;
}

DType Call::dtype(std::string_view attribute, std::optional<DType> fallback) {
  if (fallback && !has(attribute)) return *fallback;
  const std::int64_t data_type = integer(attribute);
  try {
    return dtype_from_onnx(data_type);
  } catch (const Error& error) {
    throw Refusal(error);
  }
}

Array Call::tensor(std::string_view attribute) {
  const bool is_sparse = attribute == "sparse_value";
  return importer.tensor(find(attribute, is_sparse ? Kind::sparse_tensor : Kind::tensor, true)->tensor, is_sparse);
}

const GraphProto& Call::graph(std::string_view attribute) { return *find(attribute, Kind::graph, true)->graph; }

std::optional<Ints> Call::axes(std::int64_t moved) {
  if (opset() < moved) return has("axes") ? std::optional(integers("axes")) : std::nullopt;
  const Value given = optional_input(1);
  return given ? std::optional(constant_integers(given, "axes")) : std::nullopt;
}

Values Call::import_graph(const GraphProto& graph, const Values& arguments) {
  return tensors_of(graph, import_subgraph(graph, {arguments.begin(), arguments.end()}));
}

Data Call::captured_by(const GraphProto& graph) const {
  Data data;
  for (const std::string& name : graph.captures) {
    if (const Datum* found = scope_.home_of(graph).find_if_made(name)) data.push_back(*found);
  }
  return data;
}

Data Call::import_subgraph(const GraphProto& graph, const Data& arguments) {
  try {
    return importer.import_graph(graph, scope_.home_of(graph).inner(), arguments);
  } catch (const Error&) {
    builder.set_location(location_);
    throw;
  }
}

void Call::refuse(const std::string& feature, const std::string& hint) const {
  throw Refusal(Error(fmt::format("{} with {} is not supported", node_.op_type, feature), hint, location_));
}

void Call::check_all_read() const {
  const std::string hint = fmt::format("{} has none such in opset {}, as far as Ingot knows", node_.op_type, opset());
  for (const auto& [attribute, value] : attributes_) {
    if (!attributes_read_.contains(attribute)) refuse(fmt::format("the attribute '{}'", attribute), hint);
  }
  for (std::size_t index = 0; index < inputs_.size(); ++index) {
    if (!inputs_[index].is_left_out() && !input_read_[index])
      refuse(fmt::format("an input at position {}", index), hint);
  }
}

}  // namespace ingot::onnx
