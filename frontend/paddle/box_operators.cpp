// Making boxes from a detector's outputs, and pooling the features under them.
#include <algorithm>

#include "compiler/ops/creation.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/lookup.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/reduction.h"
#include "compiler/ops/regions.h"
#include "compiler/ops/registry.h"
#include "frontend/paddle/boxes.h"

namespace ingot::paddle {
namespace {

using ops::add, ops::divide, ops::multiply, ops::subtract;

Value constant_pairs(Builder& builder, const std::vector<double>& numbers, DType dtype) {
  if (numbers.size() % 2 != 0) fail("its sizes must come in pairs");
  return builder.constant(Array::from_reals(dtype, {std::ssize(numbers) / 2, 2}, numbers));
}

// Each cell's column and row, as [height, width, 2].
Value cells_of(Builder& builder, Value image) {
  const Shape space = {image.shape()[2], image.shape()[3]};
  return ops::stack(builder, {builder.iota(image.dtype(), space, 1), builder.iota(image.dtype(), space, 0)}, -1);
}

Value width_and_height(Builder& builder, Value image) {
  return builder.cast(builder.sizes({image.shape()[3], image.shape()[2]}, {2}), image.dtype());
}

// For each anchor, the channels are x, y, width, height, confidence and the classes. An IoU for each may come before
// them all.
Values decode_yolo(Call& call) {
  Builder& builder = call.builder;
  const Value x = require_rank(call.tensor(), 4, "the input");
  const Value anchors = ops::expand_dims(builder, constant_pairs(builder, call.reals("anchors"), x.dtype()), {1, 2});
  const Dim batch = x.shape()[0], count = anchors.shape()[0], classes = call.integer("class_num", 1),
            skipped = call.flag("iou_aware") ? count : 0;
  const auto by_anchor = [&](const Dim& first, const Dim& each) {
    builder.require_less_equal(first + count * each, x.shape()[1], "the input has too few channels");
    const Value part = builder.reshape(ops::narrow(builder, x, 1, first, count * each),
                                       {batch, count, each, x.shape()[2], x.shape()[3]});
    return ops::moveaxis(builder, part, 2, -1);
  };
  const Values parts = ops::split(builder, by_anchor(skipped, classes + 5), {2, 2, 1, classes}, -1);
  const auto sigmoid = [&](Value logits) { return builder.map(Fn::sigmoid, {logits}); };
  Value confidence = sigmoid(parts[2]);
  if (const double share = call.real("iou_aware_factor", 0.5); skipped != 0) {
    confidence = multiply(builder, ops::elementwise(builder, Fn::power, {confidence, 1 - share}),
                          ops::elementwise(builder, Fn::power, {sigmoid(by_anchor(0, 1)), share}));
  }
  const Value image =
      builder.reshape(ops::flip(builder, builder.cast(call.tensor("img_size"), x.dtype()), {-1}), {batch, 1, 1, 1, 2});
  const Value cell = divide(builder, image, width_and_height(builder, x));
  const double stretch = call.real("scale_x_y", 1);
  const Value inside = add(builder, multiply(builder, sigmoid(parts[0]), stretch), (1 - stretch) / 2);
  const Value centre = multiply(builder, add(builder, cells_of(builder, x), inside), cell);
  const Value half = multiply(builder, multiply(builder, builder.map(Fn::exp, {parts[1]}), anchors),
                              divide(builder, cell, 2 * call.real("downsample_ratio", 32)));
  Corners box{subtract(builder, centre, half), add(builder, centre, half)};
  if (call.flag("clip_bbox", true))
    box = {ops::maximum(builder, box.low, 0), ops::minimum(builder, box.high, subtract(builder, image, 1))};
  const auto listed = [&](Value all) {
    const Value kept = ops::where(builder, ops::less(builder, confidence, call.real("conf_thresh", 0.01)), 0, all);
    return builder.reshape(kept, {batch, count * x.shape()[2] * x.shape()[3], kept.shape().back()});
  };
  return {listed(ops::concatenate(builder, {box.low, box.high}, -1)),
          listed(multiply(builder, confidence, sigmoid(parts[3])))};
}

// The width and the height of each prior box of a cell.
std::vector<double> prior_sides(Call& call) {
  constexpr std::size_t kMostListed = 64;
  const std::vector<double> least = call.reals("min_sizes"), most = call.reals("max_sizes"),
                            listed = call.reals("aspect_ratios");
  if (std::max(least.size(), listed.size()) > kMostListed || (!most.empty() && most.size() != least.size()))
    fail("its sizes do not suit each other");
  std::vector<double> ratios = {1}, sides;
  for (const double ratio : listed) {
    if (std::ranges::any_of(ratios, [&](double other) { return std::abs(other - ratio) < 1e-6; })) continue;
    ratios.push_back(ratio);
    if (call.flag("flip", true)) ratios.push_back(1 / ratio);
  }
  for (std::size_t i = 0; i < least.size(); ++i) {
    const auto second = std::ssize(sides) + 2;
    for (const double ratio : ratios)
      sides.insert(sides.end(), {least[i] * std::sqrt(ratio), least[i] / std::sqrt(ratio)});
    if (!most.empty())
      sides.insert(call.flag("min_max_aspect_ratios_order") ? sides.begin() + second : sides.end(), 2,
                   std::sqrt(least[i] * most[i]));
  }
  return sides;
}

Values prior_boxes(Call& call) {
  Builder& builder = call.builder;
  const Value x = require_rank(call.tensor("input"), 4, "the input"),
              image = width_and_height(builder, require_rank(call.tensor("image"), 4, "the image"));
  const std::vector<double> steps = {call.real("step_w", 0), call.real("step_h", 0)};
  const Value step = steps[0] == 0 || steps[1] == 0 ? divide(builder, image, width_and_height(builder, x))
                                                    : constant_pairs(builder, steps, x.dtype());
  const Value centre = ops::expand_dims(
      builder, multiply(builder, add(builder, cells_of(builder, x), call.real("offset", 0.5)), step), {2});
  const Value half = multiply(builder, constant_pairs(builder, prior_sides(call), x.dtype()), 0.5);
  Value boxes = ops::concatenate(
      builder,
      {divide(builder, subtract(builder, centre, half), image), divide(builder, add(builder, centre, half), image)},
      -1);
  if (call.flag("clip", true)) boxes = ops::minimum(builder, ops::maximum(builder, boxes, 0), 1);
  return {boxes,
          ops::broadcast_to(builder, ops::flatten(builder, constant_pairs(builder, call.reals("variances"), x.dtype())),
                            boxes.shape())};
}

Value code_boxes(Call& call) {
  Builder& builder = call.builder;
  if (call.text("code_type") != "decode_center_size") call.refuse("encoding, which is for training");
  const auto along_axis = [&](std::string_view name) {
    return ops::expand_dims(builder, require_rank(call.tensor(name), 2, "the priors"), {call.integer("axis", 0)});
  };
  Value deltas = call.tensor("target_box");
  if (call.has_input("prior_box_var")) {
    deltas = multiply(builder, deltas, along_axis("prior_box_var"));
  } else if (!call.reals("variance").empty()) {
    deltas = multiply(builder, deltas,
                      ops::flatten(builder, constant_pairs(builder, call.reals("variance"), deltas.dtype())));
  }
  return decode_boxes(builder, along_axis("prior_box"), deltas, call.flag("box_normalized", true) ? 0 : 1);
}

Value pool_regions(Call& call) {
  const Value boxes = require_rank(call.tensor("boxes"), 2, "the boxes");
  if (!call.has_input("boxes_num")) call.refuse("no count of each image's boxes");
  return (call.op == "roi_pool" ? ops::roi_pool : ops::roi_align)(
      call.builder, call.tensor(), boxes, images_of_rows(call.builder, call.tensor("boxes_num"), boxes.shape()[0]),
      {call.integer("pooled_height", 1), call.integer("pooled_width", 1), call.real("spatial_scale", 1),
       std::max<std::int64_t>(call.integer("sampling_ratio", -1), 0), call.flag("aligned")});
}

// Each level's boxes and their counts, and where each box is once the levels are joined again.
Results distribute_to_levels(Call& call) {
  constexpr std::int64_t kMostLevels = 16;
  Builder& builder = call.builder;
  const Value boxes = require_rank(call.tensor("fpn_rois"), 2, "the boxes");
  const std::int64_t lowest = call.integer("min_level"), highest = call.integer("max_level");
  if (lowest < 0 || highest < lowest || highest > kMostLevels)
    fail("it cannot have the levels {} to {}", lowest, highest);
  const Value side =
      builder.map(Fn::sqrt, {area_of(builder, corners_of(builder, boxes), call.flag("pixel_offset", true) ? 1 : 0)});
  const Value relative = add(builder, divide(builder, side, call.real("refer_scale")), 1e-6);
  const Value exact = add(builder, apply_operator(builder, "log2", {relative})[0], call.real("refer_level"));
  const Value levels =
      ops::minimum(builder, ops::maximum(builder, builder.map(Fn::floor, {exact}), static_cast<double>(lowest)),
                   static_cast<double>(highest));
  const Value counts = call.optional_tensor("rois_num");
  Values parts, part_counts;
  for (std::int64_t level = lowest; level <= highest; ++level) {
    const Value rows =
        ops::nonzero(builder, ops::equal(builder, levels, static_cast<double>(level)), call.operation.layer)[0];
    parts.push_back(ops::take(builder, boxes, rows, 0));
    if (counts)
      part_counts.push_back(rows_of_images(
          builder, ops::take(builder, images_of_rows(builder, counts, boxes.shape()[0]), rows, 0), counts.shape()[0]));
  }
  const Value places = ops::argsort(builder, ops::argsort(builder, levels, 0, false), 0, false);
  return Results::lists({parts, part_counts, {ops::expand_dims(builder, builder.cast(places, DType::i32), {1})}});
}

}  // namespace

Corners corners_of(Builder& builder, Value boxes) {
  const Values halves = ops::split(builder, boxes, {2, 2}, -1);
  return {halves[0], halves[1]};
}

Value sides_of(Builder& builder, const Corners& box, double offset) {
  return add(builder, subtract(builder, box.high, box.low), offset);
}

Value area_of(Builder& builder, const Corners& box, double offset) {
  const Value sides = ops::where(builder, ops::less(builder, box.high, box.low), 0, sides_of(builder, box, offset));
  return multiply(builder, ops::take(builder, sides, builder.size(0), -1),
                  ops::take(builder, sides, builder.size(1), -1));
}

Value decode_boxes(Builder& builder, Value anchors, Value deltas, double offset, double most) {
  const Corners anchor = corners_of(builder, anchors);
  const auto [shift, growth] = corners_of(builder, deltas);
  const Value sides = sides_of(builder, anchor, offset);
  const Value centre =
      add(builder, multiply(builder, shift, sides), add(builder, anchor.low, multiply(builder, sides, 0.5)));
  const Value half =
      multiply(builder, multiply(builder, builder.map(Fn::exp, {ops::minimum(builder, growth, most)}), sides), 0.5);
  return ops::concatenate(builder,
                          {subtract(builder, centre, half), subtract(builder, add(builder, centre, half), offset)}, -1);
}

Value images_of_rows(Builder& builder, Value counts, const Dim& rows) {
  const Value ends =
      ops::cumulative(builder, Fn::add, builder.cast(require_rank(counts, 1, "the counts"), DType::i64), 0);
  const Value have_ended = ops::elementwise(builder, Fn::less_equal, {ends, ops::positions(builder, rows, 0, 2)});
  return ops::sum(builder, builder.cast(have_ended, DType::i64), {1}, false);
}

Value rows_of_images(Builder& builder, Value images, const Dim& count) {
  return ops::scatter(builder, ops::zeros(builder, {count}, DType::i32), builder.scalar(DType::i32, 1), {images}, 0,
                      Fn::add);
}

void add_box_operators(OperatorTable& table) {
  table.add("yolo_box", "x img_size", decode_yolo);
  table.add("prior_box", "input image", prior_boxes);
  table.add("box_coder", "prior_box prior_box_var target_box", code_boxes);
  table.add("roi_align roi_pool", "x boxes boxes_num", pool_regions);
  table.add("distribute_fpn_proposals", "fpn_rois rois_num", distribute_to_levels);
}

}  // namespace ingot::paddle
