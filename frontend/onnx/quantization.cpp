#include "frontend/onnx/quantization.h"

#include <cmath>

#include "compiler/ops/block_weights.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/integer_products.h"
#include "compiler/ops/linear.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/neural.h"
#include "compiler/ops/quantization.h"
#include "compiler/ops/reduction.h"
#include "frontend/onnx/sliding.h"

namespace ingot::onnx {
namespace {

// For an attribute in which 0 stands for no type.
DType dtype_or(Call& call, std::string_view attribute, DType fallback) {
  return call.integer(attribute, 0) == 0 ? fallback : call.dtype(attribute);
}

// The scale and the zero point of QuantizeLinear.
std::pair<Value, Value> linear_parameters(Call& call) {
  const std::int64_t axis = call.integer("axis", 1), block_size = call.integer("block_size", 0);
  const auto spread = [&](Value parameter) {
    // Converting first keeps that work small.
    if (parameter) parameter = call.builder.cast(parameter, DType::f32);
    return ops::spread_parameter(call.builder, parameter, call.input(0).shape(), axis, block_size);
  };
  return {spread(call.input(1)), spread(call.optional_input(2))};
}

Value quantize_linear(Call& call, bool has_precision) {
  Builder& builder = call.builder;
  const Value given_zero = call.optional_input(2);
  const DType dtype = dtype_or(call, "output_dtype", given_zero ? given_zero.dtype() : DType::u8);
  if (given_zero && given_zero.dtype() != dtype)
    fail("output_dtype is {}, but the zero point is {}", name_of(dtype), name_of(given_zero.dtype()));
  DType precision = has_precision ? dtype_or(call, "precision", call.input(1).dtype()) : DType::f32;
  if (!is_float(precision)) precision = call.input(0).dtype() == DType::i32 ? DType::f64 : DType::f32;
  // A kernel rounds 16-bit floats only where they are cast, and here each rounding can change the result.
  const auto rounded = [&](Value x) { return ops::widen(builder, builder.cast(x, precision)); };
  const auto [scale, zero_point] = linear_parameters(call);
  const Value x = rounded(call.input(0));
  return ops::quantize_scaled(builder, rounded(ops::divide(builder, x, rounded(scale))), zero_point, dtype,
                              call.flag("saturate", true));
}

Results dequantize_linear(Call& call) {
  const DType dtype =
      dtype_or(call, "output_dtype", is_float(call.input(1).dtype()) ? call.input(1).dtype() : DType::f32);
  const Value reals = ops::dequantize_along(call.builder, call.input(0), call.input(1), call.optional_input(2),
                                            call.integer("axis", 1), call.integer("block_size", 0));
  return call.builder.cast(reals, dtype);
}

Results dynamic_quantize_linear(Call& call) {
  const auto [values, scale, zero_point] = ops::quantize_dynamically(call.builder, call.input(0));
  return Values{values, scale, zero_point};
}

// A scale or zero point of a product's right operand or result. A vector has an element for each column.
Value by_column(Call& call, std::size_t index) {
  const Value parameter = call.optional_input(index);
  return parameter && element_count(parameter.shape()) == 1 ? call.builder.reshape(parameter, {}) : parameter;
}

Value by_row(Call& call, std::size_t index) {
  const Value parameter = by_column(call, index);
  return parameter && parameter.rank() == 1 ? ops::expand_dims(call.builder, parameter, {1}) : parameter;
}

// A required scale, as f32.
Value scale_at(Call& call, std::size_t index, Value (*arrange)(Call&, std::size_t) = by_column) {
  call.input(index);
  return call.builder.cast(arrange(call, index), DType::f32);
}

// Sums whose unit is `scale`, quantised by the inputs at `index` and after it.
Value requantized(Call& call, Value sums, Value scale, std::size_t index) {
  const Value zero_point = by_column(call, index + 1);
  return ops::requantize(call.builder, sums, scale, scale_at(call, index), zero_point,
                         (zero_point ? zero_point : call.input(0)).dtype());
}

Results matmul_integer(Call& call) {
  const ops::Offset a{call.input(0), by_row(call, 2)}, b{call.input(1), by_column(call, 3)};
  return ops::integer_matmul(call.builder, a, b);
}

Results qlinear_matmul(Call& call) {
  const ops::Offset a{call.input(0), by_row(call, 2)}, b{call.input(3), by_column(call, 5)};
  const Value sums = ops::integer_matmul(call.builder, a, b), row_scale = scale_at(call, 1, by_row);
  return requantized(call, sums, ops::multiply(call.builder, row_scale, scale_at(call, 4)), 6);
}

Value convolve(Call& call, Value weights, std::size_t zero_index, std::size_t weights_zero_index, Value bias = {}) {
  const ops::Offset x{call.input(0), call.scalar_input(zero_index)};
  const Value zero_point =
      ops::spread_parameter(call.builder, call.optional_input(weights_zero_index), weights.shape(), 0);
  bias = ops::spread_parameter(call.builder, bias, weights.shape(), 0);
  return ops::integer_conv(call.builder, x, {weights, zero_point}, bias,
                           sliding_of(call, window_of_weights(call, weights)), call.integer("group", 1));
}

Results qlinear_conv(Call& call) {
  Builder& builder = call.builder;
  const Value sums = convolve(call, call.input(3), 2, 5, call.optional_input(8));
  const Value channel_scale = ops::spread_parameter(builder, scale_at(call, 4), sums.shape(), 1);
  return requantized(call, sums, ops::multiply(builder, scale_at(call, 1), channel_scale), 6);
}

Results qgemm(Call& call) {
  Builder& builder = call.builder;
  const auto matrix = [&](std::size_t index, std::string_view transposed) {
    const Value x = call.input(index);
    if (x.rank() != 2) fail("expected a matrix, not {}", to_string(x.type()));
    return call.flag(transposed) ? builder.transpose(x, {1, 0}) : x;
  };
  const ops::Offset a{matrix(0, "transA"), call.scalar_input(2)}, b{matrix(3, "transB"), by_column(call, 5)};
  Value bias = call.optional_input(6);
  if (bias) bias = ops::align_to(builder, bias, {a.values.shape()[0], b.values.shape()[1]});
  const Value sums = ops::integer_matmul(builder, a, b, bias);
  const Value left_scale = ops::multiply(builder, scale_at(call, 1), call.real("alpha", 1));
  const Value scale = ops::multiply(builder, left_scale, scale_at(call, 4));
  return call.optional_input(7) ? requantized(call, sums, scale, 7) : ops::scaled_sums(builder, sums, scale);
}

Value with_bias(Call& call, Value product, std::size_t index) {
  const Value bias = call.optional_input(index);
  return bias ? ops::add(call.builder, product, bias) : product;
}

// `a` times input 1, whose scale and zero point are at these indices, as f32.
Value real_product(Call& call, const ops::Quantized& a, std::size_t scale_index, std::size_t zero_index) {
  Builder& builder = call.builder;
  const Value sums =
      ops::integer_matmul(builder, {a.values, a.zero_point}, {call.input(1), by_column(call, zero_index)});
  return ops::scaled_sums(builder, sums, ops::multiply(builder, a.scale, scale_at(call, scale_index)));
}

Results matmul_integer_to_float(Call& call) {
  const Value product = real_product(call, {call.input(0), scale_at(call, 2), call.scalar_input(4)}, 3, 5);
  return with_bias(call, call.builder.cast(product, call.input(2).dtype()), 6);
}

// The QLinear operators of ONNX Runtime are float ones between these two. Each reads a scale and a zero point.
Value real_input(Call& call, std::size_t index) {
  const Value scale = scale_at(call, index + 1);
  return ops::dequantize(call.builder, call.input(index), scale, call.scalar_input(index + 2));
}

Value quantized_result(Call& call, Value result, std::size_t index) {
  const Value scale = scale_at(call, index), zero_point = call.scalar_input(index + 1);
  return ops::quantize(call.builder, result, scale, zero_point, (zero_point ? zero_point : call.input(0)).dtype());
}

Value qlinear_binary(Call& call, Fn function) {
  return quantized_result(call, ops::elementwise(call.builder, function, {real_input(call, 0), real_input(call, 3)}),
                          6);
}

Results qlinear_concat(Call& call) {
  Values parts;
  for (std::size_t index = 2; call.optional_input(index); index += 3)
    parts.push_back(quantized_result(call, real_input(call, index), 0));
  if (parts.empty()) fail("there is nothing to concatenate");
  return ops::concatenate(call.builder, parts, call.integer("axis"));
}

Results qlinear_where(Call& call) {
  const Value a = real_input(call, 1), b = real_input(call, 4);
  call.input(8);
  return quantized_result(call, ops::where(call.builder, call.input(0), a, b), 7);
}

Value softmax(Call& call, Value x) {
  const Ints all = identity_permutation(x.rank());
  const auto first = all.begin() + ops::normalize_axis(call.integer("axis", -1), x.rank());
  return ops::softmax(call.builder, x, {first, call.integer("opset") < 13 ? all.end() : first + 1});
}

Value global_average_pool(Call& call, Value x) {
  if (x.rank() < 3) fail("expected at least 3 axes, not {}", to_string(x.type()));
  Ints axes = identity_permutation(x.rank() - 2);
  for (std::int64_t& axis : axes) axis += call.flag("channels_last") ? 1 : 2;
  return ops::mean(call.builder, x, axes);
}

Value quantized_average_pool(Call& call, Value x) {
  if (call.flag("channels_last")) call.refuse("channels_last=1", "use the model from before ONNX Runtime optimised it");
  const Pooling pooling(call);
  return ops::average_pool(call.builder, x, pooling.window, pooling.sliding, pooling.ceil_mode,
                           call.flag("count_include_pad"));
}

void add_runtime_operators(OperatorTable& table) {
  const auto entry = [&](const std::string& name) -> auto& { return table["com.microsoft." + name]; };
  const auto add_unary = [&](const std::string& name, Value (*function)(Call&, Value)) {
    entry(name) = [function](Call& call) { return quantized_result(call, function(call, real_input(call, 0)), 3); };
  };
  add_unary("QLinearAveragePool", quantized_average_pool);
  add_unary("QLinearGlobalAveragePool", global_average_pool);
  add_unary("QLinearLeakyRelu", [](Call& call, Value x) {
    return ops::leaky_relu(call.builder, x, call.builder.scalar(DType::f32, call.real("alpha", 0.01)));
  });
  add_unary("QLinearSigmoid", [](Call& call, Value x) { return call.builder.map(Fn::sigmoid, {x}); });
  add_unary("QLinearSoftmax", softmax);
  entry("QLinearAdd") = [](Call& call) { return qlinear_binary(call, Fn::add); };
  entry("QLinearMul") = [](Call& call) { return qlinear_binary(call, Fn::multiply); };
  entry("QLinearConcat") = qlinear_concat;
  entry("QLinearWhere") = qlinear_where;
  entry("QGemm") = qgemm;
  entry("QuantizeLinear") = [](Call& call) { return quantize_linear(call, false); };
  entry("DequantizeLinear") = dequantize_linear;
  entry("DynamicQuantizeMatMul") = [](Call& call) {
    return with_bias(call, real_product(call, ops::quantize_dynamically(call.builder, call.input(0)), 2, 3), 4);
  };
  entry("MatMulIntegerToFloat") = matmul_integer_to_float;
}

}  // namespace

Value cast_to_storage(Call& call, DType dtype) {
  Builder& builder = call.builder;
  const Value x = call.input(0);
  const bool saturate = call.flag("saturate", true);
  const std::string rounding = call.choice("round_mode", {"up", "down", "nearest"});
  if (x.dtype() == dtype) return x;
  if (dtype == DType::f8e8m0) return ops::cast_to_power_of_two(builder, x, rounding, saturate);
  if (!holds_reals(dtype)) {
    if (!holds_reals(x.dtype())) return builder.cast(x, dtype);
    // Here alone ONNX rounds a real to an integer, and it then keeps the low bits.
    const Value whole = builder.map(Fn::round, {builder.cast(x, x.dtype() == DType::f64 ? DType::f64 : DType::f32)});
    return builder.cast(builder.cast(whole, DType::i32), dtype);
  }
  if (!saturate || dtype == DType::f4e2m1) return builder.cast(x, dtype);
  const Value saturated = ops::cast_saturating(builder, x, dtype);
  if (call.opset() >= 24 || (dtype != DType::f8e4m3fnuz && dtype != DType::f8e5m2fnuz) || !holds_reals(x.dtype()))
    return saturated;
  // Until then, infinity did not saturate in these two.
  return ops::where(builder, builder.map(Fn::isinf, {builder.cast(x, decoded_dtype(x.dtype()))}), std::nan(""),
                    saturated);
}

void add_quantization_operators(OperatorTable& table) {
  table["BitCast"] = [](Call& call) { return ops::bitcast(call.builder, call.input(0), call.dtype("to")); };
  table["QuantizeLinear"] = [](Call& call) { return quantize_linear(call, call.opset() >= 23); };
  table["DequantizeLinear"] = dequantize_linear;
  table["DynamicQuantizeLinear"] = dynamic_quantize_linear;
  table["MatMulInteger"] = matmul_integer;
  table["ConvInteger"] = [](Call& call) { return convolve(call, call.input(1), 2, 3); };
  table["QLinearMatMul"] = qlinear_matmul;
  table["QLinearConv"] = qlinear_conv;
  add_runtime_operators(table);
}

}  // namespace ingot::onnx
