#include "frontend/tensorflow/call.h"

#include "compiler/interpreter/interpreter.h"
#include "compiler/ops/creation.h"
#include "compiler/ops/lookup.h"
#include "compiler/ops/movement.h"

namespace ingot::tensorflow {
namespace {

constexpr std::int64_t kMostListed = 4096;

const char* described(Item::Kind kind) {
  constexpr const char* kNames[] = {"a value of an unknown type",
                                    "a tensor",
                                    "a list",
                                    "an optional value",
                                    "a resource",
                                    "a variable",
                                    "a formatted line",
                                    "a list of axes that depends on open sizes"};
  return kNames[static_cast<int>(kind)];
}

const std::string& variable_at(const Call& call, int input) {
  const bool is_reference = call.item(input).kind == Item::Kind::reference;
  return call.item(input, is_reference ? Item::Kind::reference : Item::Kind::handle).text;
}

const StoredTensor& stored_variable(const Reading& reading, const std::string& name) {
  const auto found = reading.contents.variables.find(name);
  if (found != reading.contents.variables.end()) return found->second;
  throw reader::Refusal(Error(fmt::format("the variable '{}' has no value that Ingot can read", name),
                              "give the model's SavedModel, or freeze the graph with convert_variables_to_constants"));
}

}  // namespace

Call::Call(Frame& frame, const NodeDef& node)
    : builder(frame.reading.builder),
      frame(frame),
      reading(frame.reading),
      node(node),
      inputs(mapped(node.inputs, [&](const Port& port) { return frame.item(port); })) {}

const Item& Call::item(int input) const {
  if (input < 0 || input >= count()) fail("it has only {}", count_of(count(), "input"));
  return inputs[input];
}

const Item& Call::item(int input, Item::Kind kind) const {
  if (item(input).kind == Item::Kind::missing) reading.refuse_missing();
  if (item(input).kind != kind) refuse(fmt::format("{} in place of {}", described(item(input).kind), described(kind)));
  return inputs[input];
}

Value Call::tensor(int input) {
  if (item(input).kind == Item::Kind::reference) return read(input);
  const Item& given = item(input, Item::Kind::tensor);
  return takes_imaginary && given.imaginary ? given.imaginary : given.tensor;
}

Values Call::tensors(int first, int end) {
  if (first >= end) fail("it has too few inputs");
  Values values;
  for (int input = first; input < end; ++input) values.push_back(tensor(input));
  return values;
}

std::optional<Call> Call::source(int input, std::string_view op) {
  const NodeDef* found = input < count() ? frame.producer(node.inputs[input]) : nullptr;
  return found != nullptr && found->op == op ? std::optional<Call>(std::in_place, frame, *found) : std::nullopt;
}

Array Call::constant(int input) {
  return reading.constant(tensor(input), fmt::format("input {} of {}", input, node.op));
}

std::string Call::text(int input) {
  const Array array = constant(input);
  if (array.dtype() != DType::string || array.size() != 1)
    fail("input {} must be one string, not {}", input, to_string(array.type()));
  return std::string(array.text(0));
}

Ints Call::integers(int input) {
  const Value value = tensor(input);
  if (!is_integer(value.dtype()) || element_count(value.shape()).low() > kMostListed)
    fail("input {} must be a few integers, not {}", input, to_string(value.type()));
  return value.known() && is_static(*value.known()) ? evaluate(*value.known()) : constant(input).integers();
}

std::int64_t Call::integer(int input) {
  const Ints values = integers(input);
  if (values.size() != 1) fail("input {} must be one integer, not {}", input, to_string(values));
  return values[0];
}

Shape Call::sizes(int input, const std::optional<Dim>& capacity) {
  if (element_count(tensor(input).shape()).low() > kMostListed) fail("input {} has too many sizes", input);
  return reading.sizes(tensor(input), node.op, node.name, capacity, false);
}

Dim Call::size(int input, const std::optional<Dim>& capacity) {
  const Shape values = sizes(input, capacity);
  if (values.size() != 1) fail("input {} must be one integer, not {}", input, to_string(values));
  return values[0];
}

std::int64_t Call::integer(std::string_view name, std::optional<std::int64_t> fallback) const {
  if (integers(name).empty() && !fallback) fail("it lacks the attribute '{}'", name);
  return integers(name).empty() ? *fallback : integers(name)[0];
}

double Call::real(std::string_view name, float fallback) const {
  const std::vector<double>& reals = node.attribute(name).reals;
  return reals.empty() ? fallback : reals[0];
}

DType Call::dtype(std::string_view name, std::optional<DType> fallback) const {
  return integers(name).empty() && fallback ? *fallback : element_type(integer(name)).dtype;
}

const Function& Call::function(std::string_view name) const {
  const std::vector<std::string>& functions = node.attribute(name).functions;
  if (functions.empty()) fail("it lacks the function '{}'", name);
  return reading.contents.library[functions[0]];
}

Value Call::read(int input) { return read_variable(reading, variable_at(*this, input)); }

void Call::write(int input, Value value) {
  const std::string& name = variable_at(*this, input);
  if (reading.initializes) {
    if (const std::optional<Array> first = evaluate_constant(value)) reading.contents.variables[name] = {name, *first};
    if (reading.restored.contains(value)) reading.contents.keys[name] = reading.restored[value];
    return;
  }
  const Type type = stored_variable(reading, name).value.type();
  const std::string misfit =
      fmt::format("the variable '{}' is {}, and cannot become {}", name, to_string(type), to_string(value.type()));
  if (value.dtype() != type.dtype) throw Error(misfit);
  const auto variable = reading.variables.find(name);
  if (variable == reading.variables.end()) refuse("a variable that a function returns or chooses");
  builder.add_node(op::Write{variable->second}, {ops::with_shape(builder, value, type.shape, misfit)});
}

void Call::refuse(const std::string& feature, const std::string& hint) const {
  throw reader::Refusal(Error(fmt::format("{} with {} is not supported", node.op, feature), hint));
}

Value read_variable(Reading& reading, const std::string& name) {
  const Value value = read_stored(reading.builder, stored_variable(reading, name), reading.variables);
  if (reading.labels) reading.builder.label(value, name);
  return value;
}

std::string variable_named_by(const NodeDef& node) {
  const std::string shared = node.text("shared_name");
  return shared.empty() ? node.name : shared;
}

Value sizes_as(Builder& builder, const Shape& sizes, DType dtype) {
  return builder.cast(builder.sizes(sizes, {std::ssize(sizes)}), dtype);
}

Item from_pairs(Builder& builder, Value pairs) {
  return {ops::take(builder, pairs, builder.size(0), -1), ops::take(builder, pairs, builder.size(1), -1)};
}

Value as_pairs(Builder& builder, const Item& item) {
  const Value imaginary =
      item.imaginary ? item.imaginary : ops::zeros(builder, item.tensor.shape(), item.tensor.dtype());
  return ops::stack(builder, {item.tensor, imaginary}, -1);
}

}  // namespace ingot::tensorflow
