#include "compiler/passes/dequantized.h"

#include <algorithm>
#include <cmath>

#include "compiler/analysis/queries.h"
#include "compiler/interpreter/interpreter.h"
#include "compiler/ir/primitive.h"

namespace ingot {
namespace {

// Each search looks at this many nodes at most, which keeps a pass linear.
constexpr int kMostSteps = 64;

bool is_fixed_within(Value value, int& steps) {
  const Node* node = value.node();
  if (node == nullptr || --steps < 0 || !is_evaluable(*node)) return false;
  return std::ranges::all_of(node->inputs, [&](Value input) { return is_fixed_within(input, steps); });
}

// A scale or zero point of a view's input, as one of its result. Nothing if it does not stay that small.
std::optional<Value> through_view(Builder& builder, const Node& view, Value parameter) {
  if (!parameter) return parameter;
  if (element_count(parameter.shape()) == 1) return builder.reshape(parameter, {});
  if (view.op == Op::transpose) return builder.transpose(parameter, view.as<op::Transpose>().axes);
  const Ints axes = long_axes(parameter.shape());
  if (view.op == Op::slice) {
    op::Slice own{Shape(parameter.rank()), parameter.shape(), Ints(parameter.rank(), 1)};
    const auto [starts, shape, steps] = view.as<op::Slice>();
    for (const std::int64_t axis : axes)
      std::tie(own.starts[axis], own.shape[axis], own.steps[axis]) = std::tie(starts[axis], shape[axis], steps[axis]);
    return builder.add(own, {parameter});
  }
  if (axes.size() != 1) return std::nullopt;
  const Shape &from = view.inputs[0].shape(), &to = view.output().shape();
  const std::int64_t axis = axes[0];
  const auto stride = [](const Shape& shape, std::int64_t at) {
    return element_count(Shape(shape.begin() + at + 1, shape.end()));
  };
  for (std::int64_t at = 0; view.op == Op::reshape && at < std::ssize(to); ++at) {
    if (to[at] != from[axis] || stride(to, at) != stride(from, axis)) continue;
    Shape line(to.size(), 1);
    line[at] = to[at];
    return builder.reshape(parameter, line);
  }
  return std::nullopt;
}

Value on_other_input(Builder& builder, const Node& node, Value first) {
  Values inputs = node.inputs;
  inputs[0] = first;
  return builder.add(node.op, inputs, node.attributes);
}

std::optional<Dequantized> dequantized_within(Builder& builder, Value x, int& steps) {
  const Node* node = x.node();
  if (node == nullptr || x.dtype() != DType::f32 || node->inputs.empty() || --steps < 0) return std::nullopt;
  const Value first = node->inputs[0];
  if (x.map_if(Fn::cast) != nullptr) {
    const bool suits = first.dtype() == DType::u8 || first.dtype() == DType::i8 || first.dtype() == DType::i32;
    return suits ? std::optional(Dequantized{first}) : std::nullopt;
  }
  if (x.map_if(Fn::multiply) != nullptr) {
    for (const int side : {0, 1}) {
      if (node->inputs[side].shape() != x.shape()) continue;
      std::optional<Dequantized> found = dequantized_within(builder, node->inputs[side], steps);
      if (!found) continue;
      const Value factor = node->inputs[1 - side];
      found->scale = found->scale ? builder.map(Fn::multiply, {found->scale, factor}) : factor;
      return found;
    }
    return std::nullopt;
  }
  const bool centres = x.map_if(Fn::subtract) != nullptr && first.shape() == x.shape();
  const bool pads = node->op == Op::pad && fixed_number(node->inputs[1]) == 0;
  if (!centres && !pads && trait_of(*node) != Trait::view && node->op != Op::gather) return std::nullopt;
  const std::optional<Dequantized> found = dequantized_within(builder, first, steps);
  if (!found) return std::nullopt;
  const DType dtype = found->values.dtype();
  if (centres) {
    if (found->zero || found->scale || !holds_integers(node->inputs[1], dtype)) return std::nullopt;
    return Dequantized{found->values, node->inputs[1]};
  }
  const std::optional<Value> zero = through_view(builder, *node, found->zero);
  const std::optional<Value> scale = through_view(builder, *node, found->scale);
  if (!zero || !scale) return std::nullopt;
  if (!pads) return Dequantized{on_other_input(builder, *node, found->values), *zero, *scale};
  const Value filler = *zero ? builder.cast(*zero, dtype) : builder.scalar(dtype, 0);
  return Dequantized{builder.add(Op::pad, {found->values, filler}, node->attributes), *zero, *scale};
}

Value unsigned_within(Builder& builder, Value x, int& steps) {
  const Node* node = x.node();
  if (node == nullptr || node->inputs.empty() || --steps < 0) return {};
  if (x.map_if(Fn::bitwise_xor) != nullptr) {
    const Node* bits = node->inputs[0].map_if(Fn::bitcast);
    const bool flips = bits != nullptr && bits->inputs[0].dtype() == DType::u8 && node->inputs[1].rank() == 0 &&
                       fixed_number(node->inputs[1]) == -128;
    return flips ? bits->inputs[0] : Value();
  }
  if (node->op == Op::concat) {
    const Values parts = mapped(node->inputs, [&](Value part) { return unsigned_within(builder, part, steps); });
    return std::ranges::count(parts, Value()) == 0 ? builder.add(Op::concat, parts, node->attributes) : Value();
  }
  const bool chooses = node->op == Op::window && node->function() == Fn::maximum;
  if (!chooses && trait_of(*node) != Trait::view && node->op != Op::gather) return {};
  const Value found = unsigned_within(builder, node->inputs[0], steps);
  return found ? on_other_input(builder, *node, found) : found;
}

}  // namespace

Value Dequantized::centred(Builder& builder) const {
  const Value reals = builder.cast(values, DType::f32);
  return zero ? builder.map(Fn::subtract, {reals, zero}) : reals;
}

std::optional<Dequantized> find_dequantized(Builder& builder, Value x) {
  int steps = kMostSteps;
  return dequantized_within(builder, x, steps);
}

Value find_unsigned(Builder& builder, Value x) {
  int steps = kMostSteps;
  return x.dtype() == DType::i8 ? unsigned_within(builder, x, steps) : Value();
}

bool is_fixed(Value value) {
  int steps = kMostSteps;
  return is_fixed_within(value, steps);
}

std::optional<Array> fixed_array(Value value) { return is_fixed(value) ? evaluate_constant(value) : std::nullopt; }

std::optional<double> fixed_number(Value value) {
  const std::optional<Array> array = element_count(value.shape()) == 1 ? fixed_array(value) : std::nullopt;
  return array ? std::optional(array->real(0)) : std::nullopt;
}

bool holds_integers(Value value, DType dtype) {
  while (value.node() != nullptr && trait_of(*value.node()) == Trait::view) value = value.node()->inputs[0];
  if (const Node* cast = value.map_if(Fn::cast); cast != nullptr && cast->inputs[0].dtype() == dtype) return true;
  const std::optional<Array> array = fixed_array(value);
  return array && std::ranges::all_of(array->reals(), [&](double each) {
           return each == std::floor(each) && each >= static_cast<double>(lowest_integer(dtype)) &&
                  each <= static_cast<double>(highest_integer(dtype));
         });
}

}  // namespace ingot
