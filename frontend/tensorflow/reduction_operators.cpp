// Reductions, running totals, segments and sorting.
#include "compiler/ops/creation.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/lookup.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/reduction.h"
#include "compiler/ops/unique.h"
#include "compiler/primitives/scalar.h"
#include "compiler/support/shape_error.h"
#include "compiler/transforms/autodiff/gradients.h"
#include "frontend/tensorflow/indexing.h"

namespace ingot::tensorflow {
namespace {

Fn reducer_in(const std::string& name) {
  const std::pair<const char*, Fn> endings[] = {{"Prod", Fn::multiply},
                                                {"Max", Fn::maximum},
                                                {"Min", Fn::minimum},
                                                {"All", Fn::logical_and},
                                                {"Any", Fn::logical_or}};
  for (const auto& [ending, function] : endings) {
    if (name.ends_with(ending)) return function;
  }
  return Fn::add;
}

Value reduce_axes(Call& call) {
  Builder& builder = call.builder;
  const Value x = call.tensor(0);
  if (const Item& open = call.item(1); open.kind == Item::Kind::axes && call.node.op == "Sum") {
    // A Reshape to the operand's own shape always follows.
    return gradients_of(builder, x, {ops::zeros(builder, *open.sizes, x.dtype())},
                        [&](const Values& in) { return ops::broadcast_to(builder, in[0], x.shape()); })[0];
  }
  std::set<std::int64_t> distinct;
  for (const std::int64_t axis : call.integers(1)) distinct.insert(ops::normalize_axis(axis, x.rank()));
  const Ints axes(distinct.begin(), distinct.end());
  const bool keeps = call.flag("keep_dims");
  if (call.node.op == "EuclideanNorm")
    return builder.map(Fn::sqrt, {ops::sum(builder, ops::multiply(builder, x, x), axes, keeps)});
  if (call.node.op != "Mean") return ops::reduce(builder, reducer_in(call.node.op), x, axes, keeps);
  if (is_float(x.dtype())) return ops::mean(builder, x, axes, keeps);
  const Value total = ops::sum(builder, builder.cast(x, DType::i64), axes, keeps);
  return builder.cast(
      ops::elementwise(builder, Fn::truncate_divide, {total, builder.size(element_count(permute(x.shape(), axes)))}),
      x.dtype());
}

Value position_of_extreme(Call& call) {
  const auto find = call.node.op == "ArgMax" ? ops::argmax : ops::argmin;
  return call.builder.cast(find(call.builder, call.tensor(0), call.integer(1), false, false),
                           call.dtype("output_type", DType::i64));
}

Values largest_few(Call& call) {
  const Value x = call.tensor(0);
  const Dim length = x.shape()[ops::normalize_axis(-1, x.rank())];
  const Values best = ops::top_k(call.builder, x, call.size(1, length), -1, true);
  return {best[0], call.builder.cast(best[1], call.dtype("index_type", DType::i32))};
}

// A class that ties with the last of the best is among them. One that is out of range, or not finite, is not.
Value is_among_best(Call& call) {
  Builder& builder = call.builder;
  const Value scores = call.tensor(0), targets = builder.cast(call.tensor(1), DType::i64);
  if (scores.rank() != 2) fail_on_shape("the predictions must be a matrix, not {}", to_string(scores.type()));
  const Value inside = ops::clip(builder, targets, builder.size(0), builder.size(scores.shape()[1] - 1));
  const Value own = ops::take_along_axis(builder, scores, ops::expand_dims(builder, inside, {1}), 1);
  const Value better = ops::sum(builder, builder.cast(ops::less(builder, own, scores), DType::i64), {1}, false);
  const Value are_finite =
      ops::reduce(builder, Fn::logical_and, ops::less(builder, builder.map(Fn::abs, {scores}), HUGE_VAL), {1}, false);
  const Value is_valid = ops::elementwise(builder, Fn::logical_and, {are_finite, ops::equal(builder, inside, targets)});
  return ops::elementwise(builder, Fn::logical_and,
                          {is_valid, ops::less(builder, better, builder.cast(call.scalar(2), DType::i64))});
}

Values distinct_elements(Call& call) {
  const ops::Unique found = ops::unique(call.builder, call.tensor(0), 0, false, call.node.name);
  const DType dtype = call.dtype("out_idx", DType::i32);
  return {found.values, call.builder.cast(found.inverse, dtype), call.builder.cast(found.counts, dtype)};
}

// What has a negative number goes to a spare segment, which is dropped.
Value reduce_segments(Builder& builder, Fn function, Value data, Value numbers, const Dim& count, Value empty) {
  if (numbers.rank() > data.rank()) fail_on_shape("{} has too few axes for its segments", to_string(data.type()));
  Shape shape(data.shape().begin() + numbers.rank(), data.shape().end());
  shape.insert(shape.begin(), count + 1);
  const Value places = ops::add(builder, ops::maximum(builder, builder.cast(numbers, DType::i64), -1), 1);
  return ops::narrow(builder, ops::scatter(builder, ops::full(builder, shape, empty), data, {places}, 0, function), 0,
                     1, count);
}

// An empty segment's maximum is the lowest finite number.
Value reduce_unsorted_segments(Call& call) {
  Builder& builder = call.builder;
  const Value data = call.tensor(0);
  const Fn function = reducer_in(call.node.op);
  Array empty = reducer_identity(function, data.dtype());
  if (std::isinf(empty.real(0))) {
    const double largest = data.dtype() == DType::f64   ? std::numeric_limits<double>::max()
                           : data.dtype() == DType::f32 ? std::numeric_limits<float>::max()
                           : data.dtype() == DType::f16 ? 65504
                                                        : 0x1.fep127;
    empty = Array::scalar(data.dtype(), std::copysign(largest, empty.real(0)));
  }
  return reduce_segments(builder, function, data, call.tensor(1), call.size(2, element_count(call.tensor(1).shape())),
                         builder.constant(empty));
}

// An empty segment gives 0, or 1 for a product.
Value reduce_sorted_segments(Call& call) {
  Builder& builder = call.builder;
  const Value data = call.tensor(0), numbers = call.tensor(1);
  const Fn function = reducer_in(call.node.op);
  if (numbers.rank() != 1 || data.rank() == 0)
    fail_on_shape("the segments must be a vector, not {}", to_string(numbers.type()));
  const Dim count = count_after_largest(call, numbers);
  const Value joined = reduce_segments(builder, function, data, numbers, count,
                                       builder.constant(reducer_identity(function, data.dtype())));
  if (call.node.op == "SegmentSum" || function == Fn::multiply) return joined;
  Shape column(data.rank(), 1);
  column[0] = numbers.shape()[0];
  const Value ones = ops::full(builder, column, builder.scalar(data.dtype(), 1));
  const Value sizes = reduce_segments(builder, Fn::add, ones, numbers, count, builder.scalar(data.dtype(), 0));
  const Fn division = is_float(data.dtype()) ? Fn::divide : Fn::truncate_divide;
  return ops::where(builder, ops::equal(builder, sizes, 0), 0,
                    function == Fn::add ? ops::elementwise(builder, division, {joined, sizes}) : joined);
}

}  // namespace

void add_reduction_operators(OperatorTable& table) {
  table.add("Prod Max Min All Any EuclideanNorm", reduce_axes);
  table.add("Sum Mean", reduce_axes, kByParts);
  table.add("ArgMax ArgMin", position_of_extreme);
  table.add("Cumsum Cumprod", [](Call& call) {
    return ops::cumulative(call.builder, call.node.op == "Cumsum" ? Fn::add : Fn::multiply, call.tensor(0),
                           call.integer(1), call.flag("exclusive"), call.flag("reverse"));
  });
  table.add("L2Loss", [](Call& call) {
    const Value x = call.tensor(0), squares = ops::multiply(call.builder, x, x);
    return ops::multiply(call.builder, ops::sum(call.builder, squares, identity_permutation(x.rank()), false), 0.5);
  });
  table.add("TopKV2 -> values indices", largest_few);
  table.add("InTopKV2", is_among_best);
  table.add("Unique UniqueWithCounts -> y idx count", distinct_elements);
  table.add("UnsortedSegmentSum UnsortedSegmentProd UnsortedSegmentMax UnsortedSegmentMin", reduce_unsorted_segments);
  table.add("SegmentSum SegmentMean SegmentProd SegmentMax SegmentMin", reduce_sorted_segments);
}

}  // namespace ingot::tensorflow
