// Products, convolutions, pooling, normalisation and resizing of real numbers.
#include <algorithm>

#include "compiler/ops/creation.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/linear.h"
#include "compiler/ops/lookup.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/neural.h"
#include "compiler/ops/reduction.h"
#include "compiler/ops/resize.h"
#include "compiler/ops/taps.h"
#include "frontend/tflite/hybrid.h"

namespace ingot::tflite {
namespace {

Value with_bias(Call& call, Value sums, int bias) {
  Builder& builder = call.builder;
  if (call.has(bias) && element_count(call.values(bias).shape()) != 0)
    sums =
        ops::add(builder, sums, builder.cast(builder.reshape(call.values(bias), {sums.shape().back()}), sums.dtype()));
  return clamp_result(call, sums);
}

Value plain_convolution(Call& call) {
  const auto [conv, input, bias, values] = convolution_of(call);
  const Weights weights = weights_of(call, 1, values, call.name() == "DEPTHWISE_CONV_2D" ? 3 : 0);
  // No option says how the data are rounded: it follows from which of LiteRT's kernels takes the layer.
  const std::vector<float>& scales = call.input_tensor(1).quantization.scales;
  const bool has_one_scale = std::ranges::adjacent_find(scales, std::not_equal_to()) == scales.end();
  const bool asymmetric = call.name() != "CONV_2D" || !has_one_scale || conv.groups != 1;
  return with_bias(call, convolve_with(call.builder, conv, call.values(input), weights, asymmetric), bias);
}

Value plain_fully_connected(Call& call) {
  const auto [rows, values] = dense_of(call);
  if (!is_float(rows.dtype())) fail("the input is {}, and has no scale", to_string(call.values(0).type()));
  if (!call.input_tensor(1).blocks)
    return with_bias(call, multiply_by(call.builder, rows, weights_of(call, 1, values), call.options.flag(3)), 2);
  const Value weights = call.builder.transpose(real_values(call, 1), {1, 0});
  return with_bias(call, ops::matmul(call.builder, with_rounded_rows(call.builder, rows), weights), 2);
}

Value plain_batch_matmul(Call& call) {
  const auto operand = [&](int input) {
    const Value x = call.values(input);
    return call.options.flag(input) ? ops::swapaxes(call.builder, x, -1, -2) : x;
  };
  const Value left = operand(0), right = operand(1);
  if (left.rank() < 2 || right.rank() < 2)
    fail("cannot multiply {} by {}", to_string(left.type()), to_string(right.type()));
  if (is_integer(left.dtype())) {
    const DType dtype = call.output_tensor().dtype;
    return ops::matmul(call.builder, call.builder.cast(left, dtype), call.builder.cast(right, dtype));
  }
  const int outputs = right.rank() - (call.options.flag(1) ? 2 : 1);
  return multiply_by(call.builder, left, weights_of(call, 1, right, outputs), call.options.flag(2));
}

Value window_means(Call& call, Value x) {
  const op::Window window = pooling_window(call, Fn::add);
  const bool is_padded = window.before != Shape(4) || window.after != Shape(4);
  return ops::divide(call.builder, call.builder.add(window, {x}),
                     is_padded ? window_counts(call.builder, window, x.shape(), x.dtype())
                               : ops::size_as(call.builder, element_count(window.window), x.dtype()));
}

Value l2_pool(Call& call) {
  const Value x = call.values(0);
  return clamp_result(call, call.builder.map(Fn::sqrt, {window_means(call, ops::multiply(call.builder, x, x))}));
}

Value l2_normalize(Call& call) {
  Builder& builder = call.builder;
  const Value x = call.values(0);
  const Value length = builder.map(Fn::sqrt, {ops::sum(builder, ops::multiply(builder, x, x), {-1})});
  return clamp_result(call, ops::divide(builder, x, ops::maximum(builder, length, 1e-6)));
}

Value normalize_locally(Call& call) {
  const Value x = call.values(0);
  const std::int64_t size = 2 * call.options.integer(0) + 1;
  require_rank(x, 4, "the input");
  return ops::local_response_norm(call.builder, x, size, call.options.real(2) * static_cast<double>(size),
                                  call.options.real(3), call.options.real(1), 3);
}

Value plain_softmax(Call& call) {
  const float beta = call.options.real(0);
  const Value x = call.values(0);
  return ops::softmax(call.builder, beta == 1 ? x : ops::multiply(call.builder, x, beta), {-1});
}

Shape resized_space(Call& call) {
  require_rank(call.stored(0), 4, "the input");
  Shape sizes = call.sizes(1);
  if (sizes.size() != 2) fail("it takes a height and a width, not {}", to_string(sizes));
  for (const Dim& size : sizes) call.builder.require_less_equal(1, size, "a resized image cannot be empty");
  return sizes;
}

Value plain_resize_bilinear(Call& call) {
  const Shape sizes = resized_space(call);
  const bool aligns = call.options.flag(2), centres = call.options.flag(3);
  if (aligns && centres) call.refuse("both align_corners and half_pixel_centers");
  return ops::resize_bilinear(call.builder, call.values(0), sizes, aligns, centres);
}

Value resize_nearest(Call& call) {
  const Shape sizes = resized_space(call);
  return ops::resize_nearest(call.builder, call.stored(0), sizes, call.options.flag(0), call.options.flag(1));
}

}  // namespace

void add_layer_operators(OperatorTable& table) {
  table.add("CONV_2D DEPTHWISE_CONV_2D TRANSPOSE_CONV CONV_3D CONV_3D_TRANSPOSE", plain_convolution);
  table.add("FULLY_CONNECTED", plain_fully_connected);
  table.add("BATCH_MATMUL", plain_batch_matmul);
  table.add("AVERAGE_POOL_2D", [](Call& call) { return clamp_result(call, window_means(call, call.values(0))); });
  table.add("MAX_POOL_2D", [](Call& call) {
    return clamp_result(call, call.builder.add(pooling_window(call, Fn::maximum), {call.values(0)}));
  });
  table.add("L2_POOL_2D", l2_pool);
  table.add("L2_NORMALIZATION", l2_normalize);
  table.add("LOCAL_RESPONSE_NORMALIZATION", normalize_locally);
  table.add("SOFTMAX", plain_softmax);
  table.add("LOG_SOFTMAX", [](Call& call) { return ops::log_softmax(call.builder, call.values(0), {-1}); });
  table.add("RESIZE_BILINEAR", plain_resize_bilinear);
  table.add_for_any_type("RESIZE_NEAREST_NEIGHBOR", resize_nearest);
}

}  // namespace ingot::tflite
