#include "frontend/tflite/frame.h"

#include "compiler/ops/integer_products.h"
#include "compiler/ops/movement.h"
#include "compiler/support/limits.h"
#include "frontend/common/operations.h"
#include "frontend/tflite/call.h"

namespace ingot::tflite {
namespace {

constexpr int kDeepestSubgraph = 32;

Held as_held(const Tensor& tensor, Value value) {
  if (value.dtype() != tensor.dtype && value.dtype() != tensor.stored_dtype())
    fail("the model says that '{}' is {}, but it is {}", tensor.name, name_of(tensor.dtype), to_string(value.type()));
  if (tensor.kind == Tensor::Kind::complex && (value.rank() == 0 || value.shape().back() != 2))
    fail("the model says that '{}' is complex, but it is {}", tensor.name, to_string(value.type()));
  return {value.dtype() == tensor.stored_dtype() ? value : Value(), value.dtype() == tensor.dtype ? value : Value()};
}

}  // namespace

Frame::Frame(Reading& reading, std::int64_t subgraph)
    : reading(reading),
      subgraph_index(subgraph),
      subgraph(reading.model.subgraph(subgraph)),
      held_(this->subgraph.tensors.size()) {}

std::vector<Held> Frame::run(const std::vector<Held>& arguments) {
  run(arguments, mapped(subgraph.operations, [](const Operation& operation) { return &operation; }));
  return mapped(subgraph.outputs, [&](std::int64_t index) { return held(index); });
}

void Frame::run(const std::vector<Held>& arguments, const std::vector<const Operation*>& operations) {
  if (reading.depth > kDeepestSubgraph) throw reader::Refusal(Error("the model's subgraphs are nested too deeply"));
  reading.operations_read += std::ssize(subgraph.operations) + std::ssize(subgraph.tensors) / 16 + 1;
  if (reading.operations_read > kMostGraphNodes) throw reader::Refusal(too_many_nodes());
  const reader::Nested nested(reading.depth);
  if (arguments.size() != subgraph.inputs.size())
    fail("a subgraph with {} is given {}", count_of(std::ssize(subgraph.inputs), "input"), arguments.size());
  for (std::size_t i = 0; i < arguments.size(); ++i) define(subgraph.inputs[i], arguments[i]);
  const Location outer = reading.builder.location();
  for (const Operation* operation : operations) run(*operation);
  reading.builder.set_location(outer);
}

void Frame::run(const Operation& operation) {
  Call call(*this, operation);
  // The converter joins the names of all that it has fused, with semicolons.
  const std::string name = call.layer_name();
  const Location location = make_location({.file = reading.path, .node = name.substr(0, name.find(';', 1))});
  reader::at_operation(reading.builder, location, operation.name, [&] {
    const Values results = apply(call);
    for (std::size_t i = 0; i < operation.outputs.size(); ++i) {
      if (i < results.size() && results[i]) define(operation.outputs[i], results[i]);
    }
  });
}

bool Frame::is_defined(std::int64_t index) const {
  return held_[index].stored || held_[index].values || !held_[index].resource.empty();
}

Held& Frame::held(std::int64_t index) {
  const Tensor& tensor = subgraph.tensors[index];
  if (tensor.kind == Tensor::Kind::unsupported)
    throw reader::Refusal(Error(fmt::format("'{}' is {}, which is not supported", tensor.name, tensor.unsupported)));
  if (is_defined(index)) return held_[index];
  if (tensor.is_variable) {
    define(index, read_variable(reading.stored.name_of(subgraph_index, index)));
  } else if (tensor.is_constant() || tensor.sparsity || element_count(tensor.shape) == 0) {
    define(index, read_stored(reading.builder, reading.stored.constant(subgraph_index, index), reading.variables));
  } else {
    fail_on_damage(fmt::format("nothing defines '{}' before it is used", tensor.name));
  }
  return held_[index];
}

Value Frame::stored(std::int64_t index) {
  Held& value = held(index);
  if (!value.resource.empty()) fail("'{}' is a handle to a variable, not a tensor", subgraph.tensors[index].name);
  if (!value.stored) value.stored = ops::flip_sign(reading.builder, value.values);
  return value.stored;
}

Value Frame::values(std::int64_t index) {
  Held& value = held(index);
  if (!value.values) value.values = ops::flip_sign(reading.builder, stored(index));
  return value.values;
}

void Frame::define(std::int64_t index, Value value) { held_[index] = as_held(subgraph.tensors[index], value); }

void Frame::define(std::int64_t index, const Held& value) {
  if (!value.resource.empty()) {
    held_[index] = value;
    return;
  }
  define(index, value.stored ? value.stored : value.values);
}

void Frame::update(std::int64_t index, Value value) {
  const Tensor& tensor = subgraph.tensors[index];
  if (!tensor.is_variable) fail("it keeps its state in '{}', which is not a variable", tensor.name);
  define(index, reading.builder.reshape(value, to_shape(tensor.shape)));
  write_variable(reading.stored.name_of(subgraph_index, index), stored(index));
}

Value Frame::read_variable(const std::string& name) {
  return read_stored(reading.builder, reading.stored.state(name), reading.variables);
}

void Frame::write_variable(const std::string& name, Value stored) {
  if (reading.initializes) {
    reading.stored.initialize(name, reading.constant(stored, fmt::format("the first value of '{}'", name)));
    return;
  }
  const Type type = reading.stored.state(name).value.type();
  const std::string misfit =
      fmt::format("the variable '{}' is {}, and cannot become {}", name, to_string(type), to_string(stored.type()));
  const auto variable = reading.variables.find(name);
  if (variable == reading.variables.end()) fail("'{}' is set by a subgraph that must run only once", name);
  if (stored.dtype() != type.dtype) throw Error(misfit);
  reading.builder.add_node(op::Write{variable->second}, {ops::with_shape(reading.builder, stored, type.shape, misfit)});
}

}  // namespace ingot::tflite
