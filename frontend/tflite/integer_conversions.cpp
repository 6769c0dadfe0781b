// From real numbers to quantised ones and back, and from one quantisation to another.
#include <cmath>

#include "compiler/ops/movement.h"
#include "compiler/ops/quantization.h"
#include "frontend/tflite/hybrid.h"
#include "frontend/tflite/integer_operators.h"
#include "frontend/tflite/integer_tables.h"

namespace ingot::tflite {
namespace {

// Whole halves of a step tell which way to round, and halves go away from zero.
Value quantize_reals(Call& call) {
  Builder& builder = call.builder;
  const Tensor& output = call.output_tensor();
  Tensor first_channel = output;
  first_channel.quantization = {{output.quantization.scales.at(0)}, {output.quantization.zero_points.at(0)}};
  const ops::FixedRange range = range_of(coded(call, first_channel, kAllCodes));
  const Quantization& coding = output.quantization;
  const Value x = ops::widen(builder, call.values(0));
  const auto spread = [&](DType dtype, const std::vector<double>& each) {
    const Value all = builder.constant(Array::from_reals(dtype, {std::ssize(each)}, each));
    return ops::spread_parameter(builder, all, x.shape(), coding.axis);
  };
  const Value half_steps = spread(x.dtype(), mapped(coding.scales, [](float each) { return each / 2.0; }));
  const Value zero_points = spread(DType::i32, mapped(coding.zero_points, [&](std::int64_t each) {
                                     return static_cast<double>(each) + static_cast<double>(output.stored_offset());
                                   }));
  const Formula halves = limited(cast_to({builder, ops::divide(builder, x, half_steps)}, DType::i32), -0x1p30, 0x1p30);
  const Formula codes(builder, ops::add(builder, ((halves + (halves >> 31) + 1) >> 1).value, zero_points));
  return cast_to(limited(codes, range.low, range.high), range.dtype);
}

Value integer_quantize(Call& call) {
  if (is_float(call.input_tensor(0).dtype)) return quantize_reals(call);
  const std::vector<DType> types = {DType::i8, DType::u8, DType::i16, DType::i32};
  const Tensor &from = coded(call, call.input_tensor(0), types), &to = coded(call, call.output_tensor(), types);
  if (from.stored_dtype() == to.stored_dtype() && from.bits <= to.bits && from.scale() == to.scale() &&
      from.stored_zero_point() == to.stored_zero_point())
    return call.stored(0);
  return to_codes(input_steps(call), double{from.scale()} / to.scale(), range_of(to));
}

Value integer_dequantize(Call& call) {
  if (!is_float(call.output_tensor().dtype)) call.refuse("an output that is not of floats");
  return call.builder.cast(real_values(call, 0), call.output_tensor().dtype);
}

// LiteRT converts uint8 in floats, and so a table holds what that gives. Both kernels copy int16, and refuse int8.
Value in_output_units(Call& call, int input) {
  const Tensor &from = call.input_tensor(input), &to = call.output_tensor();
  if (from.quantization.scales == to.quantization.scales && from.zero_point() == to.zero_point())
    return call.stored(input);
  if (to.dtype == DType::i16) {
    warn_unless_alike(call, from, to);
    return call.stored(input);
  }
  if (to.dtype == DType::i8) call.refuse("inputs whose scales or zero points differ from the output's");
  const float ratio = from.scale() * (1 / to.scale()), start = static_cast<float>(-from.zero_point()) * ratio;
  Array table(DType::u8, {256});
  for (int code = 0; code < table.size(); ++code)
    table.set_real(code, std::round(static_cast<float>(code) * ratio + start) + static_cast<float>(to.zero_point()));
  return entry_of(table, {call.builder, call.stored(input)});
}

Value integer_concatenation(Call& call) {
  require_codes(call, kAllCodes, call.input_count());
  if (fused_activation(call) != Activation::none) call.refuse("quantised data and a fused activation");
  Values parts;
  for (int input = 0; input < call.input_count(); ++input) parts.push_back(in_output_units(call, input));
  return ops::concatenate(call.builder, parts, call.options.integer(0));
}

}  // namespace

void add_integer_conversions(OperatorTable& table) {
  table.add_integer("QUANTIZE", integer_quantize);
  table.add_integer("DEQUANTIZE", integer_dequantize);
  table.add_integer("CONCATENATION", integer_concatenation);
}

}  // namespace ingot::tflite
