// Non-maximum suppression, alone and as the last step of an SSD detector. Every result has a fixed size: the places
// after the last detection hold zeros.
#include <cmath>

#include "compiler/ops/creation.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/lookup.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/reduction.h"
#include "frontend/tflite/custom_options.h"
#include "frontend/tflite/hybrid.h"

namespace ingot::tflite {
namespace {

constexpr std::int64_t kMostDetections = 1 << 20;

// Positions in the flattened scores, best first within each line, and how many of them count.
struct KeptBoxes {
  Value places, count;
};

// For boxes [n, 4] and scores [lines, n], keeps at most `most` of each line. There are at least `room` places.
KeptBoxes suppress(Builder& builder, Value boxes, Value scores, const Dim& most, const Dim& room, Value overlap,
                   Value threshold) {
  const Dim each = min(most, scores.shape()[1]);
  boxes = ops::with_shape(builder, boxes, {scores.shape()[1], 4}, "there must be a box for each score");
  const Values inputs = {ops::with_rank(builder, boxes, 3), ops::with_rank(builder, scores, 3), builder.size(most),
                         overlap, threshold};
  const Value packed = builder.add(op::Suppress{each, false}, inputs);
  const Dim length = packed.shape()[0] - 1;
  return {ops::pad(builder, ops::narrow(builder, packed, 0, 1, length), {0}, {max(room - length, 0)}),
          builder.reshape(ops::narrow(builder, packed, 0, 0, 1), {})};
}

// The rows of x, with `rest` in those after the first `count`.
Value first_rows(Builder& builder, Value x, Value count, double rest = 0) {
  return ops::where(builder, ops::less(builder, ops::positions(builder, x.shape()[0], 0, x.rank()), count), x, rest);
}

Values suppress_one_class(Call& call) {
  Builder& builder = call.builder;
  const bool gives_scores = call.name().ends_with("V5");
  if (gives_scores && call.constant(5).reals() != std::vector{0.0}) call.refuse("soft suppression");
  const Value scores = call.values(1);
  require_rank(scores, 1, "the scores");
  const Shape most = call.sizes(2);
  if (most.size() != 1) fail("the most boxes to keep must be one integer");
  const Value overlap = builder.reshape(call.values(3), {}), threshold = builder.reshape(call.values(4), {});
  const auto [places, count] =
      suppress(builder, call.values(0), ops::with_rank(builder, scores, 2), most[0], most[0], overlap, threshold);
  Values results = {builder.cast(places, DType::i32), builder.cast(count, DType::i32)};
  if (gives_scores) {
    const Value kept = ops::take(builder, ops::pad(builder, scores, {0}, {1}), places, 0);
    results.insert(results.begin() + 1, first_rows(builder, kept, count));
  }
  return results;
}

// From [y, x, height, width] relative to the anchors, which have that form too, to [top, left, bottom, right].
Value decode_boxes(Call& call, const CustomOptions& options) {
  Builder& builder = call.builder;
  const Value encoded = real_values(call, 0), anchors = real_values(call, 2);
  require_rank(encoded, 3, "the boxes");
  require_rank(anchors, 2, "the anchors");
  const Value codes = ops::squeeze(builder, encoded, {0});
  builder.require_less_equal(4, min(codes.shape()[1], anchors.shape()[1]), "a box needs four numbers");
  const auto scaled = [&](int first, const char* y_scale, const char* x_scale) {
    const Value scales =
        builder.constant(Array::from_reals(DType::f32, {2}, {options.real(y_scale), options.real(x_scale)}));
    return ops::divide(builder, ops::narrow(builder, codes, 1, first, 2), scales);
  };
  const Value sides = ops::narrow(builder, anchors, 1, 2, 2),
              moved = ops::multiply(builder, scaled(0, "y_scale", "x_scale"), sides);
  const Value centres = ops::add(builder, moved, ops::narrow(builder, anchors, 1, 0, 2));
  const Value grown = builder.map(Fn::exp, {scaled(2, "h_scale", "w_scale")});
  const Value halves = ops::multiply(builder, ops::multiply(builder, grown, 0.5), sides);
  return ops::concatenate(builder, {ops::subtract(builder, centres, halves), ops::add(builder, centres, halves)}, 1);
}

// The boxes' positions are [detections], and their classes and scores [detections, classes for each].
struct Detections {
  Value boxes, classes, scores, count;
};

Values post_process(Call& call) {
  Builder& builder = call.builder;
  const CustomOptions options(call.operation);
  const std::int64_t most = options.integer("max_detections", 0, kMostDetections);
  const std::int64_t labels = options.integer("max_classes_per_detection", 1, kMostDetections);
  const std::int64_t classes = options.integer("num_classes", 1, kMostDetections);
  const Value boxes = decode_boxes(call, options);
  Value scores = real_values(call, 1);
  require_rank(scores, 3, "the scores");
  const Dim anchors = scores.shape()[1], background = scores.shape()[2] - classes;
  if (background != 0 && background != 1)
    fail("the scores {} do not suit {} classes", to_string(scores.type()), classes);
  scores = ops::narrow(builder, ops::squeeze(builder, scores, {0}), 1, background, classes);
  const Value overlap = builder.scalar(DType::f32, options.real("nms_iou_threshold"));
  // A score that equals the threshold is kept here, and the primitive keeps only those above it.
  const auto least = static_cast<float>(Array::scalar(DType::f32, options.real("nms_score_threshold")).real(0));
  const float below = least == 0 ? -std::numeric_limits<float>::min() : std::nextafter(least, -HUGE_VALF);
  const Value threshold = builder.scalar(DType::f32, below);

  Detections found;
  const bool is_by_class = options.real("use_regular_nms", 0) != 0;
  if (is_by_class) {
    const Value lines = builder.transpose(scores, {1, 0});
    const std::int64_t each = std::min(options.integer("detections_per_class", 1, kMostDetections, 100), most);
    const auto [kept, count] = suppress(builder, boxes, lines, each, most, overlap, threshold);
    const Value kept_scores =
        first_rows(builder, ops::take(builder, ops::flatten(builder, lines), kept, 0), count, -HUGE_VAL);
    const Values best = ops::top_k(builder, kept_scores, most, 0, true);
    const Value places = ops::take(builder, kept, best[1], 0), size = builder.size(anchors);
    found = {builder.map(Fn::remainder, {places, size}),
             builder.reshape(builder.map(Fn::floor_divide, {places, size}), {most, 1}),
             builder.reshape(best[0], {most, 1}), ops::minimum(builder, count, builder.size(most))};
  } else {
    const Value line = builder.reshape(builder.reduce(Fn::maximum, scores, {1}), {1, anchors});
    const auto [kept, count] = suppress(builder, boxes, line, most, most, overlap, threshold);
    const Values best = ops::top_k(builder, ops::take(builder, scores, kept, 0), std::min(labels, classes), 1, true);
    found = {kept, best[1], best[0], count};
  }

  const Dim given = found.classes.shape()[1];
  const auto result = [&](Value x, const Shape& shape) {
    Shape spare(x.rank());
    spare[is_by_class ? 0 : 1] = is_by_class ? Dim(most * (labels - 1)) : labels - given;
    x = first_rows(builder, builder.cast(x, DType::f32), found.count);
    return builder.reshape(ops::pad(builder, x, Shape(x.rank()), spare), shape);
  };
  const Value chosen = ops::expand_dims(builder, ops::take(builder, boxes, found.boxes, 0), {1});
  return {result(builder.broadcast(chosen, {most, given, 4}), {1, most * labels, 4}),
          result(found.classes, {1, most * labels}), result(found.scores, {1, most * labels}),
          builder.reshape(builder.cast(found.count, DType::f32), {1})};
}

}  // namespace

void add_detection_operators(OperatorTable& table) {
  table.add("NON_MAX_SUPPRESSION_V4 NON_MAX_SUPPRESSION_V5", suppress_one_class);
  table.add_custom("TFLite_Detection_PostProcess", post_process);
}

}  // namespace ingot::tflite
