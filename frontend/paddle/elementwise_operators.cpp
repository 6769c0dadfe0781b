// Operators on each element.
#include "compiler/ops/elementwise.h"

#include "compiler/interpreter/interpreter.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/neural.h"
#include "compiler/ops/registry.h"
#include "compiler/ops/sizes.h"
#include "frontend/common/operations.h"
#include "frontend/paddle/call.h"

namespace ingot::paddle {
namespace {

using ops::add, ops::less, ops::multiply, ops::subtract, ops::where;

// In the older format, the operand with fewer axes may be laid along the other's from `axis` on.
Values aligned_operands(Call& call) {
  Values both = {call.tensor("x"), call.tensor("y")};
  const std::int64_t axis = call.integer("axis", -1);
  Value& fewer = both[both[0].rank() < both[1].rank() ? 0 : 1];
  const int rank = std::max(both[0].rank(), both[1].rank());
  while (axis >= 0 && fewer.rank() > 0 && fewer.rank() + axis < rank)
    fewer = ops::expand_dims(call.builder, fewer, {-1});
  // A mixture takes the real type, or else the wider.
  const auto order = [](Value x) {
    return std::pair(is_float(x.dtype()), x.dtype() == DType::boolean ? 0 : size_of(x.dtype()));
  };
  const DType dtype = (order(both[0]) < order(both[1]) ? both[1] : both[0]).dtype();
  return {call.builder.cast(both[0], dtype), call.builder.cast(both[1], dtype)};
}

Value scale_and_shift(Call& call) {
  Builder& builder = call.builder;
  Value x = call.tensor();
  const Value factor = call.scalar("scale", x.dtype(), 1), bias = call.scalar("bias", x.dtype(), 0);
  const auto is = [](Value number, double wanted) {
    const std::optional<Array> known = evaluate_constant(number);
    return known && known->real(0) == wanted;
  };
  const bool shifts_last = call.flag("bias_after_scale", true);
  if (!shifts_last && !is(bias, 0)) x = add(builder, x, bias);
  if (!is(factor, 1)) x = multiply(builder, x, factor);
  return shifts_last && !is(bias, 0) ? add(builder, x, bias) : x;
}

Value round_to_decimals(Call& call) {
  Builder& builder = call.builder;
  const double scale = std::pow(10.0, call.real("decimals", 0));
  if (!is_float(call.tensor().dtype())) return call.tensor();
  // Paddle 3 rounds halves to even, which Paddle 2 did not.
  if (call.reading.program.is_old) return ops::round_away(builder, call.tensor());
  return ops::divide(builder, builder.map(Fn::round, {multiply(builder, call.tensor(), scale)}), scale);
}

Value softplus_with_threshold(Call& call) {
  Builder& builder = call.builder;
  const Value x = call.tensor(), scaled = multiply(builder, x, call.real("beta", 1));
  return where(builder, less(builder, call.real("threshold", 20), scaled), x,
               ops::divide(builder, ops::elementwise(builder, Fn::softplus, {scaled}), call.real("beta", 1)));
}

Value prelu_in_mode(Call& call) {
  const Value x = call.tensor(), slopes = call.tensor("alpha");
  const std::string mode = call.text("mode", "all");
  Shape shape(x.rank(), 1);
  if (mode == "channel")
    shape[ops::normalize_axis(call.has_channels_last() ? -1 : 1, x.rank())] = element_count(slopes.shape());
  if (mode == "element" && x.rank() > 0) std::copy(x.shape().begin() + 1, x.shape().end(), shape.begin() + 1);
  return ops::leaky_relu(call.builder, x, call.builder.reshape(slopes, shape));
}

void add_named_functions(OperatorTable& table) {
  const auto each = [](std::string_view names,
                       const std::function<void(const std::string&, const std::string&)>& add_row) {
    for (const std::string& word : reader::words_of(names))
      add_row(word.substr(0, word.find('=')), word.substr(word.find('=') + 1));
  };
  each(
      "abs acos=arccos asin=arcsin atan=arctan ceil cos cosh erf exp expm1 floor log log10 log1p log2 reciprocal rsqrt "
      "sign sin asinh=arcsinh acosh=arccosh atanh=arctanh trunc "
      "sinh sqrt square tan tanh relu sigmoid silu swish=silu softsign mish isnan isinf isfinite logical_not",
      [&](const std::string& name, const std::string& own) {
        table.add(name, "x", [own](Call& call) {
          return apply_operator(
              call.builder, own,
              {own == "logical_not" ? call.builder.cast(call.tensor(), DType::boolean) : call.tensor()});
        });
      });
  each(
      "add subtract multiply maximum minimum remainder floor_divide elementwise_pow=power equal not_equal "
      "atan2=arctan2 less_than=less "
      "less_equal greater_than=greater greater_equal",
      [&](const std::string& name, const std::string& own) {
        table.add(name, "x y", [own](Call& call) { return apply_operator(call.builder, own, aligned_operands(call)); });
      });
  for (const std::string join : {"and", "or", "xor"}) {
    table.add(fmt::format("logical_{0} bitwise_{0}", join), "x y", [join](Call& call) {
      Values both = aligned_operands(call);
      const bool is_logical = call.op.starts_with("logical") || both[0].dtype() == DType::boolean;
      for (Value& x : both) x = is_logical ? call.builder.cast(x, DType::boolean) : x;
      return apply_operator(call.builder, (is_logical ? "logical_" : "bitwise_") + join, both);
    });
  }
}

void add_unary(OperatorTable& table, std::string_view name, const std::function<Value(Call&, Builder&, Value)>& build) {
  table.add(name, "x", [build](Call& call) { return build(call, call.builder, call.tensor()); });
}

void add_activations(OperatorTable& table) {
  add_unary(table, "relu6", [](Call& call, Builder& b, Value x) {
    return ops::minimum(b, ops::maximum(b, x, 0), call.real("threshold", 6));
  });
  add_unary(table, "hardtanh", [](Call& call, Builder& b, Value x) {
    return ops::minimum(b, ops::maximum(b, x, call.real("t_min", 0)), call.real("t_max", 24));
  });
  add_unary(table, "hardsigmoid", [](Call& call, Builder& b, Value x) {
    return ops::hard_sigmoid(b, x, call.real("slope", 0.2), call.real("offset", 0.5));
  });
  add_unary(table, "hardswish", [](Call& call, Builder& b, Value x) {
    if (call.real("threshold", 6) != 6 || call.real("scale", 6) != 6 || call.real("offset", 3) != 3)
      call.refuse("other constants than 3 and 6");
    return ops::hard_swish(b, x);
  });
  add_unary(table, "leaky_relu", [](Call& call, Builder& b, Value x) {
    return ops::leaky_relu(b, x, call.scalar("negative_slope", x.dtype(), 0.02));
  });
  add_unary(table, "gelu", [](Call& call, Builder& b, Value x) { return ops::gelu(b, x, call.flag("approximate")); });
  add_unary(table, "elu",
            [](Call& call, Builder& b, Value x) { return ops::scaled_elu(b, x, call.real("alpha", 1), 1); });
  add_unary(table, "selu", [](Call& call, Builder& b, Value x) {
    return ops::scaled_elu(b, x, call.real("alpha", 1.6732632423543772), call.real("scale", 1.0507009873554805));
  });
  add_unary(table, "celu", [](Call& call, Builder& b, Value x) {
    const double alpha = call.real("alpha", 1);
    return where(b, less(b, x, 0), multiply(b, ops::elementwise(b, Fn::expm1, {ops::divide(b, x, alpha)}), alpha), x);
  });
  add_unary(table, "logsigmoid", [](Call&, Builder& b, Value x) {
    return b.map(Fn::negative, {b.map(Fn::softplus, {b.map(Fn::negative, {x})})});
  });
  add_unary(table, "tanh_shrink", [](Call&, Builder& b, Value x) { return subtract(b, x, b.map(Fn::tanh, {x})); });
  add_unary(table, "hardshrink", [](Call& call, Builder& b, Value x) {
    return where(b, less(b, call.real("threshold", 0.5), b.map(Fn::abs, {x})), x, 0);
  });
  add_unary(table, "softshrink", [](Call& call, Builder& b, Value x) {
    const double limit = call.real("threshold", 0.5);
    return subtract(b, x, ops::minimum(b, ops::maximum(b, x, -limit), limit));
  });
  add_unary(table, "thresholded_relu", [](Call& call, Builder& b, Value x) {
    return where(b, less(b, call.real("threshold", 1), x), x, call.real("value", 0));
  });
  add_unary(table, "stanh", [](Call& call, Builder& b, Value x) {
    return multiply(b, b.map(Fn::tanh, {multiply(b, x, call.real("scale_a", 0.67))}), call.real("scale_b", 1.7159));
  });
  add_unary(table, "logit", [](Call& call, Builder& b, Value x) {
    if (const double edge = call.real("eps", 1e-6); edge != 0) x = ops::minimum(b, ops::maximum(b, x, edge), 1 - edge);
    return b.map(Fn::log, {ops::divide(b, x, subtract(b, 1, x))});
  });
  table.add("softplus", "x", softplus_with_threshold);
  table.add("prelu", "x alpha", prelu_in_mode);
}

}  // namespace

void add_elementwise_operators(OperatorTable& table) {
  add_named_functions(table);
  add_activations(table);
  table.add("divide", "x y", [](Call& call) {
    const Values both = aligned_operands(call);
    return ops::elementwise(call.builder, is_float(both[0].dtype()) ? Fn::divide : Fn::truncate_divide,
                            {both[0], both[1]});
  });
  add_unary(table, "bitwise_not", [](Call&, Builder& b, Value x) {
    return b.map(x.dtype() == DType::boolean ? Fn::logical_not : Fn::invert, {x});
  });
  add_unary(table, "increment",
            [](Call& call, Builder& b, Value x) { return add(b, x, call.scalar("value", x.dtype(), 1)); });
  table.add("pow", "x y", [](Call& call) {
    return ops::elementwise(call.builder, Fn::power, {call.tensor(), call.scalar("y", call.tensor().dtype(), 1)});
  });
  table.add("scale", "x scale", scale_and_shift);
  table.add("round", "x", round_to_decimals);
  table.add("clip", "x min max", [](Call& call) {
    const Value x = call.tensor();
    return ops::clip(call.builder, x, call.scalar("min", x.dtype()), call.scalar("max", x.dtype()));
  });
  table.add("cast", "x", [](Call& call) {
    return call.datum("x").is_left_out() ? reader::Datum()
                                         : ops::cast_keeping_sizes(call.builder, call.tensor(), call.dtype("dtype"));
  });
  table.add("where", "condition x y", [](Call& call) {
    return where(call.builder, call.tensor("condition"), call.tensor("x"), call.tensor("y"));
  });
  table.add("masked_fill", "x mask value", [](Call& call) {
    return where(call.builder, call.tensor("mask"), call.builder.cast(call.tensor("value"), call.tensor().dtype()),
                 call.tensor());
  });
  table.add("lerp", "x y weight", [](Call& call) {
    Builder& b = call.builder;
    return add(b, call.tensor(), multiply(b, call.tensor("weight"), subtract(b, call.tensor("y"), call.tensor())));
  });
  table.add("add_n", "inputs", [](Call& call) {
    Value total;
    for (const Value x : call.tensors("inputs")) total = total ? add(call.builder, total, x) : x;
    return total;
  });
}

}  // namespace ingot::paddle
