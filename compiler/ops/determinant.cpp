#include "compiler/ops/determinant.h"

#include "compiler/ops/creation.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/lookup.h"
#include "compiler/ops/loops.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/reduction.h"
#include "compiler/ops/table.h"
#include "compiler/support/shape_error.h"

namespace ingot::ops {
namespace {

// Clears column k of [count, n, n] matrices, and multiplies its pivots into `product`. Rows up to k are never read
// again, so they may take any value.
Values eliminate(Builder& builder, Value k, Value matrices, Value product) {
  const Value row = positions(builder, matrices.shape()[1], 1, 3);
  const auto column_of = [&](Value x) { return expand_dims(builder, take(builder, x, k, 2), {2}); };
  const Value magnitude = builder.map(Fn::abs, {column_of(matrices)});
  const Value best = argmax(builder, where(builder, less(builder, row, k), -1, magnitude), 1, true);
  const Value pivot_row = take_along_axis(builder, matrices, best, 1);
  const Value pivot = column_of(pivot_row);
  const Value displaced = expand_dims(builder, take(builder, matrices, k, 1), {1});
  const Value swapped = where(builder, equal(builder, row, best), displaced, matrices);
  const Value ratio = divide(builder, column_of(swapped), pivot);
  const Value factor = where(builder, equal(builder, pivot, 0), 0, ratio);
  const Value negated = builder.map(Fn::negative, {pivot});
  return {subtract(builder, swapped, multiply(builder, factor, pivot_row)),
          multiply(builder, product, where(builder, equal(builder, best, k), pivot, negated))};
}

}  // namespace

Value determinant(Builder& builder, Value x) {
  const std::string what = fmt::format("a determinant is taken of square matrices, not of {}", to_string(x.type()));
  if (x.rank() < 2) throw ShapeError(what);
  if (!is_float(x.dtype())) throw Error(fmt::format("det takes floats, not {}", to_string(x.type())));
  const Dim n = x.shape().back();
  const Shape leading(x.shape().begin(), x.shape().end() - 2);
  const Dim count = element_count(leading);
  const Value square = with_size(builder, x, x.rank() - 2, n, what);
  const Values initial = {builder.cast(builder.reshape(square, {count, n, n}), DType::f64),
                          full(builder, {count, 1, 1}, builder.scalar(DType::f64, 1))};
  const Values results = counted_loop(builder, n, initial, [&](Value k, const Values& carried) {
    return eliminate(builder, k, carried[0], carried[1]);
  });
  return builder.cast(builder.reshape(results[1], leading), x.dtype());
}

}  // namespace ingot::ops

namespace ingot::table {

void add_determinant_operators(Table& table) {
  table.add("det", "The determinant of each matrix of [..., n, n]", {input("x")},
            [](Builder& builder, Inputs in, Settings) { return ops::determinant(builder, in[0]); });
}

}  // namespace ingot::table
