// Reductions, running totals, sorting and segments.
#include "compiler/ops/creation.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/lookup.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/reduction.h"
#include "compiler/ops/unique.h"
#include "frontend/tflite/layers.h"

namespace ingot::tflite {
namespace {

Value reduce_with(Call& call, Fn function, Value x) {
  return ops::reduce(call.builder, function, x, reduced_axes(call), call.options.flag(0));
}

Value plain_mean(Call& call) {
  Builder& builder = call.builder;
  const Value x = call.values(0);
  const Ints axes = reduced_axes(call);
  if (!is_integer(x.dtype())) return ops::mean(builder, x, axes, call.options.flag(0));
  const Value total = reduce_with(call, Fn::add, builder.cast(x, DType::i64));
  const Value count = builder.size(max(element_count(permute(x.shape(), axes)), 1));
  return builder.cast(ops::elementwise(builder, Fn::truncate_divide, {total, count}), x.dtype());
}

Value position_of_extreme(Call& call) {
  const auto find = call.name() == "ARG_MAX" ? ops::argmax : ops::argmin;
  const Value x = call.stored(0);
  return call.builder.cast(find(call.builder, x, call.integer(1), false, false), call.output_tensor().dtype);
}

Dim only_size(Call& call, int input, const std::optional<Dim>& capacity) {
  const Shape sizes = call.sizes(input, capacity);
  if (sizes.size() != 1) fail("input {} must be one integer, not {}", input, sizes.size());
  return sizes[0];
}

Values top_elements(Call& call) {
  const Value x = call.stored(0);
  const int last = ops::normalize_axis(-1, x.rank());
  const Values found = ops::top_k(call.builder, x, only_size(call, 1, x.shape()[last]), last, true);
  return {found[0], call.builder.cast(found[1], call.output_tensor(1).dtype)};
}

Values distinct_elements(Call& call) {
  require_rank(call.stored(0), 1, "the input");
  const ops::Unique found = ops::unique(call.builder, call.stored(0), 0, false, call.layer_name());
  return {found.values, call.builder.cast(found.inverse, call.output_tensor(1).dtype)};
}

// An element whose segment is negative is left out: it goes to a spare segment at the end.
Value join_segments(Call& call, Fn function, const Dim& count, double empty) {
  Builder& builder = call.builder;
  const Value x = call.values(0), ids = builder.cast(call.values(1), DType::i64);
  if (ids.rank() > x.rank()) fail("the segments {} do not fit {}", to_string(ids.type()), to_string(x.type()));
  Shape shape(x.shape().begin() + ids.rank(), x.shape().end());
  shape.insert(shape.begin(), count + 1);
  const Value beyond = ops::where(builder, ops::less(builder, ids, builder.size(count)), ids, builder.size(count + 1));
  const Value places = ops::where(builder, ops::less(builder, ids, 0.0), builder.size(count), beyond);
  const Value start = ops::full(builder, shape, builder.scalar(x.dtype(), empty));
  return ops::narrow(builder, ops::scatter(builder, start, x, {places}, 0, function), 0, 0, count);
}

Value sum_sorted_segments(Call& call) {
  Builder& builder = call.builder;
  require_rank(call.values(1), 1, "the segments");
  const Value last = ops::reduce(builder, Fn::maximum, builder.cast(call.values(1), DType::i64), {0}, false);
  const Value count = ops::add(builder, ops::maximum(builder, last, -1), 1);
  // LiteRT allows no segment to be skipped, so there are no more of them than rows.
  const Shape sizes = call.frame.reading.sizes(count, call.name(), call.layer_name(), call.values(1).shape()[0], false);
  return join_segments(call, Fn::add, sizes[0], 0);
}

}  // namespace

void add_reduction_operators(OperatorTable& table) {
  const std::pair<const char*, Fn> of_values[] = {
      {"SUM", Fn::add}, {"REDUCE_PROD", Fn::multiply}, {"REDUCE_ANY", Fn::logical_or}, {"REDUCE_ALL", Fn::logical_and}};
  for (const auto& [name, function] : of_values)
    table.add(name, [function = function](Call& call) { return reduce_with(call, function, call.values(0)); });
  const auto add_ordering = [&](std::string_view names, const Build& build) {
    table.add_for_any_type(names, build, Complex::refused);
  };
  add_ordering("REDUCE_MAX", [](Call& call) { return reduce_with(call, Fn::maximum, call.stored(0)); });
  add_ordering("REDUCE_MIN", [](Call& call) { return reduce_with(call, Fn::minimum, call.stored(0)); });
  add_ordering("ARG_MAX ARG_MIN", position_of_extreme);
  add_ordering("TOPK_V2", top_elements);
  add_ordering("UNIQUE", distinct_elements);
  table.add("MEAN", plain_mean);
  table.add("CUMSUM", [](Call& call) {
    const Value x = call.values(0);
    return ops::cumulative(call.builder, Fn::add, x, call.integer(1), call.options.flag(0), call.options.flag(1));
  });
  table.add("SEGMENT_SUM", sum_sorted_segments);
  constexpr double kLargest = std::numeric_limits<float>::max();
  const std::tuple<const char*, Fn, double> unsorted[] = {{"UNSORTED_SEGMENT_SUM", Fn::add, 0},
                                                          {"UNSORTED_SEGMENT_PROD", Fn::multiply, 1},
                                                          {"UNSORTED_SEGMENT_MAX", Fn::maximum, -kLargest},
                                                          {"UNSORTED_SEGMENT_MIN", Fn::minimum, kLargest}};
  for (const auto& [name, function, empty] : unsorted) {
    table.add(name, [function = function, empty = empty](Call& call) {
      return join_segments(call, function, only_size(call, 2, {}), empty);
    });
  }
}

}  // namespace ingot::tflite
