// Reductions, running totals and sorting. A scalar has one axis for these.
#include <cmath>

#include "compiler/ops/elementwise.h"
#include "compiler/ops/lookup.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/reduction.h"
#include "compiler/ops/unique.h"
#include "frontend/pytorch/shared.h"

namespace ingot::pytorch {
namespace {

// No axes means all of them.
Ints reduced_axes(Call& call, Value x) {
  const Ints axes = call.integers("dim");
  return axes.empty() || x.rank() == 0 ? identity_permutation(x.rank()) : axes;
}

Value reduced(Call& call, Fn function, Value x) {
  const Ints axes = reduced_axes(call, x);
  return ops::reduce(call.builder, function, x, axes, call.flag("keepdim"));
}

// Here an empty list of axes reduces none.
Value any_or_all(Call& call) {
  const Value x = call.operand(0, DType::boolean);
  const bool keeps = call.flag("keepdim");
  if (call.has("dim") && call.integers("dim").empty()) return x;
  return ops::reduce(call.builder, call.name() == "any" ? Fn::logical_or : Fn::logical_and, x, reduced_axes(call, x),
                     keeps);
}

// Runs `along` on the axis "dim". The results of a scalar are scalars.
Values along_axis(Call& call, Value x, const std::function<Values(Value, int)>& along) {
  const Value line = ops::with_rank(call.builder, x, 1);
  const Values results = along(line, call.axis("dim", line, -1));
  return x.rank() > 0 ? results : mapped(results, [&](Value y) { return y ? call.builder.reshape(y, {}) : y; });
}

Value as_ordered(Builder& builder, Value x) { return x.dtype() == DType::boolean ? builder.cast(x, DType::u8) : x; }

Value extreme_position(Call& call, Fn function) {
  Builder& builder = call.builder;
  const auto find = function == Fn::maximum ? ops::argmax : ops::argmin;
  const Value x = as_ordered(builder, call.self());
  const bool keeps = call.flag("keepdim");
  if (call.has("dim"))
    return along_axis(call, x, [&](Value y, int axis) { return Values{find(builder, y, axis, keeps, false)}; })[0];
  return builder.reshape(find(builder, ops::flatten(builder, x), 0, false, false), Shape(keeps ? x.rank() : 0, 1));
}

Results extreme(Call& call, Fn function) {
  if (call.has("other")) {
    const Value a = call.wide(0);
    return ops::elementwise(call.builder, function, {a, call.wide("other")});
  }
  return Values{reduced(call, function, call.self()), call.wants(1) ? extreme_position(call, function) : Value()};
}

Results spread(Call& call) {
  Builder& builder = call.builder;
  const Value x = call.wide(0);
  const Ints axes = reduced_axes(call, x);
  const bool keeps = call.flag("keepdim");
  const double correction = call.real("correction", call.flag("unbiased", true) ? 1 : 0);
  const Value variance = ops::variance(builder, x, axes, keeps, correction);
  return Values{call.name().starts_with("std") ? builder.map(Fn::sqrt, {variance}) : variance,
                call.wants(1) ? ops::mean(builder, x, axes, keeps) : Value()};
}

Results sorted(Call& call) {
  call.ignore({"stable"});
  Builder& builder = call.builder;
  return along_axis(call, as_ordered(builder, call.self()), [&](Value x, int axis) {
    const Value order = ops::argsort(builder, x, axis, call.flag("descending"));
    return call.name() == "argsort" ? Values{order} : Values{ops::gather_elements(builder, x, order, axis), order};
  });
}

// The running extremes, and the latest position of each.
Results running_extreme(Call& call) {
  Builder& builder = call.builder;
  return along_axis(call, as_ordered(builder, call.self()), [&](Value x, int axis) {
    const Value best = ops::cumulative(builder, call.name() == "cummax" ? Fn::maximum : Fn::minimum, x, axis);
    const Value is_best =
        builder.map(Fn::logical_or, {ops::equal(builder, x, best), builder.map(Fn::not_equal, {x, x})});
    const Value positions = ops::where(builder, is_best, builder.iota(DType::i64, x.shape(), axis), 0);
    return Values{best, ops::cumulative(builder, Fn::maximum, positions, axis)};
  });
}

// The median is the lower of two middle elements, or NaN if there is one, which sorts last.
Results ranked(Call& call) {
  Builder& builder = call.builder;
  const bool is_median = call.name() == "median", keeps = call.flag("keepdim");
  const Value all = is_median && !call.has("dim") ? ops::flatten(builder, call.self()) : call.self();
  return along_axis(call, all, [&](Value x, int axis) {
    const Dim size = x.shape()[axis], rank = is_median ? floor_divide(size - 1, 2) : call.size("k") - 1;
    builder.require_less_equal(0, min(rank, size - 1 - rank), "there are too few elements");
    Value position = ops::narrow(builder, ops::argsort(builder, x, axis, false), axis, rank, 1);
    if (is_median && is_float(x.dtype())) {
      const Value has_nan = ops::reduce(builder, Fn::logical_or, builder.map(Fn::isnan, {x}), {axis});
      position = ops::where(builder, has_nan, ops::argmax(builder, x, axis, true), position);
    }
    const Values results = {ops::gather_elements(builder, x, position, axis), position};
    return keeps ? results : mapped(results, [&](Value y) { return ops::squeeze(builder, y, {axis}); });
  });
}

Results distinct(Call& call) {
  Builder& builder = call.builder;
  call.ignore({"sorted"});
  const Value x = call.self();
  const bool is_flat = !call.has("dim");
  const ops::Unique found =
      ops::unique(builder, is_flat ? ops::flatten(builder, x) : x, call.integer("dim", 0), true, call.node_name());
  return Values{found.values,
                call.flag("return_inverse")
                    ? builder.reshape(found.inverse, is_flat ? x.shape() : found.inverse.shape())
                    : Value(),
                call.flag("return_counts") ? found.counts : Value()};
}

Value cosine_similarity(Call& call) {
  Builder& builder = call.builder;
  Values pair = ops::broadcast_arrays(builder, {call.wide(0), call.wide(1)});
  const Ints axes = reduced_axes(call, pair[0]);
  const Ints along = call.has("dim") || pair[0].rank() == 0 ? axes : Ints{1};
  for (Value& x : pair)
    x = ops::divide(builder, x, ops::maximum(builder, vector_norm(builder, x, 2, along, true), call.real("eps", 1e-8)));
  return ops::sum(builder, ops::multiply(builder, pair[0], pair[1]), along, false);
}

Value distances(Builder& builder, Value a, Value b, double order) {
  const Value rows = ops::expand_dims(builder, a, {-2});
  return vector_norm(builder, ops::subtract(builder, rows, ops::expand_dims(builder, b, {-3})), order, {-1}, false);
}

// Of each row from each later one.
Value pairwise_distances(Call& call) {
  Builder& builder = call.builder;
  const Value x = call.wide(0), all = ops::flatten(builder, distances(builder, x, x, call.real("p", 2)));
  const Dim rows = size_along(x, 0), pairs = floor_divide(rows * (rows - 1), 2);
  const Value is_later =
      ops::less(builder, builder.iota(DType::i64, {rows, rows}, 0), builder.iota(DType::i64, {rows, rows}, 1));
  const Value order = ops::argsort(builder, builder.cast(ops::flatten(builder, is_later), DType::u8), 0, true);
  return ops::take(builder, all, ops::narrow(builder, order, 0, 0, pairs), 0);
}

}  // namespace

Value vector_norm(Builder& builder, Value x, double order, const Ints& axes, bool keepdims) {
  const auto total = [&](Value terms) { return ops::sum(builder, terms, axes, keepdims); };
  if (order == 2) return builder.map(Fn::sqrt, {total(ops::multiply(builder, x, x))});
  if (order == 0) return total(builder.cast(ops::elementwise(builder, Fn::not_equal, {x, 0}), x.dtype()));
  const Value sizes = builder.map(Fn::abs, {x});
  if (order == 1) return total(sizes);
  if (std::isinf(order)) return ops::reduce(builder, order > 0 ? Fn::maximum : Fn::minimum, sizes, axes, keepdims);
  return ops::elementwise(builder, Fn::power, {total(ops::elementwise(builder, Fn::power, {sizes, order})), 1 / order});
}

void add_reduction_operators(OperatorTable& table) {
  // An operand is first rounded to the result's type, which may be narrower.
  const auto summand = [](Call& call) { return call.builder.cast(call.operand(0, call.dtype()), call.wide_dtype()); };
  table.add(
      "sum", [=](Call& call) { return reduced(call, Fn::add, summand(call)); }, Sharing::never, Complex::by_parts);
  table.add("prod", [=](Call& call) { return reduced(call, Fn::multiply, summand(call)); });
  table.add("count_nonzero", [](Call& call) {
    return reduced(call, Fn::add, call.builder.cast(call.operand(0, DType::boolean), DType::i64));
  });
  table.add("mean logsumexp", [](Call& call) {
    const Value x = call.wide(0);
    const Ints axes = reduced_axes(call, x);
    return (call.name() == "mean" ? ops::mean : ops::logsumexp)(call.builder, x, axes, call.flag("keepdim"));
  });
  table.add("any all", any_or_all);
  table.add("max amax", [](Call& call) { return extreme(call, Fn::maximum); });
  table.add("min amin", [](Call& call) { return extreme(call, Fn::minimum); });
  table.add("aminmax", [](Call& call) {
    return Values{reduced(call, Fn::minimum, call.self()), reduced(call, Fn::maximum, call.self())};
  });
  table.add("argmax", [](Call& call) { return extreme_position(call, Fn::maximum); });
  table.add("argmin", [](Call& call) { return extreme_position(call, Fn::minimum); });
  table.add("var std var_mean std_mean", spread);
  table.add("linalg_vector_norm norm", [](Call& call) {
    const Value x = call.wide(0);
    const Ints axes = reduced_axes(call, x);
    const double order = call.real(call.name() == "norm" ? "p" : "ord", 2);
    return vector_norm(call.builder, x, order, axes, call.flag("keepdim"));
  });
  table.add("cosine_similarity", cosine_similarity);
  table.add("cdist _cdist_forward", [](Call& call) {
    call.ignore({"compute_mode"});
    const Value a = call.wide(0), b = call.wide(1);
    return distances(call.builder, a, b, call.real("p", 2));
  });
  table.add("pdist _pdist_forward", pairwise_distances);
  table.add("cumsum cumprod", [=](Call& call) {
    return along_axis(call, summand(call), [&](Value x, int axis) {
      return Values{ops::cumulative(call.builder, call.name() == "cumsum" ? Fn::add : Fn::multiply, x, axis)};
    });
  });
  table.add("cummax cummin", running_extreme);
  table.add("median kthvalue", ranked);
  table.add("_unique _unique2 unique_dim", distinct);
  table.add("sort argsort", sorted);
  table.add("topk", [](Call& call) {
    call.ignore({"sorted"});
    return along_axis(call, call.self(), [&](Value x, int axis) {
      const Dim count = call.size("k");
      return ops::top_k(call.builder, x, count, axis, call.flag("largest", true));
    });
  });
}

}  // namespace ingot::pytorch
