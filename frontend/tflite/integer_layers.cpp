// Convolutions and products of quantised data.
#include <algorithm>
#include <cmath>

#include "compiler/ops/integer_products.h"
#include "compiler/ops/linear.h"
#include "compiler/ops/movement.h"
#include "compiler/support/shape_error.h"
#include "frontend/tflite/integer_operators.h"

namespace ingot::tflite {
namespace {

// Weights that have a scale for each channel are symmetric.
std::int64_t weight_zero_point(const Tensor& weights) {
  return weights.quantization.scales.size() == 1 ? weights.zero_point() : 0;
}

Formula sums_of_bytes(Builder& builder, const CodedProduct& product, Value bytes, std::int64_t zero_point, Value bias) {
  const ops::Offset a{bytes, builder.scalar(DType::u8, static_cast<double>(zero_point))};
  const ops::Offset b{product.b,
                      builder.scalar(product.b.dtype(), static_cast<double>(weight_zero_point(product.b_tensor)))};
  return {builder, product.conv ? ops::integer_conv(builder, *product.conv, a, b, bias)
                                : ops::integer_matmul(builder, a, b, bias)};
}

// Each byte of an i16 has a product of its own, so that the weights stay bytes and the usual tiles serve.
Formula sums_of_halves(Builder& builder, const CodedProduct& product, DType dtype) {
  const Formula a(builder, product.a);
  const std::int64_t zero_point = product.a_tensor.zero_point() + 32768;
  const Formula high = sums_of_bytes(builder, product, cast_to((a >> 8) + 128, DType::u8), zero_point / 256, {});
  const Formula low = sums_of_bytes(builder, product, cast_to(masked(a, 255), DType::u8), zero_point % 256, {});
  return cast_to(high, dtype) * 256 + cast_to(low, dtype);
}

Formula sums_of_words(Builder& builder, const CodedProduct& product, DType dtype) {
  const Value a = cast_to(steps_of({builder, product.a}, product.a_tensor), dtype);
  const Value b = cast_to({builder, product.b}, dtype) - static_cast<double>(weight_zero_point(product.b_tensor));
  return {builder, product.conv ? builder.add(*product.conv, {a, b}) : ops::matmul(builder, a, b)};
}

// `dtype` is that of the input, and `axis` is that of the outputs in the file's weights.
void require_weights(const Call& call, DType dtype, int axis) {
  const bool is_dense = call.name() == "FULLY_CONNECTED";
  const Tensor& weights = call.input_tensor(1);
  const Quantization& coding = weights.quantization;
  if (coding.scales.size() <= 1 && (is_dense || dtype == DType::u8)) {
    coded(call, weights, {dtype, dtype == DType::u8 ? dtype : DType::i8});
    return;
  }
  if (!weights.is_quantized() || weights.dtype != DType::i8 || dtype == DType::u8)
    call.refuse(fmt::format("an input of {} and these weights of {}", name_of(dtype), name_of(weights.dtype)));
  if (std::ranges::count(coding.zero_points, 0) != std::ssize(coding.zero_points))
    call.refuse("int8 weights whose zero points are not 0");
  if (coding.scales.size() > 1 && (coding.axis != axis || std::ssize(coding.scales) != weights.shape.at(axis)))
    call.refuse(fmt::format("scales along axis {} of the weights", coding.axis));
  if (!std::ranges::all_of(coding.scales, [](float each) { return each >= 0 && std::isfinite(each); }))
    fail("the scales of '{}' must be finite, and not negative", weights.name);
}

Value bias_of(Call& call, int position, const Dim& outputs) {
  if (!call.has(position)) return {};
  const Value bias = call.values(position);
  if (!is_signed(bias.dtype()) || element_count(bias.shape()) != outputs)
    fail_on_shape("the bias must be {} integers, but is {}", to_string(outputs), to_string(bias.type()));
  return call.builder.reshape(bias, {outputs});
}

// Sums of i16 have 64 bits, unless the bias has 32.
DType sum_type(const Tensor& input, Value bias) {
  return input.dtype != DType::i16 || (bias && bias.dtype() == DType::i32) ? DType::i32 : DType::i64;
}

std::vector<double> output_ratios(const Call& call, const Tensor& input) {
  return mapped(call.input_tensor(1).quantization.scales,
                [&](float each) { return scale_of(input) * each / call.output_tensor().scale(); });
}

ops::FixedScales output_scales(const Call& call, const Tensor& input) {
  return mapped(output_ratios(call, input), ops::to_fixed_scale);
}

Value integer_convolution(Call& call) {
  const Tensor& input = coded(call, call.input_tensor(call.name() == "TRANSPOSE_CONV" ? 2 : 0), kAllCodes);
  const Tensor& output = coded(call, call.output_tensor(), {input.dtype});
  if (input.dtype == DType::i16 && (input.zero_point() != 0 || output.zero_point() != 0))
    call.refuse("int16 data whose zero point is not 0");
  const Convolution layer = convolution_of(call);
  require_weights(call, input.dtype, call.name() == "DEPTHWISE_CONV_2D" ? 3 : 0);
  const Value bias = bias_of(call, layer.bias, layer.weights.shape().back());
  const Formula sums =
      sums_of(call.builder, {call.stored(layer.input), input, layer.weights, call.input_tensor(1), bias, layer.conv},
              sum_type(input, bias));
  return to_codes(sums, output_scales(call, input), activated_range(call));
}

Value integer_dense(Call& call) {
  const Tensor& input = coded(call, call.input_tensor(0), kAllCodes);
  coded(call, call.output_tensor(), {input.dtype, input.dtype == DType::u8 ? DType::i16 : input.dtype});
  const Dense layer = dense_of(call);
  require_weights(call, input.dtype, 0);
  const Tensor& weights = call.input_tensor(1);
  const Value bias = bias_of(call, 2, layer.weights.shape().back());
  const Formula sums = sums_of(call.builder, {layer.rows, input, layer.weights, weights, bias}, sum_type(input, bias));
  // TensorFlow Lite Micro lacks these forms, and LiteRT rounds them only once.
  if (input.dtype == DType::u8 ||
      (weights.bits < 8 && (input.dtype == DType::i16 || weights.quantization.scales.size() > 1)))
    return to_codes(rounded_once(sums, output_ratios(call, input)), activated_range(call));
  return to_codes(sums, output_scales(call, input), activated_range(call));
}

Value integer_batch_product(Call& call) {
  const Tensor& left = coded(call, call.input_tensor(0), kSignedCodes);
  const Tensor& right = coded(call, call.input_tensor(1), {left.dtype, DType::i8});
  coded(call, call.output_tensor(), {left.dtype});
  const auto turned = [&](Value x, int option) {
    if (x.rank() < 2) fail_on_shape("an operand must have two axes or more, but is {}", to_string(x.type()));
    return call.options.flag(option) ? ops::swapaxes(call.builder, x, -1, -2) : x;
  };
  const Formula sums = sums_of(call.builder, {turned(call.stored(0), 0), left, turned(call.values(1), 1), right, {}},
                               sum_type(left, {}));
  return to_codes(sums, output_scales(call, left), range_of(call.output_tensor()));
}

}  // namespace

Formula sums_of(Builder& builder, const CodedProduct& product, DType dtype) {
  const Value bias = product.bias ? builder.cast(product.bias, dtype) : Value();
  if (product.a.dtype() == DType::u8)
    return sums_of_bytes(builder, product, product.a, product.a_tensor.stored_zero_point(), bias);
  const Shape& shape = product.b.shape();
  const Dim depth = product.conv ? element_count(Shape(shape.begin(), shape.end() - 1)) : shape[shape.size() - 2];
  const bool splits = product.b.dtype() == DType::i8 && (dtype == DType::i32 || depth.high() <= ops::kDeepestExactSum);
  const Formula sums = splits ? sums_of_halves(builder, product, dtype) : sums_of_words(builder, product, dtype);
  return {builder, bias ? ops::add(builder, sums.value, bias) : sums.value};
}

void add_integer_layers(OperatorTable& table) {
  table.add_integer("CONV_2D DEPTHWISE_CONV_2D TRANSPOSE_CONV", integer_convolution);
  table.add_integer("FULLY_CONNECTED", integer_dense);
  table.add_integer("BATCH_MATMUL", integer_batch_product);
}

}  // namespace ingot::tflite
