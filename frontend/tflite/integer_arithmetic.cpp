// Arithmetic and comparisons between quantised tensors, element by element.
#include <algorithm>
#include <cmath>

#include "compiler/ops/reduction.h"
#include "frontend/tflite/integer_operators.h"

namespace ingot::tflite {
namespace {

// Two operands in one unit, which is finer than either's by `extra_bits`.
struct CommonUnit {
  Formula a, b;
  double unit;
};

CommonUnit in_common_unit(Call& call, int extra_bits) {
  const double twice = 2.0 * std::max(call.input_tensor(0).scale(), call.input_tensor(1).scale());
  const auto converted = [&](const Formula& steps, int input) {
    const double ratio = call.input_tensor(input).scale() / twice;
    if (ratio == 0.5 && extra_bits > 0) return steps << (extra_bits - 1);
    return rescaled(steps << extra_bits, {ops::to_fixed_scale(ratio)});
  };
  const auto [a, b] = paired_steps(call);
  return {converted(a, 0), converted(b, 1), std::ldexp(twice, -extra_bits)};
}

Value integer_sum_or_difference(Call& call) {
  const auto [a, b, unit] = in_common_unit(call, require_codes(call, kAllCodes, 2) == DType::i16 ? 15 : 20);
  return to_codes(call.name() == "ADD" ? a + b : a - b, unit / call.output_tensor().scale(), activated_range(call));
}

Value integer_squared_difference(Call& call) {
  const auto [a, b, unit] = in_common_unit(call, require_codes(call, kSignedCodes, 2) == DType::i16 ? 0 : 7);
  const Formula difference = a - b;
  return to_codes(difference * difference, unit * unit / call.output_tensor().scale(), activated_range(call));
}

Value integer_product(Call& call) {
  require_codes(call, kAllCodes, 2);
  const double unit = scale_of(call.input_tensor(0)) * call.input_tensor(1).scale();
  const auto [a, b] = paired_steps(call);
  return to_codes(a * b, unit / call.output_tensor().scale(), activated_range(call));
}

// Multiplies by the divisor's reciprocal, with both shifted as far up as they go. Division by zero saturates.
// For a quotient under half a step, the kernels may shift by more than 31 places, which is undefined. Here that gives
// 0.
Value integer_quotient(Call& call) {
  require_codes(call, kAllCodes, 2);
  const ops::FixedScale scale = ops::to_fixed_scale(call.input_tensor(0).scale() /
                                                    (scale_of(call.input_tensor(1)) * call.output_tensor().scale()));
  const auto [a, b] = paired_steps(call);
  const Formula dividend = choose(b < 0, -a, a), size = choose(dividend < 0, -1 - dividend, dividend);
  const Formula room = choose(equals(size, 0), 31, normalized(greater_of(size, 1)).places);
  const Normalized divisor = normalized(greater_of(magnitude_of(b), 1));
  const Formula quotient = fixed_product(dividend << room, fixed_reciprocal(divisor.value));
  const Formula shift = divisor.places - room + (scale.shift - 30);
  // With a shift that is not negative, the result is far beyond any range.
  const Formula steps = rescaled_by(quotient, {scale.multiplier, lesser_of(shift, 0)});
  return to_codes(choose(equals(b, 0), limited(a, -1, 1) << 17, steps), activated_range(call));
}

// TensorFlow Lite Micro starts these two totals from the code 0, not from the real number 0.
Value total_from_code_zero(Call& call, const Formula& steps) {
  constexpr int kExtraBits = 19;
  const Tensor& input = call.input_tensor(0);
  if (input.zero_point() != 0) {
    call.frame.reading.warn(fmt::format("{} adds {} to every total, as TensorFlow Lite Micro's kernel does",
                                        call.name(), static_cast<float>(-input.zero_point()) * input.scale()),
                            fmt::format("give '{}' a zero point of 0", input.name));
  }
  return to_codes((steps - static_cast<double>(input.zero_point())) << kExtraBits,
                  std::ldexp(double{input.scale()}, -kExtraBits) / call.output_tensor().scale(), activated_range(call));
}

Value integer_sum_of_all(Call& call) {
  require_codes(call, {DType::i8}, call.input_count());
  Value total = input_steps(call);
  for (int input = 1; input < call.input_count(); ++input) {
    if (call.input_tensor(input).quantization != call.input_tensor(0).quantization)
      call.refuse("inputs of different scales or zero points");
    total = ops::add(call.builder, total, input_steps(call, input).value);
  }
  return total_from_code_zero(call, {call.builder, total});
}

Value integer_running_sum(Call& call) {
  require_codes(call, {DType::i8});
  const Value totals = ops::cumulative(call.builder, Fn::add, input_steps(call), call.integer(1), call.options.flag(0),
                                       call.options.flag(1));
  return total_from_code_zero(call, {call.builder, totals});
}

// The operands are compared in units of 1/256, however fine their own. But int16 is put in order by its codes.
Value integer_comparison(Call& call, Fn function) {
  const DType dtype = coded(call, call.input_tensor(1), {coded(call, call.input_tensor(0), kAllCodes).dtype}).dtype;
  if (dtype == DType::i16 && function != Fn::equal && function != Fn::not_equal) {
    warn_unless_alike(call, call.input_tensor(0), call.input_tensor(1));
    return ops::elementwise(call.builder, function, {call.stored(0), call.stored(1)});
  }
  const auto real = [&](const Formula& steps, int input) {
    return rescaled(steps << 8, {ops::to_fixed_scale(call.input_tensor(input).scale())});
  };
  const auto [a, b] = paired_steps(call);
  return map_of(function, {real(a, 0), real(b, 1)});
}

Value integer_prelu(Call& call) {
  const DType dtype = require_codes(call, kAllCodes);
  const float slope = coded(call, call.input_tensor(1), {dtype == DType::i16 ? DType::i8 : dtype}).scale();
  const double from = call.input_tensor(0).scale(), to = call.output_tensor().scale();
  const auto [x, alpha] = paired_steps(call);
  const Formula above = rescaled(x, {ops::to_fixed_scale(from / to)});
  const Formula below = rescaled(x * alpha, {ops::to_fixed_scale(from * slope / to)});
  return to_codes(choose(x < 0, below, above), activated_range(call));
}

// The kernels compare and copy codes, whatever they stand for.
Value integer_extreme(Call& call, Fn function) {
  require_codes(call, kAllCodes, 2);
  for (const int input : {0, 1}) warn_unless_alike(call, call.input_tensor(input), call.output_tensor());
  return ops::elementwise(call.builder, function, {call.stored(0), call.stored(1)});
}

}  // namespace

void add_integer_arithmetic(OperatorTable& table) {
  table.add_integer("ADD SUB", integer_sum_or_difference);
  table.add_integer("SQUARED_DIFFERENCE", integer_squared_difference);
  table.add_integer("MUL", integer_product);
  table.add_integer("DIV", integer_quotient);
  table.add_integer("ADD_N", integer_sum_of_all);
  table.add_integer("CUMSUM", integer_running_sum);
  table.add_integer("PRELU", integer_prelu);
  table.add_integer("MAXIMUM", [](Call& call) { return integer_extreme(call, Fn::maximum); });
  table.add_integer("MINIMUM", [](Call& call) { return integer_extreme(call, Fn::minimum); });
  const std::map<std::string_view, Fn> comparisons = {{"EQUAL", Fn::equal},     {"NOT_EQUAL", Fn::not_equal},
                                                      {"LESS", Fn::less},       {"LESS_EQUAL", Fn::less_equal},
                                                      {"GREATER", Fn::greater}, {"GREATER_EQUAL", Fn::greater_equal}};
  for (const auto& each : comparisons)
    table.add_integer(each.first, [function = each.second](Call& call) { return integer_comparison(call, function); });
}

}  // namespace ingot::tflite
