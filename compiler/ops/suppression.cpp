#include "compiler/ops/suppression.h"

#include <algorithm>

#include "compiler/interpreter/interpreter.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/table.h"
#include "compiler/support/shape_error.h"

namespace ingot::ops {

Value non_max_suppression(Builder& builder, Value boxes, Value scores, const Suppression& settings,
                          const std::string& size_hint) {
  const std::string misfit =
      fmt::format("the boxes {} do not fit the scores {}", to_string(boxes.type()), to_string(scores.type()));
  const bool single = boxes.rank() == 2 && scores.rank() == 1;
  if (!single && (boxes.rank() != 3 || scores.rank() != 3))
    fail_on_shape("{}: give [n, 4] and [n], or [batch, n, 4] and [batch, classes, n]", misfit);
  if (!is_float(boxes.dtype()) || !is_float(scores.dtype())) fail("{}: both must be floats", misfit);
  const DType dtype = boxes.dtype() == DType::f64 || scores.dtype() == DType::f64 ? DType::f64 : DType::f32;
  scores = with_rank(builder, builder.cast(scores, dtype), 3);
  boxes = with_rank(builder, builder.cast(boxes, dtype), 3);
  const Dim batch = scores.shape()[0], classes = scores.shape()[1], count = scores.shape()[2];
  const Shape expected = {batch, count, 4};
  for (int axis = 0; axis < 3; ++axis) boxes = with_size(builder, boxes, axis, expected[axis], misfit);

  if (settings.limit && !is_integer(settings.limit.dtype()))
    fail("the most boxes to keep must be an integer, not {}", to_string(settings.limit.type()));
  const Value limit = settings.limit ? builder.cast(settings.limit, DType::i64) : builder.size(count);
  Values inputs = {boxes, scores, limit, builder.cast(settings.iou_threshold, dtype)};
  if (settings.score_threshold) inputs.push_back(builder.cast(settings.score_threshold, dtype));
  Dim most = count;
  if (const auto fixed = evaluate_constant(limit); fixed && fixed->size() == 1 && fixed->integer(0) < kLargestSize)
    most = min(count, std::max<std::int64_t>(fixed->integer(0), 0));
  const Value packed = builder.add(op::Suppress{most, settings.centered}, inputs);

  const Value total = builder.reshape(narrow(builder, packed, 0, 0, 1), {});
  const Value kept = narrow(builder, packed, 0, 1, builder.to_size(total, size_hint, batch * classes * most));
  if (single) return kept;
  const auto apply = [&](Fn function, Value x, const Dim& size) {
    return builder.map(function, {x, builder.size(size)});
  };
  const Value line = apply(Fn::floor_divide, kept, count);
  return stack(
      builder,
      {apply(Fn::floor_divide, line, classes), apply(Fn::remainder, line, classes), apply(Fn::remainder, kept, count)},
      1);
}

}  // namespace ingot::ops

namespace ingot::table {

void add_suppression_operators(Table& table) {
  table.add("suppress_boxes",
            "The number of boxes kept, their positions in the flattened scores, then zeros: prefer non_max_suppression",
            {input("boxes"), input("scores"), input("limit", Literal::index), input("iou_threshold"),
             optional_input("score_threshold"), required("most", Kind::size), required("centered", Kind::flag)},
            [](Builder& builder, Inputs in, Settings at) {
              return builder.add(Op::suppress, {in.begin(), in.end() - (in.back() ? 0 : 1)}, at);
            });
  table.add("non_max_suppression",
            "The positions of the boxes [n, 4] that score above a threshold and overlap no better one, best first. "
            "Boxes [batch, n, 4] with scores [batch, classes, n] give rows of three",
            {input("boxes"), input("scores"), optional_input("iou_threshold"), optional_input("score_threshold"),
             optional_input("max_boxes", Literal::index), defaulted("centered", Kind::flag, false)},
            [](Builder& builder, Inputs in, Settings at) {
              const Value overlap = in[2] ? in[2] : builder.scalar(DType::f32, 0.5);
              if (const auto known = evaluate_constant(overlap);
                  known && known->size() == 1 && !(known->real(0) >= 0 && known->real(0) <= 1)) {
                throw Error(
                    fmt::format("iou_threshold is {}, which is not between 0 and 1", element_to_string(*known, 0)),
                    "the most boxes to keep is given as max_boxes=");
              }
              return ops::non_max_suppression(builder, in[0], in[1], {overlap, in[3], in[4], at.flag("centered")});
            });
}

}  // namespace ingot::table
