#include "frontend/tflite/integer_operators.h"

#include <algorithm>
#include <cmath>

namespace ingot::tflite {
namespace {

// The least and the most true value. A tensor of 4 bits is held in a wider type.
std::pair<double, double> true_limits(const Tensor& tensor) {
  const double count = std::ldexp(1, tensor.bits), lowest = is_signed(tensor.dtype) ? -count / 2 : 0;
  return {lowest, lowest + count - 1};
}

}  // namespace

const Tensor& coded(const Call& call, const Tensor& tensor, const std::vector<DType>& types) {
  if (!tensor.is_quantized() || std::ranges::count(types, tensor.dtype) == 0) {
    call.refuse(fmt::format("{} {} in '{}'", tensor.is_quantized() ? "quantised" : "quantised data beside plain",
                            name_of(tensor.dtype), tensor.name));
  }
  if (tensor.quantization.scales.size() > 1) call.refuse(fmt::format("a scale for each channel of '{}'", tensor.name));
  if (!(tensor.scale() > 0) || std::isinf(tensor.scale()))
    fail("the scale of '{}' must be positive and finite, not {}", tensor.name, tensor.scale());
  const auto [lowest, highest] = true_limits(tensor);
  if (const auto zero = static_cast<double>(tensor.zero_point()); zero < lowest || zero > highest)
    fail("the zero point of '{}', {}, does not fit {}", tensor.name, tensor.zero_point(), name_of(tensor.dtype));
  return tensor;
}

DType require_codes(const Call& call, const std::vector<DType>& types, int count) {
  const DType dtype = coded(call, call.output_tensor(), types).dtype;
  for (int input = 0; input < count; ++input) {
    if (const DType own = coded(call, call.input_tensor(input), types).dtype; own != dtype)
      call.refuse(fmt::format("an input of {} and an output of {}", name_of(own), name_of(dtype)));
  }
  return dtype;
}

void require_output_units(const Call& call, double scale, std::int64_t stored_zero_point) {
  const Tensor& output = call.output_tensor();
  if (std::abs(output.scale() / scale - 1) > 0.01 || output.stored_zero_point() != stored_zero_point) {
    call.refuse(fmt::format("an output whose scale and zero point are not {} and {}", scale,
                            stored_zero_point - output.stored_offset()));
  }
}

void warn_unless_alike(Call& call, const Tensor& first, const Tensor& second) {
  const bool is_within_a_step = std::abs(scale_of(first) / second.scale() - 1) < std::ldexp(1, -first.bits);
  if (is_within_a_step && first.zero_point() == second.zero_point()) return;
  call.frame.reading.warn(
      fmt::format("'{}' and '{}' are quantised differently, which {} ignores, here as in TensorFlow Lite's kernel",
                  first.name, second.name, call.name()),
      "the result is not that of the float model; give the two tensors one scale and zero point");
}

ops::FixedRange range_of(const Tensor& tensor, float low, float high) {
  const auto stored = [&](float real) {
    const auto [lowest, highest] = true_limits(tensor);
    const double code = std::round(real / tensor.scale()) + static_cast<double>(tensor.zero_point());
    return static_cast<std::int32_t>(std::clamp(code, lowest, highest) + static_cast<double>(tensor.stored_offset()));
  };
  return {tensor.stored_dtype(), static_cast<std::int32_t>(tensor.stored_zero_point()), stored(low), stored(high)};
}

ops::FixedRange activated_range(const Call& call) {
  const auto [low, high] = clamp_range(call);
  return range_of(call.output_tensor(), low, high);
}

Formula steps_of(const Formula& stored, const Tensor& tensor) {
  const Formula wide = cast_to(stored, DType::i32);
  return tensor.stored_zero_point() == 0 ? wide : wide - static_cast<double>(tensor.stored_zero_point());
}

Formula input_steps(Call& call, int input) {
  return steps_of({call.builder, call.stored(input)}, call.input_tensor(input));
}

std::pair<Formula, Formula> paired_steps(Call& call) {
  const Shape shape = ops::broadcast_shapes({call.stored(0).shape(), call.stored(1).shape()});
  const auto aligned = [&](int input) {
    return steps_of({call.builder, ops::align_to(call.builder, call.stored(input), shape)}, call.input_tensor(input));
  };
  return {aligned(0), aligned(1)};
}

Value to_codes(const Formula& steps, const ops::FixedRange& range) {
  return cast_to(limited(range.zero_point == 0 ? steps : steps + range.zero_point, range.low, range.high), range.dtype);
}

Value to_codes(const Formula& steps, const ops::FixedScales& scales, const ops::FixedRange& range) {
  if (steps.value.dtype() == DType::i64) return to_codes(rescaled(steps, scales), range);
  return ops::requantize(*steps.builder, steps, scales, range);
}

Value to_codes(const Formula& steps, double scale, const ops::FixedRange& range) {
  if (scale == 1 && steps.value.dtype() == DType::i32) return to_codes(steps, range);
  return to_codes(steps, ops::FixedScales{ops::to_fixed_scale(scale)}, range);
}

Value kept_within(const Formula& stored, const ops::FixedRange& range) {
  Formula kept = stored;
  if (range.low > lowest_integer(range.dtype)) kept = greater_of(kept, range.low);
  if (std::cmp_less(range.high, highest_integer(range.dtype))) kept = lesser_of(kept, range.high);
  return cast_to(kept, range.dtype);
}

void add_integer_operators(OperatorTable& table) {
  for (const auto add : {add_integer_activations, add_integer_arithmetic, add_integer_conversions, add_integer_layers,
                         add_integer_recurrent, add_integer_reductions, add_integer_resize, add_integer_rows})
    add(table);
}

}  // namespace ingot::tflite
