#include "compiler/ops/unique.h"

#include "compiler/ops/creation.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/lookup.h"
#include "compiler/ops/loops.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/reduction.h"
#include "compiler/ops/table.h"

namespace ingot::ops {
namespace {

// The order of a matrix's rows, by a stable sort on each column from the last to the first.
Value order_of_rows(Builder& builder, Value rows) {
  const Dim columns = rows.shape()[1];
  if (columns == 1) return argsort(builder, flatten(builder, rows), 0, false);
  return counted_loop(builder, columns, {positions(builder, rows.shape()[0])}, [&](Value step, const Values& carried) {
    const Value column = subtract(builder, builder.size(columns - 1), step);
    const Value keys = gather(builder, rows, {carried[0], column}, 0);
    return Values{take(builder, carried[0], argsort(builder, keys, 0, false), 0)};
  })[0];
}

// Whether each row is the first, or differs from the one before it.
Value starts_of_runs(Builder& builder, Value rows) {
  const Value place = positions(builder, rows.shape()[0]);
  const Value previous = take(builder, rows, maximum(builder, subtract(builder, place, 1), 0), 0);
  Value same = equal(builder, rows, previous);
  if (is_float(rows.dtype())) {
    const Values are_nan = {builder.map(Fn::isnan, {rows}), builder.map(Fn::isnan, {previous})};
    same = builder.map(Fn::logical_or, {same, builder.map(Fn::logical_and, are_nan)});
  }
  const Value differs = builder.map(Fn::logical_not, {reduce(builder, Fn::logical_and, same, {1}, false)});
  return builder.map(Fn::logical_or, {differs, equal(builder, place, 0)});
}

}  // namespace

Unique unique(Builder& builder, Value x, std::int64_t axis, bool sorted, const std::string& size_hint) {
  const Value slices = moveaxis(builder, x.dtype() == DType::boolean ? builder.cast(x, DType::u8) : x, axis, 0);
  const Dim length = slices.shape()[0];
  const Value rows =
      builder.reshape(slices, {length, element_count(Shape(slices.shape().begin() + 1, slices.shape().end()))});
  const Value order = order_of_rows(builder, rows);
  const Value starts = starts_of_runs(builder, take(builder, rows, order, 0));
  const Value run = subtract(builder, cumulative(builder, Fn::add, builder.cast(starts, DType::i64), 0), 1);

  Value first = take(builder, order, nonzero(builder, starts, size_hint)[0], 0);
  Value inverse = scatter(builder, zeros(builder, {length}, DType::i64), run, {order}, 0);
  if (!sorted) {
    const Value by_arrival = argsort(builder, first, 0, false);
    const Value renumbered = scatter(builder, zeros(builder, first.shape(), DType::i64),
                                     positions(builder, first.shape()[0]), {by_arrival}, 0);
    first = take(builder, first, by_arrival, 0);
    inverse = take(builder, renumbered, inverse, 0);
  }
  const Value none = zeros(builder, first.shape(), DType::i64);
  const Value counts = scatter(builder, none, builder.size(1), {inverse}, 0, Fn::add);
  return {take(builder, x, first, axis), first, inverse, counts};
}

}  // namespace ingot::ops

namespace ingot::table {

void add_unique_operators(Table& table) {
  table
      .add_many("unique",
                "The distinct elements of x, or its distinct slices along an axis. On request also where each first "
                "occurs, which of them is at each place, and their counts",
                {input("x"), defaulted("return_index", Kind::flag, false),
                 defaulted("return_inverse", Kind::flag, false), defaulted("return_counts", Kind::flag, false),
                 defaulted("axis", Kind::integer), defaulted("sorted", Kind::flag, true)},
                [](Builder& builder, Inputs in, Settings at) {
                  const bool whole = !at.has("axis");
                  const ops::Unique found = ops::unique(builder, whole ? ops::flatten(builder, in[0]) : in[0],
                                                        whole ? 0 : at.integer("axis"), at.flag("sorted"));
                  Values results = {found.values};
                  if (at.flag("return_index")) results.push_back(found.first);
                  if (at.flag("return_inverse"))
                    results.push_back(whole ? builder.reshape(found.inverse, in[0].shape()) : found.inverse);
                  if (at.flag("return_counts")) results.push_back(found.counts);
                  return results;
                })
      .results = Operator::kAnyNumber;
}

}  // namespace ingot::table
