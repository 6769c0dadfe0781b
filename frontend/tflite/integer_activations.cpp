// Functions of one quantised element. Those of a byte are tables, unless they are simpler than a look-up.
#include <algorithm>
#include <cmath>
#include <numbers>

#include "frontend/tflite/integer_operators.h"
#include "frontend/tflite/integer_tables.h"

namespace ingot::tflite {
namespace {

// `function` takes the input's steps and gives the output's, which may be out of range.
Value from_steps(Call& call, const IntegerFunction& function) {
  const auto of_codes = [&](const Formula& codes) -> Formula {
    return {*codes.builder, to_codes(function(steps_of(codes, call.input_tensor(0))), range_of(call.output_tensor()))};
  };
  const Formula x(call.builder, call.stored(0));
  return x.value.dtype() == DType::u8 ? entry_of(tabulated(of_codes), x) : of_codes(x);
}

Value from_reals(Call& call, const std::vector<DType>& types, const RealFunction& function) {
  const Tensor &input = call.input_tensor(0), &output = call.output_tensor();
  if (require_codes(call, types) == DType::i16 && output.zero_point() != 0)
    call.refuse("int16 data whose zero point is not 0");
  return through_table({call.builder, call.stored(0)}, input, output, function);
}

double ratio_of_scales(const Call& call) { return scale_of(call.input_tensor(0)) / call.output_tensor().scale(); }

Value integer_clamp(Call& call, float low, float high) {
  require_codes(call, kAllCodes);
  const ops::FixedRange range = range_of(call.output_tensor(), low, high);
  if (ratio_of_scales(call) == 1 && call.input_tensor(0).stored_zero_point() == range.zero_point)
    return kept_within({call.builder, call.stored(0)}, range);
  return to_codes(input_steps(call), ratio_of_scales(call), range);
}

// TensorFlow Lite Micro clamps the input's codes, and does not look at the output's scale.
Value integer_relu6(Call& call) {
  if (require_codes(call, kAllCodes) == DType::u8) return integer_clamp(call, 0, 6);
  warn_unless_alike(call, call.input_tensor(0), call.output_tensor());
  return kept_within({call.builder, call.stored(0)}, range_of(call.input_tensor(0), 0, 6));
}

Value integer_leaky_relu(Call& call) {
  require_codes(call, kAllCodes);
  const double slope = scale_of(call.input_tensor(0)) * call.options.real(0) / call.output_tensor().scale();
  return from_steps(call, [&](const Formula& x) {
    return choose(x < 0, rescaled(x, {ops::to_fixed_scale(slope)}),
                  rescaled(x, {ops::to_fixed_scale(ratio_of_scales(call))}));
  });
}

Value integer_abs(Call& call) {
  require_codes(call, kSignedCodes);
  return to_codes(magnitude_of(input_steps(call)), ratio_of_scales(call), range_of(call.output_tensor()));
}

// All its numbers have 16 bits, 15 of them after the point.
Value integer_hard_swish(Call& call) {
  require_codes(call, kByteCodes);
  const double fine = scale_of(call.input_tensor(0)) / 128;
  const ops::FixedScale to_output = ops::to_fixed_scale(fine / call.output_tensor().scale());
  const ops::FixedScale to_gate = ops::to_fixed_scale(fine / (3.0 / 32768));
  if (to_output.shift > 0) call.refuse("an output whose scale is under 1/128 of the input's");
  const auto times = [](const Formula& x, ops::FixedScale scale) {
    return (x * std::min(std::round(std::ldexp(scale.multiplier, -16)), 32767.0) + 0x1p14) >> 15;
  };
  const auto shifted_up = [](const Formula& x, int count) { return limited(x << std::min(count, 16), -32768, 32767); };
  return from_steps(call, [&](const Formula& steps) {
    const Formula x = steps << 7;
    const Formula gate = to_gate.shift > 0 ? shifted_up(times(shifted_up(x, to_gate.shift - 1), to_gate), 1)
                                           : shift_rounding(times(x, to_gate), -to_gate.shift);
    const Formula product = ((gate + 32768) >> 1) * times(x, to_output);
    return shift_rounding(map_of(Fn::truncate_divide, {product, 32768}), -to_output.shift);
  });
}

Value squashed_bytes(Call& call, bool is_tanh) {
  require_output_units(call, is_tanh ? 0x1p-7 : 0x1p-8, is_tanh ? 128 : 0);
  ops::FixedScale scale = ops::to_fixed_scale(std::min(call.input_tensor(0).scale(), 8.0F));
  scale.shift += 27;
  const double radius = std::floor(std::ldexp(15, 27 - scale.shift));
  return from_steps(call, [&](const Formula& x) {
    const Formula q4 = rescaled(x, {scale});
    const Formula inside = is_tanh ? shift_rounding(fixed_tanh(q4), 24) : shift_rounding(fixed_logistic(q4), 23);
    return choose(x > -radius, choose(x < radius, inside, 255), -255);
  });
}

// The input is brought to the tables' unit by a multiplier of 15 bits, unless its scale is one that needs only a 3.
Value squashed_words(Call& call, bool is_tanh) {
  require_output_units(call, 0x1p-15, 0);
  const Tensor& input = call.input_tensor(0);
  if (input.zero_point() != 0) call.refuse("int16 data whose zero point is not 0");
  const float power = std::log(input.scale()) * (1 / std::numbers::ln2_v<float>), nearest = std::round(power);
  const bool is_exact = std::abs(power - nearest) < 1e-3F && (nearest == -12 || (is_tanh && nearest == -11));
  double multiplier = 3 * 4096 * (is_exact ? std::exp2(double{nearest}) : double{input.scale()});
  if (multiplier >= 32768) call.refuse(fmt::format("an int16 input whose scale is {}", input.scale()));
  int shift = 0;
  for (; !is_exact && multiplier <= 32767.0 / 2 && shift <= 30; ++shift) multiplier *= 2;
  const Formula product = input_steps(call) * std::trunc(multiplier);
  const Formula x = shift == 0 ? product : (product + std::ldexp(1, shift - 1)) >> shift;
  return cast_to(is_tanh ? interpolated_tanh(x) : interpolated_logistic(x), DType::i16);
}

Value integer_squash(Call& call) {
  const bool is_tanh = call.name() == "TANH";
  const DType dtype = require_codes(call, kAllCodes);
  if (dtype == DType::i8) return squashed_bytes(call, is_tanh);
  if (dtype == DType::i16) return squashed_words(call, is_tanh);
  return from_reals(call, kAllCodes, [&](float x) { return is_tanh ? std::tanh(x) : 1 / (1 + std::exp(-x)); });
}

// Zero gives the highest code. So does a negative input, which the kernels refuse as they run.
Value integer_inverse_root(Call& call) {
  require_codes(call, kSignedCodes);
  constexpr int kExtraBits = 20;
  ops::FixedScale scale =
      ops::to_fixed_scale(1.0 / (std::sqrt(scale_of(call.input_tensor(0))) * call.output_tensor().scale()));
  scale =
      scale.shift - kExtraBits < -31 ? ops::FixedScale() : ops::FixedScale{scale.multiplier, scale.shift - kExtraBits};
  return from_steps(call, [&](const Formula& x) {
    const VaryingScale inverse = inverse_root(x);
    const Formula whole = ((inverse.multiplier >> (30 - kExtraBits - inverse.shift)) + 1) >> 1;
    return choose(x < 1, 0x1p16, rescaled(whole, {scale}));
  });
}

// LiteRT takes the root of a float and rounds it down. For int8 that is a table, but for int16 the floats remain.
Value integer_root(Call& call) {
  require_codes(call, kSignedCodes);
  return from_steps(call, [&](const Formula& x) {
    const Formula root = map_of(Fn::sqrt, {cast_to(greater_of(x, 0), DType::f32) * call.input_tensor(0).scale()});
    return lesser_of(cast_to(root / call.output_tensor().scale(), DType::i32), 0x1p16);
  });
}

// LiteRT negates the codes, and the lowest wraps. That is the negative only if the quantisation is mirrored too.
Value integer_negative(Call& call) {
  require_codes(call, kSignedCodes);
  if (ratio_of_scales(call) != 1 || call.input_tensor(0).zero_point() != -call.output_tensor().zero_point())
    call.refuse("an output whose quantisation does not mirror the input's");
  return call.builder.map(Fn::negative, {call.stored(0)});
}

Value integer_gelu(Call& call) {
  constexpr auto kSlope = static_cast<float>(std::numbers::sqrt2 * std::numbers::inv_sqrtpi);
  return from_reals(call, kAllCodes, [is_approximate = call.options.flag(0)](float x) {
    return 0.5F * x *
           (is_approximate ? 1 + std::tanh(kSlope * (x + 0.044715F * x * x * x))
                           : std::erfc(x * static_cast<float>(-std::numbers::sqrt2 / 2)));
  });
}

// What has no logarithm gives the lowest code.
Value integer_log(Call& call) {
  require_codes(call, kSignedCodes);
  const ops::FixedRange range = range_of(call.output_tensor());
  const float lowest = static_cast<float>(range.low - range.zero_point) * call.output_tensor().scale();
  return from_reals(call, kSignedCodes, [&](float x) { return x > 0 ? std::log(x) : lowest; });
}

}  // namespace

void add_integer_activations(OperatorTable& table) {
  table.add_integer("RELU", [](Call& call) { return integer_clamp(call, 0, std::numeric_limits<float>::infinity()); });
  table.add_integer("RELU_N1_TO_1", [](Call& call) { return integer_clamp(call, -1, 1); });
  table.add_integer("RELU_0_TO_1", [](Call& call) { return integer_clamp(call, 0, 1); });
  table.add_integer("RELU6", integer_relu6);
  table.add_integer("LEAKY_RELU", integer_leaky_relu);
  table.add_integer("ABS", integer_abs);
  table.add_integer("HARD_SWISH", integer_hard_swish);
  table.add_integer("LOGISTIC TANH", integer_squash);
  table.add_integer("RSQRT", integer_inverse_root);
  table.add_integer("SQRT", integer_root);
  table.add_integer("NEG", integer_negative);
  table.add_integer("GELU", integer_gelu);
  table.add_integer("LOG", integer_log);
  table.add_integer("EXP",
                    [](Call& call) { return from_reals(call, kSignedCodes, [](float x) { return std::exp(x); }); });
  table.add_integer("ELU", [](Call& call) {
    return from_reals(call, {DType::i8}, [](float x) { return x < 0 ? std::exp(x) - 1 : x; });
  });
}

}  // namespace ingot::tflite
