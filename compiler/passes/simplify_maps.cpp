// Simplification rules for scalar functions. Each keeps NaNs, infinities and the sign of zero, which is why x + 0,
// x * 0 and x - x are not among them.
#include <algorithm>
#include <cmath>

#include "compiler/analysis/queries.h"
#include "compiler/passes/simplify_rules.h"

namespace ingot {
namespace {

std::optional<double> scalar_value(Value x) {
  return x.constant() && x.rank() == 0 && x.dtype() != DType::string ? std::optional(x.constant()->real(0))
                                                                     : std::nullopt;
}

// Whether x is this scalar constant, telling the two zeros of a float apart.
bool is_scalar(Value x, double expected) {
  const std::optional<double> value = scalar_value(x);
  return value == expected && (!is_float(x.dtype()) || std::signbit(*value) == std::signbit(expected));
}

// The map on operands that `shrink` has made smaller, broadcast to its old shape. Null if none gets smaller.
Value with_smaller_operands(Simplifier& simplifier, const Node& node, Value (*shrink)(Simplifier&, Value)) {
  Values inputs = node.inputs;
  for (Value& input : inputs) input = shrink(simplifier, input);
  if (inputs == node.inputs) return {};
  return simplifier.broadcast(simplifier.add(Op::map, inputs, node.attributes), node.output().shape());
}

Value uniform_operand(Simplifier& simplifier, const Node& node) {
  return with_smaller_operands(simplifier, node, [](Simplifier& simplifier, Value x) {
    if (x.rank() == 0 || !simplifier.is_uniform(x)) return x;
    Array element(x.dtype(), {});
    std::copy_n(x.constant()->data(), element.byte_count(), element.mutable_data());
    return simplifier.builder().constant(element);
  });
}

Value sink_broadcast(Simplifier& simplifier, const Node& node) {
  return with_smaller_operands(simplifier, node, [](Simplifier&, Value x) {
    if (const Node* broadcast = x.node_if(Op::broadcast)) {
      const Value source = broadcast->inputs[0];
      // A map cannot stretch an open size that turns out to be 1.
      const Ints axes = long_axes(source.shape());
      if (permute(source.shape(), axes) == permute(x.shape(), axes)) x = source;
    }
    const Node* reshape = x.node_if(Op::reshape);
    return reshape && reshape->inputs[0].rank() == 0 ? reshape->inputs[0] : x;
  });
}

Value neutral_operand(Simplifier& /*simplifier*/, const Node& node) {
  struct Neutral {
    Fn function;
    double value;
    bool on_either_side;
  };
  static constexpr Neutral kNeutrals[] = {
      {Fn::add, -0.0, true}, {Fn::subtract, 0, false},   {Fn::multiply, 1, true},   {Fn::divide, 1, false},
      {Fn::power, 1, false}, {Fn::logical_and, 1, true}, {Fn::logical_or, 0, true}, {Fn::truncate_divide, 1, false},
  };
  for (const auto& [function, value, on_either_side] : kNeutrals) {
    if (function != node.function()) continue;
    if (is_scalar(node.inputs[1], value)) return node.inputs[0];
    if (on_either_side && is_scalar(node.inputs[0], value)) return node.inputs[1];
  }
  return {};
}

// Gradients are taken as a graph is built, so the mark has done its work by now.
Value gradient_mark(Simplifier& /*simplifier*/, const Node& node) {
  return node.function() == Fn::stop_gradient ? node.inputs[0] : Value();
}

Value small_power(Simplifier& simplifier, const Node& node) {
  if (node.function() != Fn::power) return {};
  const Value x = node.inputs[0];
  const std::optional<double> exponent = scalar_value(node.inputs[1]);
  const auto scalar = [&](double value) { return simplifier.builder().scalar(x.dtype(), value); };
  if (exponent == 0) return simplifier.broadcast(scalar(1), x.shape());
  if (exponent == 2) return simplifier.map(Fn::multiply, {x, x});
  // This rounds twice, which costs one unit in the last place: too much in 16 bits. GELU's tanh form has a cube.
  if (exponent == 3 && !is_half(x.dtype())) {
    return simplifier.map(Fn::multiply, {simplifier.map(Fn::multiply, {x, x}), x});
  }
  if (!is_float(x.dtype())) return {};
  if (exponent == -1) return simplifier.map(Fn::divide, {scalar(1), x});
  if (exponent == 0.5) {
    // Unlike sqrt, power gives +0 for -0 and infinity for minus infinity.
    const Value root = simplifier.map(Fn::abs, {simplifier.map(Fn::sqrt, {x})});
    return simplifier.map(Fn::where, {simplifier.map(Fn::equal, {x, scalar(-HUGE_VAL)}), scalar(HUGE_VAL), root});
  }
  return {};
}

Value divide_by_power_of_two(Simplifier& simplifier, const Node& node) {
  const std::optional<double> divisor = node.function() == Fn::divide ? scalar_value(node.inputs[1]) : std::nullopt;
  int exponent = 0;
  if (!divisor || std::abs(std::frexp(*divisor, &exponent)) != 0.5) return {};
  // Within this range the reciprocal is a normal number in every type.
  if (std::abs(exponent) > (node.output().dtype() == DType::f16 ? 13 : 120)) return {};
  return simplifier.map(Fn::multiply,
                        {node.inputs[0], simplifier.builder().scalar(node.output().dtype(), 1 / *divisor)});
}

Value maximum_to_relu(Simplifier& simplifier, const Node& node) {
  if (node.function() != Fn::maximum) return {};
  if (is_scalar(node.inputs[0], 0)) return simplifier.map(Fn::relu, {node.inputs[1]});
  // Of equal operands maximum gives the second, so maximum(-0, 0) is +0 where relu(-0) is -0.
  if (is_scalar(node.inputs[1], 0) && !is_float(node.output().dtype()))
    return simplifier.map(Fn::relu, {node.inputs[0]});
  return {};
}

Value settled_where(Simplifier& simplifier, const Node& node) {
  if (node.function() != Fn::where) return {};
  const std::optional<double> condition = scalar_value(node.inputs[0]);
  if (!condition && node.inputs[1] != node.inputs[2]) return {};
  return simplifier.broadcast(node.inputs[condition == 0 ? 2 : 1], node.output().shape());
}

Value double_negation(Simplifier& /*simplifier*/, const Node& node) {
  const Fn function = node.function();
  if (function != Fn::negative && function != Fn::logical_not && function != Fn::invert) return {};
  const Node* inner = node.inputs[0].map_if(function);
  return inner ? inner->inputs[0] : Value();
}

// Whether a cast keeps every value as it is.
bool is_lossless(DType from, DType to) {
  if (is_storage_type(from) || is_storage_type(to)) return false;
  if (from == to || from == DType::boolean) return true;
  if (is_float(from)) return is_float(to) && size_of(to) > size_of(from);
  return is_integer(to) && size_of(to) > size_of(from) && (is_signed(to) || is_unsigned(from));
}

Value merge_casts(Simplifier& simplifier, const Node& node) {
  if (node.function() != Fn::cast) return {};
  const Value x = node.inputs[0];
  if (x.dtype() == node.output().dtype()) return x;
  const Node* inner = x.map_if(Fn::cast);
  if (!inner || !is_lossless(inner->inputs[0].dtype(), x.dtype())) return {};
  return simplifier.add(Op::map, inner->inputs, node.attributes);
}

}  // namespace

std::span<const SimplifyRule> map_rules() {
  // The first two make scalars of the constants that the others look for.
  static constexpr SimplifyRule kRules[] = {
      {"uniform-operand", Op::map, uniform_operand}, {"sink-broadcast", Op::map, sink_broadcast},
      {"neutral-operand", Op::map, neutral_operand}, {"gradient-mark", Op::map, gradient_mark},
      {"small-power", Op::map, small_power},         {"divide-by-power-of-two", Op::map, divide_by_power_of_two},
      {"maximum-to-relu", Op::map, maximum_to_relu}, {"settled-where", Op::map, settled_where},
      {"double-negation", Op::map, double_negation}, {"merge-casts", Op::map, merge_casts},
  };
  return kRules;
}

}  // namespace ingot
