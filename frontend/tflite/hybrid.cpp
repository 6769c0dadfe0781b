#include "frontend/tflite/hybrid.h"

#include <algorithm>
#include <cmath>

#include "compiler/ops/block_weights.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/integer_products.h"
#include "compiler/ops/linear.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/quantization.h"

namespace ingot::tflite {
namespace {

// It stands for (bytes - zero_point) * scale. The last two keep the axes of the range, with size 1.
struct RoundedData {
  Value bytes, zero_point, scale;
};

RoundedData round_data(Builder& builder, Value x, const Ints& axes, bool asymmetric) {
  const auto to_bytes = [&](Value steps, double lowest) {
    const Value limited = ops::minimum(builder, ops::maximum(builder, steps, lowest), 127);
    return builder.cast(ops::add(builder, limited, 128), DType::u8);
  };
  const auto unless_zero = [&](Value range, double instead) {
    return ops::where(builder, ops::equal(builder, range, 0.0), instead, range);
  };
  const auto steps_at = [&](Value rate) { return ops::round_away(builder, ops::multiply(builder, x, rate)); };
  if (!asymmetric) {
    const Value range = unless_zero(builder.reduce(Fn::maximum, builder.map(Fn::abs, {x}), axes), 127);
    return {to_bytes(steps_at(ops::divide(builder, 127, range)), -127), builder.scalar(DType::u8, 128),
            ops::divide(builder, range, 127)};
  }
  const Value low = ops::minimum(builder, builder.reduce(Fn::minimum, x, axes), 0.0);
  const Value high = ops::maximum(builder, builder.reduce(Fn::maximum, x, axes), 0.0);
  // The rows of a quantised embedding often fall on ties, so each step has the precision that it has in LiteRT. The
  // zero point is measured from the nearer end of the range.
  const Value range = builder.cast(unless_zero(ops::subtract(builder, high, low), 255), DType::f64);
  const Value wide_scale = ops::divide(builder, range, 255), scale = builder.cast(wide_scale, DType::f32);
  const Value below = ops::divide(builder, builder.cast(low, DType::f64), wide_scale);
  const Value above = ops::divide(builder, builder.cast(high, DType::f64), wide_scale);
  const Value from_low = ops::subtract(builder, -128, below), from_high = ops::subtract(builder, 127, above);
  const Value is_low_nearer = ops::less(builder, ops::subtract(builder, 128, below), ops::add(builder, above, 127));
  const Value zero =
      builder.cast(ops::round_away(builder, ops::where(builder, is_low_nearer, from_low, from_high)), DType::f32);
  const Value steps = ops::add(builder, steps_at(ops::divide(builder, 1, scale)), zero);
  return {to_bytes(steps, -128), to_bytes(zero, -128), scale};
}

Value scale_sums(Builder& builder, Value sums, const RoundedData& data, const Weights& weights) {
  return ops::multiply(builder, ops::multiply(builder, builder.cast(sums, DType::f32), data.scale), weights.scales);
}

Value scales_of(Builder& builder, const Quantization& quantization) {
  const std::vector<double> scales(quantization.scales.begin(), quantization.scales.end());
  return builder.constant(Array::from_reals(DType::f32, {std::ssize(scales)}, scales));
}

bool is_symmetric(const Quantization& quantization) {
  return std::ranges::count(quantization.zero_points, 0) == std::ssize(quantization.zero_points);
}

Value real_blocks(Call& call, Value x, const Tensor& tensor) {
  Builder& builder = call.builder;
  const auto& [scales, zero_points, size] = *tensor.blocks;
  if (x.rank() != 2 || size < 1) call.refuse(fmt::format("blocks of {} in {}", size, to_string(x.type())));
  const Shape shape = {x.shape()[0], ceil_divide(x.shape()[1], size)};
  const auto each = [&](std::int64_t index) { return builder.reshape(call.frame.values(index), shape); };
  // In their own narrow type, the weights stay packed.
  if (const Array* array = x.constant(); array != nullptr && tensor.bits < 8) {
    const bool is_wider = tensor.bits == 4;
    Array narrow(is_signed(x.dtype()) ? (is_wider ? DType::i4 : DType::i2) : DType::u4, array->shape());
    std::transform(array->data(), array->data() + array->size(), narrow.mutable_data(),
                   [&](std::byte code) { return code & static_cast<std::byte>((1 << tensor.bits) - 1); });
    x = builder.constant(narrow);
  }
  return ops::dequantize_along(builder, x, each(scales), zero_points >= 0 ? each(zero_points) : Value(), 1, size);
}

}  // namespace

Value real_values(Call& call, int input) {
  Builder& builder = call.builder;
  const Tensor& tensor = call.input_tensor(input);
  if (tensor.blocks) return real_blocks(call, call.values(input), tensor);
  if (!is_integer(tensor.dtype)) return builder.cast(call.values(input), DType::f32);
  if (!tensor.is_quantized()) fail("'{}' holds integers, but has no scale", tensor.name);
  const Quantization& quantization = tensor.quantization;
  const Value x = tensor.is_constant() ? call.values(input) : call.stored(input);
  const std::int64_t offset = tensor.is_constant() ? 0 : tensor.stored_offset();
  const Ints zeros = mapped(quantization.zero_points, [&](std::int64_t zero) { return zero + offset; });
  const auto spread = [&](Value each) { return ops::spread_parameter(builder, each, x.shape(), quantization.axis); };
  const Value zero_point = offset == 0 && is_symmetric(quantization)
                               ? Value()
                               : spread(builder.constant(Array::from_integers(DType::f32, {std::ssize(zeros)}, zeros)));
  return ops::dequantize(builder, x, spread(scales_of(builder, quantization)), zero_point);
}

Weights weights_of(Call& call, int input, Value values, int axis) {
  Builder& builder = call.builder;
  const Tensor& tensor = call.input_tensor(input);
  if (!tensor.is_quantized()) return {values};
  const Quantization& quantization = tensor.quantization;
  // The first hybrid models call their signed weights uint8.
  if (values.dtype() == DType::u8 && tensor.bits == 8) values = ops::bitcast(builder, values, DType::i8);
  if (values.dtype() != DType::i8) call.refuse(fmt::format("real data and weights of {}", name_of(tensor.dtype)));
  if (tensor.dtype == DType::i8 && !is_symmetric(quantization)) call.refuse("real data and weights with a zero point");
  if (quantization.scales.size() > 1 && quantization.axis != axis)
    call.refuse(fmt::format("scales along axis {} of its weights", quantization.axis));
  if (values.rank() == 0) fail("the weights cannot be a scalar");
  return {values, ops::broadcast_to(builder, scales_of(builder, quantization), {values.shape().back()})};
}

Value multiply_by(Builder& builder, Value x, const Weights& weights, bool asymmetric) {
  if (!weights.scales) {
    return ops::matmul(builder, x,
                       is_float(weights.values.dtype()) ? builder.cast(weights.values, x.dtype()) : weights.values);
  }
  if (x.dtype() != DType::f32 || x.rank() == 0) fail("quantised weights cannot multiply {}", to_string(x.type()));
  const RoundedData data = round_data(builder, x, {x.rank() - 1}, asymmetric);
  return scale_sums(builder, ops::integer_matmul(builder, {data.bytes, data.zero_point}, {weights.values}), data,
                    weights);
}

Value with_rounded_rows(Builder& builder, Value x) {
  const RoundedData data = round_data(builder, x, {ops::normalize_axis(-1, x.rank())}, true);
  return ops::dequantize(builder, data.bytes, data.scale, data.zero_point);
}

Value convolve_with(Builder& builder, op::Conv conv, Value x, const Weights& weights, bool asymmetric) {
  if (!is_float(x.dtype())) fail("the input is {}, and has no scale", to_string(x.type()));
  if (!weights.scales) return builder.add(conv, {x, builder.cast(weights.values, x.dtype())});
  Ints axes = identity_permutation(x.rank());
  axes.erase(axes.begin());
  if (std::ranges::count(conv.input_dilations, 1) < std::ssize(conv.input_dilations) ||
      std::ranges::any_of(conv.before, [](const Dim& size) { return size.low() < 0; }) ||
      std::ranges::any_of(conv.after, [](const Dim& size) { return size.low() < 0; })) {
    // The gaps of a transposed convolution cannot hold a zero point that differs from image to image.
    const RoundedData data = round_data(builder, x, axes, asymmetric);
    const Value steps = ops::centered(builder, data.bytes, data.zero_point);
    return scale_sums(builder, builder.add(conv, {steps, builder.cast(weights.values, DType::f32)}), data, weights);
  }
  // Zeros are in every range, so padding that comes before the rounding becomes each image's own zero point.
  const auto take_padding = [](Shape& amounts) {
    Shape all = std::exchange(amounts, Shape(amounts.size()));
    all.insert(all.begin(), 0);
    all.emplace_back(0);
    return all;
  };
  const Shape before = take_padding(conv.before), after = take_padding(conv.after);
  const RoundedData data = round_data(builder, ops::pad(builder, x, before, after), axes, asymmetric);
  const Value totals =
      builder.reduce(Fn::add, builder.cast(weights.values, DType::i32), identity_permutation(x.rank() - 1));
  const Value excess = ops::multiply(builder, builder.cast(data.zero_point, DType::i32), totals);
  return scale_sums(builder, ops::subtract(builder, builder.add(conv, {data.bytes, weights.values}), excess), data,
                    weights);
}

}  // namespace ingot::tflite
