#include "frontend/pytorch/frame.h"

#include <algorithm>

#include "compiler/ops/elementwise.h"
#include "compiler/ops/movement.h"
#include "compiler/support/shape_error.h"
#include "frontend/pytorch/call.h"
#include "frontend/pytorch/numbers.h"

namespace ingot::pytorch {
namespace {

bool holds_complex(const Graph& graph, const Argument& argument) {
  return argument.kind == Argument::Kind::tensor
             ? graph.meta(argument.text).is_complex
             : std::ranges::any_of(argument.items, [&](const Argument& item) { return holds_complex(graph, item); });
}

// Whether the results may be views that Ingot does not follow, and so cannot change in place.
bool hides_view(const Node& node) {
  const auto is_one_tensor = [](const auto& input) {
    return input.first == "tensors" && input.second.items.size() == 1;
  };
  return node.target.starts_with("aten.meshgrid") ||
         (node.target.starts_with("aten.einsum") && std::ranges::any_of(node.inputs, is_one_tensor));
}

Values build_node(Frame& frame, const Node& node, const Operator& row) {
  const auto build = [&](std::optional<int> part, const std::function<Results(Call&)>& other = {}) {
    Call call(frame, node, part);
    Values results = (other ? other : row.build)(call).values;
    call.check_all_read();
    return results;
  };
  const auto is_complex = [&](const Argument& argument) { return holds_complex(frame.graph, argument); };
  const bool gives_complex = std::ranges::any_of(node.outputs, is_complex);
  const bool takes_complex = std::ranges::any_of(node.inputs, is_complex, &std::pair<std::string, Argument>::second);
  if ((!takes_complex && !gives_complex) || row.complex == Complex::whole) return build(std::nullopt);
  if (row.on_complex) return build(std::nullopt, row.on_complex);
  if (row.complex == Complex::refused) Call(frame, node).refuse("complex numbers", "use torch.view_as_real");
  Values results = build(0);
  if (!gives_complex) return results;
  const Values imaginary = build(1);
  for (std::size_t i = 0; i < results.size(); ++i)
    results[i] = ops::stack(frame.reading.builder, {results[i], imaginary[i]}, -1);
  return results;
}

}  // namespace

std::vector<Tensor> Frame::run(const std::vector<Tensor>& arguments) {
  const reader::Nested nested(reading.depth);
  if (arguments.size() != graph.inputs.size())
    fail("a graph with {} inputs is given {}", graph.inputs.size(), arguments.size());
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    if (graph.inputs[i].is_named() && arguments[i]) tensors_[graph.inputs[i].text] = arguments[i];
  }
  const Location outer = reading.builder.location();
  for (const Node& node : graph.nodes) read_node(node);
  reading.builder.set_location(outer);
  return mapped(graph.outputs, [&](const Argument& output) { return tensor_or_number(output); });
}

Tensor& Frame::tensor(const std::string& name) {
  if (const auto found = tensors_.find(name); found != tensors_.end()) return found->second;
  if (const auto found = unmade_.find(name); found != unmade_.end()) throw reader::Refusal(found->second);
  throw reader::Refusal(Error(fmt::format("nothing defines the value '{}'", name), "export the model again"));
}

Value Frame::value(const Argument& argument) {
  Builder& builder = reading.builder;
  if (argument.is_named()) return tensor(argument.text).read(builder);
  if (argument.kind == Argument::Kind::integer) return builder.size(argument.integer);
  if (argument.kind == Argument::Kind::real) return builder.scalar(DType::f64, argument.real);
  if (argument.kind == Argument::Kind::flag) return builder.scalar(DType::boolean, argument.integer != 0 ? 1 : 0);
  throw reader::Refusal(Error("an argument is neither a tensor nor a real number"));
}

Tensor Frame::tensor_or_number(const Argument& argument) {
  if (argument.kind == Argument::Kind::none || argument.kind == Argument::Kind::text) return {};
  return argument.is_named() ? tensor(argument.text) : Tensor(value(argument));
}

void Frame::read_node(const Node& node) {
  Origin origin = node.source;
  if (origin.line <= 0) origin = {.file = reading.path};
  origin.node = node.module.empty() ? node.name : node.module;
  const Location location = make_location(std::move(origin));
  reading.builder.set_location(location);
  std::vector<Tensor> results;
  try {
    results = apply(node);
  } catch (const NeedsInput& need) {
    throw NeedsInput(need.at(location), need.input(), need.need(), need.size());
  } catch (const UnboundedSize&) {
    throw;
  } catch (const reader::Refusal& refusal) {
    throw reader::Refusal(refusal.at(location));
  } catch (const Error& error) {
    if (error.location() && error.location() != location) throw;
    rethrow(error, Error(fmt::format("{}: ", node.target) + error.message(), error.hint(), location));
  }
  for (std::size_t i = 0; i < node.outputs.size(); ++i) {
    const std::string& name = node.outputs[i].text;
    if (!node.outputs[i].is_named()) continue;
    if (i < results.size() && results[i]) {
      tensors_[name] = results[i];
      if (node.outputs[i].kind == Argument::Kind::tensor) label(node, name, tensors_[name].read(reading.builder));
    } else {
      unmade_.insert_or_assign(
          name, reader::Refusal(Error(fmt::format("result {} of {} is not supported", i, node.target), {}, location)));
    }
  }
}

std::vector<Tensor> Frame::apply(const Node& node) {
  Builder& builder = reading.builder;
  if (const std::optional<Inlined> inlined = inlined_by(node)) {
    const auto arguments = mapped(inlined->arguments, [&](const Argument& each) { return tensor_or_number(each); });
    std::vector<Tensor> results = Frame(reading, inlined->graph).run(arguments);
    for (Tensor& result : results) {
      if (inlined->stops_gradients && result && is_float(result.read(builder).dtype()))
        result = result.view(builder.map(Fn::stop_gradient, {result.read(builder)}));
    }
    return results;
  }

  Values results = build_node(*this, node, *find_operator(node.target));
  results.resize(std::min(results.size(), node.outputs.size()));
  const Argument *viewed = viewed_by(graph, node), *overwritten = overwritten_by(graph, node);
  std::vector<Tensor> tensors;
  for (std::size_t i = 0; i < results.size(); ++i) {
    if (!results[i]) {
      tensors.emplace_back();
    } else if (i == 0 && overwritten != nullptr) {
      Tensor& target = tensor(overwritten->text);
      const Type type = target.read(builder).type();
      target.write(builder, ops::broadcast_to(builder, builder.cast(results[0], type.dtype), type.shape));
      tensors.push_back(target);
    } else {
      const Value result = conformed(results[i], node.outputs[i]);
      tensors.push_back(viewed != nullptr ? tensor(viewed->text).view(result) : Tensor(result, !hides_view(node)));
    }
  }
  return tensors;
}

// Operators compute in a wide type, and are rounded here. The archive also has each result's shape, as a check.
Value Frame::conformed(Value result, const Argument& output) {
  if (output.kind == Argument::Kind::symbol) return as_number(reading.builder, result);
  if (output.kind != Argument::Kind::tensor) return result;
  const TensorMeta& meta = graph.meta(output.text);
  bool fits = result.rank() == std::ssize(meta.sizes) + (meta.is_complex ? 1 : 0);
  for (std::size_t axis = 0; fits && axis < meta.sizes.size(); ++axis) {
    const Size& size = meta.sizes[axis];
    // PyTorch's own sizes take it that no open one is 1.
    const Dim& own = result.shape()[axis];
    fits = !size.expression.empty() || !own.is_constant() || own.value() == size.example || reading.inputs.may_be_one();
  }
  if (fits) return reading.builder.cast(result, meta.dtype);
  throw reader::Refusal(Error(fmt::format("the result '{}' is {}, but the archive gives it another shape", output.text,
                                          to_string(result.type()))));
}

// A module's name stands for the last tensor that is made in it.
void Frame::label(const Node& node, const std::string& name, Value value) {
  if (!reading.labels_values || reading.depth > 1) return;
  reading.builder.label(value, name);
  for (std::size_t end = node.module.size(); end > 0 && end != std::string::npos;
       end = node.module.rfind('.', end - 1)) {
    const std::string module = node.module.substr(0, end);
    if (!graph.tensors.contains(module)) reading.builder.label(value, module);
  }
}

}  // namespace ingot::pytorch
