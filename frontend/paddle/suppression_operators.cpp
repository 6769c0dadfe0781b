// Choosing the best of a detector's boxes. A score that is out of the running is made NaN, which is never kept.
#include <cmath>

#include "compiler/ops/creation.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/lookup.h"
#include "compiler/ops/loops.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/reduction.h"
#include "compiler/ops/suppression.h"
#include "frontend/paddle/boxes.h"
#include "frontend/paddle/quadrilaterals.h"

namespace ingot::paddle {
namespace {

using ops::less, ops::take, ops::where;

constexpr double kOut = std::numeric_limits<double>::quiet_NaN();

// Vectors, with an element for each box that is kept.
struct Detections {
  Value images, classes, rows, scores;

  Detections at(Builder& builder, Value places) const {
    return {take(builder, images, places, 0), take(builder, classes, places, 0), take(builder, rows, places, 0),
            take(builder, scores, places, 0)};
  }
};

Value column_of(Builder& builder, Value matrix, int column) { return take(builder, matrix, builder.size(column), 1); }

Dim limit_in(Call& call, std::string_view name, const Dim& all) {
  const std::int64_t limit = call.integer(name, -1);
  return limit < 0 ? all : min(all, std::min(limit, kLargestSize));
}

// Without the background's scores, or those that are not above the threshold. The classes lie along `axis`.
Value scores_in_running(Call& call, Value scores, int axis) {
  Builder& builder = call.builder;
  const Value is_background =
      ops::equal(builder, ops::positions(builder, scores.shape()[axis], axis, 3), call.real("background_label", 0));
  return where(builder, is_background, kOut,
               where(builder, less(builder, call.real("score_threshold"), scores), scores, kOut));
}

Value longest_line(Builder& builder, Value scores) {
  const Value counts = ops::sum(builder, builder.cast(ops::equal(builder, scores, scores), DType::i64), {-1});
  return ops::maximum(builder, ops::reduce(builder, Fn::maximum, counts, {0, 1, 2}, false), 0);
}

Value best_places(Builder& builder, Value scores, const Dim& count) {
  return ops::top_k(builder, where(builder, ops::equal(builder, scores, scores), scores, -HUGE_VAL), count, -1,
                    true)[1];
}

// The places of each line's scores that are in the running, best first, for as many as the longest has.
Value running_places(Call& call, Value scores, const Dim& most) {
  Builder& builder = call.builder;
  const Value longest = ops::minimum(builder, longest_line(builder, scores), builder.size(most));
  return best_places(builder, scores, builder.to_size(longest, call.operation.layer, most));
}

Value suppress_rotated(Call& call, Value boxes, Value scores, double overlap) {
  Builder& builder = call.builder;
  boxes = ops::with_size(builder, boxes, 0, scores.shape()[0], "the boxes and the scores differ in their batch");
  const Value places = running_places(call, scores, scores.shape()[2]);
  const Value ordered = ops::take_batched(builder, boxes, places, 1, 1);
  const Value best = ops::take_along_axis(builder, scores, places, -1);
  const Dim count = places.shape()[2];
  const auto drop_later = [&](Value step, const Values& carried) {
    const auto own = [&](Value x) { return ops::expand_dims(builder, take(builder, x, step, 2), {2}); };
    const Value is_rival = builder.map(
        Fn::logical_and,
        ops::broadcast_arrays(builder, {own(carried[0]), less(builder, step, ops::positions(builder, count))}));
    const Value is_apart = builder.map(
        Fn::logical_not, {less(builder, overlap, overlap_of_quadrilaterals(builder, own(ordered), ordered))});
    return Values{where(builder, is_rival, builder.map(Fn::logical_and, {is_apart, carried[0]}), carried[0])};
  };
  Values kept =
      ops::nonzero(builder, ops::counted_loop(builder, count, {ops::equal(builder, best, best)}, drop_later)[0],
                   call.operation.layer);
  kept[2] = ops::gather(builder, places, kept, 0);
  return ops::stack(builder, kept, 1);
}

// [kept, 3] positions in scores of [batch, classes, boxes]. It may stop at `limit` in each class.
Value suppress_overlaps(Call& call, Value boxes, Value scores, double overlap, double offset, const Dim& limit) {
  Builder& builder = call.builder;
  if (call.real("nms_eta", 1) < 1 || call.real("eta", 1) < 1) call.refuse("an adaptive threshold");
  if (boxes.shape().back() == 8) return suppress_rotated(call, boxes, scores, overlap);
  const Corners box = corners_of(builder, boxes);
  const Value high = ops::maximum(builder, box.low, ops::add(builder, box.high, offset));
  return ops::non_max_suppression(builder, ops::concatenate(builder, {box.low, high}, -1), scores,
                                  {builder.scalar(scores.dtype(), overlap), {}, builder.size(limit)},
                                  call.operation.layer);
}

// With all but the best of each line out. Few pass a usual threshold, so the sort seldom runs.
Value keep_best_scores(Builder& builder, Value scores, const Dim& count) {
  if (count == scores.shape()[2]) return scores;
  const Value has_more = less(builder, builder.size(count), longest_line(builder, scores));
  Block cut = builder.region([&] {
    const Value places = best_places(builder, scores, count),
                none = ops::full(builder, scores.shape(), builder.scalar(scores.dtype(), kOut));
    return Values{ops::scatter_elements(builder, none, places, ops::take_along_axis(builder, scores, places, -1), -1)};
  });
  return builder.if_else(has_more, std::move(cut), builder.region([&] { return Values{scores}; }))[0];
}

// The places of each image's best, by image and then by score.
Value best_of_each_image(Call& call, const Detections& found, const Dim& batch) {
  Builder& builder = call.builder;
  const Value by_score = ops::argsort(builder, found.scores, 0, true);
  const Value order =
      take(builder, by_score, ops::argsort(builder, take(builder, found.images, by_score, 0), 0, false), 0);
  if (call.integer("keep_top_k", -1) < 0) return order;
  const Value starts = ops::cumulative(builder, Fn::add,
                                       builder.cast(rows_of_images(builder, found.images, batch), DType::i64), 0, true);
  const Value ranks = ops::subtract(builder, ops::positions(builder, order.shape()[0]),
                                    take(builder, starts, take(builder, found.images, order, 0), 0));
  const Value is_kept = less(builder, ranks, call.real("keep_top_k"));
  // A count of its own has the bound that the operator states, which is far below that of a search for true elements.
  const Value total = ops::sum(builder, builder.cast(is_kept, DType::i64), {0}, false);
  call.reading.most_boxes = max(limit_in(call, "keep_top_k", kLargestSize), 1);
  const Dim count = builder.to_size(total, call.operation.layer, batch * *call.reading.most_boxes);
  return take(builder, order,
              ops::narrow(builder, ops::argsort(builder, builder.cast(is_kept, DType::i32), 0, true), 0, 0, count), 0);
}

// Rows of the class, the score and the box; each one's place among all the boxes; and each image's count.
Values report(Builder& builder, const Detections& found, Value boxes, Value places, const Dim& batch) {
  const Value front = ops::stack(builder, {builder.cast(found.classes, boxes.dtype()), found.scores}, 1);
  return {ops::concatenate(
              builder, {front, take(builder, ops::reshape(builder, boxes, {-1, boxes.shape().back()}), places, 0)}, 1),
          ops::expand_dims(builder, builder.cast(places, DType::i32), {1}),
          rows_of_images(builder, found.images, batch)};
}

Value flat_places(Builder& builder, Value major, const Dim& width, Value minor) {
  return ops::add(builder, ops::multiply(builder, major, builder.size(width)), minor);
}

// The scores are [batch, classes, boxes]. Or they are [boxes, classes], where each class has its own boxes, and the
// images' boxes follow each other.
Values suppress_in_classes(Call& call) {
  Builder& builder = call.builder;
  const Value boxes = require_rank(call.tensor("bboxes"), 3, "the boxes");
  Value scores = call.tensor("scores");
  const bool has_own_boxes = scores.rank() == 2;
  if (has_own_boxes && !call.has_input("rois_num")) call.refuse("no count of each image's boxes");
  if (has_own_boxes) {
    const Value counts = call.tensor("rois_num"), images = images_of_rows(builder, counts, scores.shape()[0]);
    scores = where(builder, ops::equal(builder, images, ops::positions(builder, counts.shape()[0], 0, 2)),
                   ops::expand_dims(builder, builder.transpose(scores, {1, 0}), {1}), kOut);
  }
  const Shape shape = require_rank(scores, 3, "the scores").shape();
  const Dim &batch = shape[has_own_boxes ? 1 : 0], &classes = shape[has_own_boxes ? 0 : 1];
  scores = keep_best_scores(builder, scores_in_running(call, scores, has_own_boxes ? 0 : 1),
                            limit_in(call, "nms_top_k", shape[2]));
  const Value kept = suppress_overlaps(call, has_own_boxes ? ops::swapaxes(builder, boxes, 0, 1) : boxes, scores,
                                       call.real("nms_threshold", 0.3), call.flag("normalized", true) ? 0 : 1,
                                       limit_in(call, "keep_top_k", shape[2]));
  Detections found{column_of(builder, kept, has_own_boxes ? 1 : 0), column_of(builder, kept, has_own_boxes ? 0 : 1),
                   column_of(builder, kept, 2), ops::gather(builder, scores, ops::coordinates_in(builder, kept), 0)};
  found = found.at(builder, best_of_each_image(call, found, batch));
  Value key = flat_places(builder, found.images, classes, found.classes);
  if (has_own_boxes) key = flat_places(builder, key, shape[2], found.rows);
  found = found.at(builder, ops::argsort(builder, key, 0, false));
  return report(builder, found, boxes,
                has_own_boxes ? flat_places(builder, found.rows, classes, found.classes)
                              : flat_places(builder, found.images, shape[2], found.rows),
                batch);
}

// What each box's score is multiplied by, for its overlaps with better ones. The boxes are [batch, classes, best first,
// 4]. A loop over the better box needs no matrix of all the pairs.
Value decay_by_overlap(Call& call, Value boxes) {
  Builder& builder = call.builder;
  const double offset = call.flag("normalized", true) ? 0 : 1;
  const Corners all = corners_of(builder, boxes);
  const Value areas = area_of(builder, all, offset);
  const auto filled = [&](double number) {
    return ops::full(builder, areas.shape(), builder.scalar(areas.dtype(), number));
  };
  return ops::counted_loop(builder, areas.shape()[2], {filled(1), filled(0)}, [&](Value step, const Values& carried) {
    const auto own = [&](Value x) { return ops::expand_dims(builder, take(builder, x, step, 2), {2}); };
    const Value shared =
        area_of(builder, {ops::maximum(builder, all.low, own(all.low)), ops::minimum(builder, all.high, own(all.high))},
                offset);
    const Value both = ops::subtract(builder, ops::add(builder, areas, own(areas)), shared);
    const Value is_later = less(builder, step, ops::positions(builder, areas.shape()[2]));
    const Value overlap = where(builder, is_later,
                                where(builder, less(builder, 0, shared), ops::divide(builder, shared, both), 0), 0),
                worst = own(carried[1]);
    const Value squares =
        ops::subtract(builder, ops::multiply(builder, worst, worst), ops::multiply(builder, overlap, overlap));
    const Value decay =
        call.flag("use_gaussian")
            ? builder.map(Fn::exp, {ops::multiply(builder, squares, call.real("gaussian_sigma", 2))})
            : ops::divide(builder, ops::subtract(builder, 1, overlap), ops::subtract(builder, 1, worst));
    return Values{where(builder, less(builder, decay, carried[0]), decay, carried[0]),
                  ops::maximum(builder, carried[1], overlap)};
  })[0];
}

Values suppress_by_matrix(Call& call) {
  Builder& builder = call.builder;
  const Value boxes = require_rank(call.tensor("bboxes"), 3, "the boxes");
  const Value scores = scores_in_running(call, require_rank(call.tensor("scores"), 3, "the scores"), 1);
  const Dim batch = scores.shape()[0];
  const Value places = running_places(call, scores, limit_in(call, "nms_top_k", scores.shape()[2]));
  const Value decayed = ops::multiply(builder, ops::take_along_axis(builder, scores, places, -1),
                                      decay_by_overlap(call, ops::take_batched(builder, boxes, places, 1, 1)));
  const Values kept =
      ops::nonzero(builder, less(builder, call.real("post_threshold", 0), decayed), call.operation.layer);
  Detections found{kept[0], kept[1], ops::gather(builder, places, kept, 0), ops::gather(builder, decayed, kept, 0)};
  found = found.at(builder, best_of_each_image(call, found, batch));
  return report(builder, found, boxes, flat_places(builder, found.images, scores.shape()[2], found.rows), batch);
}

// An image that has no box left gets one of zeros.
Values propose_regions(Call& call) {
  Builder& builder = call.builder;
  const auto listed = [&](std::string_view name, std::int64_t width) {
    const Value x = builder.transpose(require_rank(call.tensor(name), 4, "each map"), {0, 2, 3, 1});
    return builder.reshape(
        x, {x.shape()[0], floor_divide(element_count(Shape(x.shape().begin() + 1, x.shape().end())), width), width});
  };
  const auto limit = [&](std::string_view name, const Dim& all) {
    return call.integer(name) <= 0 ? all : limit_in(call, name, all);
  };
  const Value all_scores = ops::squeeze(builder, listed("scores", 1), {2});
  const Dim batch = all_scores.shape()[0], count = limit("pre_nms_top_n", all_scores.shape()[1]);
  const Values best = ops::top_k(builder, all_scores, count, 1, true);
  const auto of_anchors = [&](std::string_view name) {
    return take(builder, ops::reshape(builder, call.tensor(name), {-1, 4}), best[1], 0);
  };
  const double offset = call.flag("pixel_offset", true) ? 1 : 0;
  const Value deltas = ops::multiply(builder, of_anchors("variances"),
                                     ops::take_batched(builder, listed("bbox_deltas", 4), best[1], 1, 1));
  const Value edge = builder.reshape(ops::flip(builder, call.tensor("im_shape"), {-1}), {batch, 1, 2});
  const Value inside =
      ops::minimum(builder, decode_boxes(builder, of_anchors("anchors"), deltas, offset, std::log(1000.0 / 16)),
                   ops::subtract(builder, ops::concatenate(builder, {edge, edge}, -1), offset));
  const Value boxes = ops::maximum(builder, inside, 0);
  const Value is_small =
      less(builder, sides_of(builder, corners_of(builder, boxes), offset), std::max(call.real("min_size"), 1.0));
  const Value is_out = ops::reduce(builder, Fn::logical_or, is_small, {-1}, false);
  const Value spare =
      where(builder, ops::reduce(builder, Fn::logical_and, is_out, {1}), builder.scalar(boxes.dtype(), 0), kOut);
  const Value scores = ops::concatenate(builder, {where(builder, is_out, kOut, best[0]), spare}, 1),
              padded = ops::pad(builder, boxes, {0, 0, 0}, {0, 1, 0});
  const bool suppresses = call.real("nms_thresh") > 0;
  // A pyramid's levels are cut to the same number again once they are joined.
  call.reading.most_boxes = max(suppresses ? limit("post_nms_top_n", kLargestSize) : count, 1);
  const Value kept =
      suppress_overlaps(call, padded, ops::expand_dims(builder, scores, {1}), suppresses ? call.real("nms_thresh") : 1,
                        offset, suppresses ? limit("post_nms_top_n", count + 1) : count + 1);
  const Values places = {column_of(builder, kept, 0), column_of(builder, kept, 2)};
  return {ops::gather(builder, padded, places, 0),
          ops::expand_dims(builder, ops::gather(builder, scores, places, 0), {1}),
          rows_of_images(builder, places[0], batch)};
}

// The boxes are already best first.
Value suppress_in_order(Call& call) {
  Builder& builder = call.builder;
  const Value boxes = require_rank(call.tensor(), 2, "the boxes");
  const Value scores = builder.map(Fn::negative, {ops::positions(builder, boxes.shape()[0], 0, 1, boxes.dtype())});
  return suppress_overlaps(call, boxes, scores, call.real("threshold", 1), 0, boxes.shape()[0]);
}

}  // namespace

void add_suppression_operators(OperatorTable& table) {
  table.add("multiclass_nms3", "bboxes scores rois_num", suppress_in_classes);
  table.add("matrix_nms", "bboxes scores", suppress_by_matrix);
  table.add("generate_proposals", "scores bbox_deltas im_shape anchors variances", propose_regions);
  table.add("nms", "x", suppress_in_order);
}

}  // namespace ingot::paddle
