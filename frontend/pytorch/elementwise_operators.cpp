// Arithmetic, comparisons and logic, with PyTorch's promotion of types.
#include <cmath>

#include "compiler/ops/complex.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/lookup.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/quantization.h"
#include "compiler/ops/registry.h"
#include "frontend/pytorch/call.h"

namespace ingot::pytorch {
namespace {

using ops::add, ops::elementwise, ops::multiply, ops::subtract, ops::where;

// An operator in place keeps its own type, but computes in that of both operands.
DType working_dtype(Call& call) {
  const DType both = call.promoted({0, 1});
  return both == DType::f64 && call.dtype() != DType::f64 ? both : call.wide_dtype();
}

Value scaled_operand(Call& call, Key key, DType dtype) {
  const Value x = call.operand(key, dtype);
  return call.has("alpha") ? multiply(call.builder, x, call.factor("alpha", dtype)) : x;
}

Value sum_or_difference(Call& call, Fn function, int first) {
  const DType dtype = working_dtype(call);
  const Value a = call.operand(first, dtype);
  return elementwise(call.builder, function, {a, scaled_operand(call, 1 - first, dtype)});
}

Value binary(Call& call, Fn function) {
  const DType dtype = working_dtype(call);
  const Value a = call.operand(0, dtype);
  return elementwise(call.builder, function, {a, call.operand(1, dtype)});
}

Value product(Call& call) {
  if (!call.result_meta().is_complex) return binary(call, Fn::multiply);
  const Value a = call.complex(0);
  return apply_operator(call.builder, "complex_multiply", {a, call.complex(1)})[0];
}

Value quotient(Call& call) {
  const std::string rounding = call.text("rounding_mode", "");
  if (rounding == "floor") return binary(call, Fn::floor_divide);
  if (rounding.empty()) return binary(call, Fn::divide);
  return is_float(call.dtype()) ? call.builder.map(Fn::trunc, {binary(call, Fn::divide)})
                                : binary(call, Fn::truncate_divide);
}

Value comparison(Call& call, Fn function) {
  const DType dtype = call.promoted({0, 1}), wide = dtype == DType::boolean ? DType::u8 : dtype;
  const Value a = call.builder.cast(call.operand(0, dtype), wide);
  return elementwise(call.builder, function, {a, call.builder.cast(call.operand(1, dtype), wide)});
}

Value logical(Call& call, Fn function) {
  Values flags = {call.operand(0, DType::boolean)};
  if (function != Fn::logical_not) flags.push_back(call.operand(1, DType::boolean));
  return elementwise(call.builder, function, {flags.begin(), flags.end()});
}

Value unary(Call& call, Fn function) {
  const bool keeps_integers =
      function == Fn::floor || function == Fn::ceil || function == Fn::trunc || function == Fn::round;
  if (keeps_integers && !is_float(call.dtype())) return call.self();
  return call.builder.map(function, {call.wide(0)});
}

Value rounded(Call& call) {
  if (!call.has("decimals") || !is_float(call.dtype())) return unary(call, Fn::round);
  Builder& builder = call.builder;
  const std::int64_t decimals = call.integer("decimals");
  const double power = std::pow(10.0, static_cast<double>(std::abs(decimals)));
  const Value scaled = elementwise(builder, decimals < 0 ? Fn::divide : Fn::multiply, {call.wide(0), power});
  return elementwise(builder, decimals < 0 ? Fn::multiply : Fn::divide, {builder.map(Fn::round, {scaled}), power});
}

Value classified(Call& call, std::string_view name) {
  const Value x = call.self();
  return apply_operator(call.builder, name, {is_float(x.dtype()) ? x : call.builder.cast(x, DType::f32)})[0];
}

double largest_finite(DType dtype) {
  if (dtype == DType::f16) return 65504;
  return dtype == DType::bf16 ? 0x1.fep127 : dtype == DType::f32 ? 0x1.fffffep127 : 0x1.fffffffffffffp1023;
}

Value nan_to_num(Call& call) {
  Builder& builder = call.builder;
  const double largest = largest_finite(call.dtype());
  const double for_nan = call.real("nan", 0), above = call.real("posinf", largest),
               below = call.real("neginf", -largest);
  const Value x = call.self();
  if (!is_float(x.dtype())) return x;
  const Value infinite = where(builder, ops::less(builder, 0, x), builder.scalar(x.dtype(), above), below);
  return where(builder, builder.map(Fn::isnan, {x}), for_nan, where(builder, builder.map(Fn::isinf, {x}), infinite, x));
}

// From the nearer end, so that the weights 0 and 1 give the ends exactly.
Value lerp(Call& call) {
  Builder& builder = call.builder;
  const Value start = call.wide(0), end = call.wide("end"), weight = call.wide("weight");
  const Value span = subtract(builder, end, start), forward = add(builder, start, multiply(builder, weight, span));
  const Value backward = subtract(builder, end, multiply(builder, span, subtract(builder, 1, weight)));
  return where(builder, ops::less(builder, builder.map(Fn::abs, {weight}), 0.5), forward, backward);
}

Value add_combined(Call& call, Fn function) {
  Builder& builder = call.builder;
  const Value first = call.wide("tensor1"), scaled = multiply(builder, first, call.operand("value", first.dtype(), 1));
  const Value term = elementwise(builder, function, {scaled, call.wide("tensor2")});
  return add(builder, call.wide(0), term);
}

// As maximum and minimum, but NaN loses to any number.
Value extreme_number(Call& call, Fn function) {
  Builder& builder = call.builder;
  const Value a = call.wide(0), b = call.wide(1), joined = elementwise(builder, function, {a, b});
  if (!is_float(a.dtype())) return joined;
  const Value unless_a = where(builder, builder.map(Fn::isnan, {b}), a, joined);
  return where(builder, builder.map(Fn::isnan, {a}), b, unless_a);
}

Value sign_bit(Call& call, Key key) {
  return ops::less(call.builder, ops::bitcast(call.builder, call.operand(key, DType::f64), DType::i64), 0);
}

Value chosen(Call& call, Key condition, Key if_true, Key if_false) {
  const Value flags = call.factor(condition, DType::boolean), first = call.operand(if_true, call.dtype());
  return where(call.builder, flags, first, call.operand(if_false, call.dtype()));
}

void add_arithmetic(OperatorTable& table) {
  const auto by_parts = [&](std::string_view names, const std::function<Results(Call&)>& build) {
    table.add(names, build, Sharing::never, Complex::by_parts);
  };
  by_parts("add", [](Call& call) { return sum_or_difference(call, Fn::add, 0); });
  by_parts("sub subtract", [](Call& call) { return sum_or_difference(call, Fn::subtract, 0); });
  by_parts("rsub", [](Call& call) { return sum_or_difference(call, Fn::subtract, 1); });
  by_parts("neg negative", [](Call& call) { return unary(call, Fn::negative); });
  table.add("mul multiply", product, Sharing::never, Complex::whole);
  table.add("div divide true_divide", quotient);
  table.add(
      "abs absolute",
      [](Call& call) {
        return call.meta(0).is_complex ? ops::modulus(call.builder, call.self()) : unary(call, Fn::abs);
      },
      Sharing::never, Complex::whole);
  using enum Fn;
  for (const auto& [names, function] : {std::pair("floor_divide", floor_divide),
                                        {"remainder", remainder},
                                        {"fmod", fmod},
                                        {"pow", power},
                                        {"maximum", maximum},
                                        {"minimum", minimum},
                                        {"atan2 arctan2", arctan2},
                                        {"bitwise_left_shift __lshift__", left_shift},
                                        {"bitwise_right_shift __rshift__", right_shift}})
    table.add(names, [function = function](Call& call) { return binary(call, function); });
  for (const auto& [names, function] : {std::pair("floor", floor),
                                        {"ceil", ceil},
                                        {"trunc fix", trunc},
                                        {"sqrt", sqrt},
                                        {"exp", exp},
                                        {"expm1", expm1},
                                        {"log", log},
                                        {"log1p", log1p},
                                        {"sin", sin},
                                        {"cos", cos},
                                        {"tan", tan},
                                        {"asin arcsin", arcsin},
                                        {"acos arccos", arccos},
                                        {"atan arctan", arctan},
                                        {"sinh", sinh},
                                        {"cosh", cosh},
                                        {"tanh", tanh},
                                        {"asinh arcsinh", arcsinh},
                                        {"acosh arccosh", arccosh},
                                        {"atanh arctanh", arctanh},
                                        {"erf special_erf", erf},
                                        {"sigmoid special_expit", sigmoid},
                                        {"relu", relu}})
    table.add(names, [function = function](Call& call) { return unary(call, function); });
}

void add_logic(OperatorTable& table) {
  using enum Fn;
  for (const auto& [names, function] : {std::pair("eq", equal),
                                        {"ne not_equal", not_equal},
                                        {"lt less", less},
                                        {"le less_equal", less_equal},
                                        {"gt greater", greater},
                                        {"ge greater_equal", greater_equal}})
    table.add(names, [function = function](Call& call) { return comparison(call, function); });
  for (const Fn function : {logical_and, logical_or, logical_xor, logical_not})
    table.add(name_of(function), [=](Call& call) { return logical(call, function); });
  for (const auto& [names, on_bits, on_flags] : {std::tuple("bitwise_and __and__", bitwise_and, logical_and),
                                                 {"bitwise_or __or__", bitwise_or, logical_or},
                                                 {"bitwise_xor __xor__", bitwise_xor, logical_xor},
                                                 {"bitwise_not", invert, logical_not}}) {
    table.add(names, [on_bits = on_bits, on_flags = on_flags](Call& call) {
      if (call.dtype() == DType::boolean) return logical(call, on_flags);
      return on_bits == invert ? unary(call, on_bits) : binary(call, on_bits);
    });
  }
  table.add("isnan isinf isfinite", [](Call& call) { return classified(call, call.name()); });
  table.add(
      "where",
      [](Call& call) -> Results {
        if (call.has("self")) return chosen(call, 0, "self", "other");
        return ops::nonzero(call.builder, ops::with_rank(call.builder, call.self(), 1), call.node_name());
      },
      Sharing::never, Complex::by_parts);
  table.add("masked_fill", [](Call& call) { return chosen(call, "mask", "value", 0); });
}

}  // namespace

void add_elementwise_operators(OperatorTable& table) {
  add_arithmetic(table);
  add_logic(table);
  table.add("square reciprocal rsqrt log2 log10 exp2",
            [](Call& call) { return apply_operator(call.builder, call.name(), {call.wide(0)}); });
  table.add("hypot", [](Call& call) { return apply_operator(call.builder, "hypot", {call.wide(0), call.wide(1)}); });
  table.add("round", rounded);
  table.add("sign sgn", [](Call& call) {
    const Value x = call.wide(0), sign = call.builder.map(Fn::sign, {x});
    return is_float(x.dtype()) ? where(call.builder, call.builder.map(Fn::isnan, {x}), 0, sign) : sign;
  });
  table.add("frac", [](Call& call) {
    const Value x = call.wide(0);
    return subtract(call.builder, x, call.builder.map(Fn::trunc, {x}));
  });
  table.add("clamp clip clamp_min clamp_max", [](Call& call) {
    const Value x = call.wide(0), low = call.optional_operand("min", x.dtype());
    return ops::clip(call.builder, x, low, call.optional_operand("max", x.dtype()));
  });
  table.add("nan_to_num", nan_to_num);
  table.add("fmax", [](Call& call) { return extreme_number(call, Fn::maximum); });
  table.add("fmin", [](Call& call) { return extreme_number(call, Fn::minimum); });
  table.add("signbit", [](Call& call) { return sign_bit(call, 0); });
  table.add("copysign", [](Call& call) {
    const Value size = call.builder.map(Fn::abs, {call.wide(0)});
    return where(call.builder, sign_bit(call, 1), call.builder.map(Fn::negative, {size}), size);
  });
  table.add("prims.fma", [](Call& call) {
    const Value product = ops::multiply(call.builder, call.wide(0), call.wide(1));
    return ops::add(call.builder, product, call.wide(2));
  });
  table.add("lerp", lerp);
  table.add("addcmul", [](Call& call) { return add_combined(call, Fn::multiply); });
  table.add("addcdiv", [](Call& call) { return add_combined(call, Fn::divide); });
}

}  // namespace ingot::pytorch
