// Resizing, cropping and suppressing boxes.
#include "compiler/ops/creation.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/lookup.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/reduction.h"
#include "compiler/ops/resize.h"
#include "compiler/ops/suppression.h"
#include "compiler/ops/taps.h"
#include "compiler/support/shape_error.h"
#include "compiler/transforms/autodiff/gradients.h"
#include "frontend/tensorflow/call.h"

namespace ingot::tensorflow {
namespace {

Value images_at(Call& call, int input) {
  const Value x = call.tensor(input);
  if (x.rank() != 4) fail_on_shape("the images must have 4 axes, not {}", to_string(x.type()));
  return x;
}

Shape height_and_width(Call& call, int input) {
  Shape sizes = call.sizes(input);
  if (sizes.size() != 2) fail_on_shape("{} is not a height and a width", to_string(sizes));
  return sizes;
}

// TensorFlow takes the weights from a table, which has 1,024 steps to a pixel.
Value resize_bicubically(Builder& builder, Value x, int axis, const Dim& size, bool aligns, bool centres) {
  constexpr double kSteps = 1024;
  const Dim old = x.shape()[axis];
  const Value exact =
      ops::subtract(builder, ops::scaled_positions(builder, old, size, aligns, centres), centres ? 0.5 : 0.0);
  const Value stepped = ops::divide(builder, builder.map(Fn::round, {ops::multiply(builder, exact, kSteps)}), kSteps);
  const Value places = ops::neighbours(builder, exact, 4), inside = ops::clamped_places(builder, places, old);
  Value weights = ops::cubic_weight(builder, ops::subtract(builder, stepped, places), centres ? -0.5 : -0.75);
  if (centres) {
    weights = ops::where(builder, ops::equal(builder, places, builder.cast(inside, DType::f32)), weights, 0);
    weights = ops::divide(builder, weights, ops::sum(builder, weights, {0}));
  }
  return ops::blend(builder, x, axis, {}, {{inside, weights}});
}

Value resize_images(Call& call, Value x, const Shape& sizes) {
  Builder& builder = call.builder;
  const bool aligns = call.flag("align_corners"), centres = call.flag("half_pixel_centers");
  if (call.node.op.starts_with("ResizeBilinear"))
    return ops::resize_bilinear(builder, builder.cast(x, DType::f32), sizes, aligns, centres);
  if (call.node.op.starts_with("ResizeNearest")) return ops::resize_nearest(builder, x, sizes, aligns, centres);
  x = resize_bicubically(builder, builder.cast(x, DType::f32), 1, sizes[0], aligns, centres);
  return resize_bicubically(builder, x, 2, sizes[1], aligns, centres);
}

Value resize_gradient(Call& call) {
  const Value gradient = images_at(call, 0);
  const Shape& shape = gradient.shape();
  const bool has_image = call.node.op == "ResizeBilinearGrad";
  const Shape old =
      has_image ? Shape{images_at(call, 1).shape()[1], images_at(call, 1).shape()[2]} : height_and_width(call, 1);
  const Value zeros = ops::zeros(call.builder, {shape[0], old[0], old[1], shape[3]},
                                 has_image ? call.tensor(1).dtype() : gradient.dtype());
  return gradients_of(call.builder, gradient, {zeros},
                      [&](const Values& in) { return resize_images(call, in[0], {shape[1], shape[2]}); })[0];
}

// A box is [top, left, bottom, right], from 0 to 1.
Value crop_and_resize(Call& call) {
  Builder& builder = call.builder;
  const Value x = builder.cast(images_at(call, 0), DType::f32), boxes = call.tensor(1);
  const Shape sizes = height_and_width(call, 3);
  std::vector<ops::Taps> taps;
  Value is_inside = builder.scalar(DType::boolean, 1);
  for (int axis = 0; axis < 2; ++axis) {
    const auto edge = [&](int column) {
      return ops::expand_dims(builder, ops::take(builder, boxes, builder.size(column), 1), {1, 2});
    };
    const Dim length = x.shape()[axis + 1];
    const Value last = ops::size_as(builder, length - 1, DType::f32), start = edge(axis), end = edge(axis + 2);
    const Value step = ops::divide(builder, ops::multiply(builder, ops::subtract(builder, end, start), last),
                                   ops::size_as(builder, max(sizes[axis] - 1, 1), DType::f32));
    const Value along = ops::multiply(builder, ops::positions(builder, sizes[axis], axis + 1, 3, DType::f32), step);
    const Value middle = ops::multiply(builder, ops::multiply(builder, ops::add(builder, start, end), 0.5), last);
    const Value at = ops::where(builder, ops::less(builder, 1, builder.size(sizes[axis])),
                                ops::add(builder, ops::multiply(builder, start, last), along), middle);
    is_inside = ops::elementwise(
        builder, Fn::logical_and,
        {is_inside, ops::equal(builder, at, ops::clip(builder, at, builder.scalar(DType::f32, 0), last))});
    const bool is_nearest = call.node.text("method") == "nearest";
    const Value places =
        is_nearest ? ops::expand_dims(builder, ops::round_away(builder, at), {0}) : ops::neighbours(builder, at, 2);
    taps.push_back({ops::clamped_places(builder, places, length),
                    is_nearest ? Value() : ops::linear_weight(builder, ops::subtract(builder, at, places))});
  }
  const Value crops = ops::blend(builder, x, 0, {ops::expand_dims(builder, call.tensor(2), {1, 2})}, taps);
  return ops::where(builder, ops::expand_dims(builder, is_inside, {-1}), crops, call.real("extrapolation_value", 0));
}

Values suppress_boxes(Call& call) {
  Builder& builder = call.builder;
  if (call.count() > 5 && call.constant(5).reals() != std::vector{0.0}) call.refuse("soft suppression");
  const Value overlap = call.count() > 3 ? call.scalar(3) : builder.scalar(DType::f32, call.real("iou_threshold", 0.5));
  const Value least = call.count() > 4 ? call.scalar(4) : Value(), scores = call.tensor(1);
  const Value kept =
      ops::non_max_suppression(builder, call.tensor(0), scores, {overlap, least, call.scalar(2)}, call.node.name);
  const Dim count = kept.shape()[0], spare = call.flag("pad_to_max_output_size") ? call.size(2) - count : Dim(0);
  const auto padded = [&](Value x) { return ops::pad(builder, x, {0}, {spare}); };
  Values results = {padded(builder.cast(kept, DType::i32)), ops::size_as(builder, count, DType::i32)};
  if (call.count() > 5) results.insert(results.begin() + 1, padded(ops::take(builder, scores, kept, 0)));
  return results;
}

}  // namespace

void add_image_operators(OperatorTable& table) {
  table.add("ResizeBilinear ResizeNearestNeighbor ResizeBicubic",
            [](Call& call) { return resize_images(call, images_at(call, 0), height_and_width(call, 1)); });
  table.add("ResizeBilinearGrad ResizeNearestNeighborGrad", resize_gradient);
  table.add("CropAndResize", crop_and_resize);
  table.add(
      "NonMaxSuppression NonMaxSuppressionV2 NonMaxSuppressionV3 NonMaxSuppressionV4 -> selected_indices valid_outputs",
      suppress_boxes);
  table.add("NonMaxSuppressionV5 -> selected_indices selected_scores valid_outputs", suppress_boxes);
}

}  // namespace ingot::tensorflow
