#include "compiler/ops/reduction.h"

#include <algorithm>
#include <limits>

#include "compiler/ops/creation.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/lookup.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/table.h"
#include "compiler/primitives/scalar.h"

namespace ingot::ops {
namespace {

Value finish(Builder& builder, Value reduced, const Ints& axes, bool keepdims) {
  return keepdims ? reduced : squeeze(builder, reduced, axes);
}

// x in the type in which NumPy sums it.
Value countable(Builder& builder, Value x) {
  if (is_unsigned(x.dtype())) return builder.cast(x, DType::u64);
  return is_integer(x.dtype()) || x.dtype() == DType::boolean ? builder.cast(x, DType::i64) : x;
}

Dim reduced_count(Value x, const Ints& axes) {
  return element_count(permute(x.shape(), normalize_axes(axes, x.rank())));
}

Value extreme_position(Builder& builder, Fn function, Value x, std::int64_t axis, bool keepdims, bool last) {
  const int along = normalize_axis(axis, x.rank());
  const Dim size = x.shape()[along];
  builder.require_less_equal(
      1, size, fmt::format("axis {} of {} is empty, so it has no {}", along, to_string(x.type()), name_of(function)));
  if (x.dtype() == DType::boolean) x = builder.cast(x, DType::u8);
  Value hit = equal(builder, x, reduce(builder, function, x, {along}));
  if (is_float(x.dtype())) hit = builder.map(Fn::logical_or, {hit, builder.map(Fn::isnan, {x})});
  // Narrow positions fill a vector as f32 elements do.
  const DType dtype = size.high() <= std::numeric_limits<std::int32_t>::max() ? DType::i32 : DType::i64;
  const Value candidates = where(builder, hit, positions(builder, size, along, x.rank(), dtype),
                                 size_as(builder, last ? Dim(0) : size, dtype));
  return finish(builder,
                builder.cast(reduce(builder, last ? Fn::maximum : Fn::minimum, candidates, {along}), DType::i64),
                {along}, keepdims);
}

}  // namespace

Value reduce(Builder& builder, Fn function, Value x, const Ints& axes, bool keepdims) {
  Ints sorted = normalize_axes(axes, x.rank());
  if (sorted.empty()) return x;
  std::ranges::sort(sorted);
  if (x.dtype() == DType::boolean && function == Fn::maximum) function = Fn::logical_or;
  if (x.dtype() == DType::boolean && function == Fn::minimum) function = Fn::logical_and;
  return finish(builder, builder.cast(builder.reduce(function, widen(builder, x), sorted), x.dtype()), sorted,
                keepdims);
}

Value sum(Builder& builder, Value x, const Ints& axes, bool keepdims) {
  return reduce(builder, Fn::add, x, axes, keepdims);
}

Value mean(Builder& builder, Value x, const Ints& axes, bool keepdims) {
  const Value total = sum(builder, is_float(x.dtype()) ? widen(builder, x) : countable(builder, x), axes);
  const Value count = size_as(builder, reduced_count(x, axes), total.dtype());
  const Value result = builder.map(is_float(x.dtype()) ? Fn::divide : Fn::truncate_divide, {total, count});
  return finish(builder, builder.cast(result, x.dtype()), axes, keepdims);
}

Value variance(Builder& builder, Value x, const Ints& axes, bool keepdims, double ddof) {
  const Value wide = widen(builder, x);
  const Value centred = subtract(builder, wide, mean(builder, wide, axes));
  Value count = size_as(builder, reduced_count(x, axes), wide.dtype());
  if (ddof != 0) count = maximum(builder, subtract(builder, count, ddof), 0);
  return finish(
      builder, builder.cast(divide(builder, sum(builder, multiply(builder, centred, centred), axes), count), x.dtype()),
      axes, keepdims);
}

Value exponent_shift(Builder& builder, Value x, const Ints& axes) {
  return builder.map(Fn::stop_gradient, {reduce(builder, Fn::maximum, x, axes)});
}

Value log_of_shifted_sum(Builder& builder, Value shifted, const Ints& axes) {
  // Each largest element adds exactly 1, beside which the others would be rounded away. So those are counted apart.
  // They are found among the powers, which a gradient stores anyway, so that `shifted` need not be stored too.
  const Value powers = builder.map(Fn::exp, {shifted});
  const Value is_largest = where(builder, equal(builder, powers, 1), builder.scalar(shifted.dtype(), 1), 0);
  const Value rest = sum(builder, subtract(builder, powers, is_largest), axes);
  const Value ties = subtract(builder, sum(builder, is_largest, axes), 1);
  return builder.map(Fn::log1p, {add(builder, rest, ties)});
}

Value logarithm(Builder& builder, Value x) {
  const auto uncast = [](Value value) {
    const Node* cast = value.map_if(Fn::cast);
    return cast != nullptr && is_float(cast->inputs[0].dtype()) ? cast->inputs[0] : value;
  };
  const auto reduction = [&](Value value, Fn function) {
    const Node* node = uncast(value).node_if(Op::reduce);
    return node != nullptr && node->function() == function ? node : nullptr;
  };
  const Node* total = is_float(x.dtype()) ? reduction(x, Fn::add) : nullptr;
  const Node* power = total != nullptr ? uncast(total->inputs[0]).map_if(Fn::exp) : nullptr;
  const Node* shifted = power != nullptr ? power->inputs[0].map_if(Fn::subtract) : nullptr;
  const Node* largest = shifted != nullptr ? reduction(shifted->inputs[1], Fn::maximum) : nullptr;
  if (largest == nullptr || uncast(largest->inputs[0]) != uncast(shifted->inputs[0]) ||
      largest->as<op::Reduce>().axes != total->as<op::Reduce>().axes)
    return elementwise(builder, Fn::log, {x});
  const Ints& axes = total->as<op::Reduce>().axes;
  return builder.cast(log_of_shifted_sum(builder, widen(builder, shifted->output()), axes), x.dtype());
}

Value logsumexp(Builder& builder, Value x, const Ints& axes, bool keepdims) {
  const Value wide = is_float(x.dtype()) ? widen(builder, x) : builder.cast(x, DType::f64);
  const Value largest = exponent_shift(builder, wide, axes);
  // Subtracting an infinite maximum would turn a well-defined result into NaN.
  const Value shift = where(builder, builder.map(Fn::isinf, {largest}), 0, largest);
  const Value rest = log_of_shifted_sum(builder, subtract(builder, wide, shift), axes);
  return finish(builder, builder.cast(add(builder, rest, shift), x.dtype()), axes, keepdims);
}

Value argmax(Builder& builder, Value x, std::int64_t axis, bool keepdims, bool last) {
  return extreme_position(builder, Fn::maximum, x, axis, keepdims, last);
}

Value argmin(Builder& builder, Value x, std::int64_t axis, bool keepdims, bool last) {
  return extreme_position(builder, Fn::minimum, x, axis, keepdims, last);
}

Value cumulative(Builder& builder, Fn function, Value x, std::int64_t axis, bool exclusive, bool reverse) {
  const int along = normalize_axis(axis, x.rank());
  if (reverse)
    return flip(builder, cumulative(builder, function, flip(builder, x, {along}), along, exclusive), {along});
  if (exclusive) {
    Shape before(x.rank(), 0);
    before[along] = 1;
    const Value shifted = pad(builder, x, before, Shape(x.rank(), 0), "constant",
                              builder.constant(reducer_identity(function, x.dtype())));
    x = narrow(builder, shifted, along, 0, x.shape()[along]);
  }
  return builder.cast(builder.add(op::Cumulative{function, along}, {widen(builder, x)}), x.dtype());
}

Value argsort(Builder& builder, Value x, std::int64_t axis, bool descending) {
  return builder.add(op::Sort{normalize_axis(axis, x.rank()), descending}, {x});
}

Value sort(Builder& builder, Value x, std::int64_t axis, bool descending) {
  return gather_elements(builder, x, argsort(builder, x, axis, descending), axis);
}

Values top_k(Builder& builder, Value x, const Dim& k, std::int64_t axis, bool largest) {
  const int along = normalize_axis(axis, x.rank());
  const std::string message =
      fmt::format("cannot take the top {} along axis {} of {}", to_string(k), along, to_string(x.type()));
  builder.require_less_equal(0, k, message);
  builder.require_less_equal(k, x.shape()[along], message);
  const Value indices = narrow(builder, argsort(builder, x, along, largest), along, 0, k);
  return {gather_elements(builder, x, indices, along), indices};
}

}  // namespace ingot::ops

namespace ingot::table {
namespace {

Ints axes_of(Value x, Settings at) { return at.has("axis") ? at.integers("axis") : identity_permutation(x.rank()); }

Value accumulated(Builder& builder, Value x, Settings at) {
  return at.has("dtype") ? builder.cast(x, at.dtype("dtype")) : ops::countable(builder, x);
}

Value real_only(Value x, std::string_view name) {
  if (!is_float(x.dtype()))
    throw Error(fmt::format("{} takes floats, not {}", name, to_string(x.type())), "cast it first, as in f32(x)");
  return x;
}

Value reduce(Builder& builder, Fn function, Value x, Settings at) {
  return ops::reduce(builder, function, x, axes_of(x, at), at.flag("keepdims"));
}

Value variance(Builder& builder, Value x, Settings at) {
  return ops::variance(builder, x, axes_of(x, at), at.flag("keepdims"), at.real("ddof"));
}

// With no axis, NumPy looks through the flattened tensor.
Value extreme_position(Builder& builder, Fn function, Value x, Settings at) {
  if (at.has("axis"))
    return ops::extreme_position(builder, function, x, at.integer("axis"), at.flag("keepdims"), false);
  const Value position = ops::extreme_position(builder, function, ops::flatten(builder, x), 0, true, false);
  return builder.reshape(position, Shape(at.flag("keepdims") ? x.rank() : 0, 1));
}

Value cumulative(Builder& builder, Fn function, Value x, Settings at) {
  x = accumulated(builder, x, at);
  return at.has("axis") ? ops::cumulative(builder, function, x, at.integer("axis"))
                        : ops::cumulative(builder, function, ops::flatten(builder, x), 0);
}

}  // namespace

void add_reduction_operators(Table& table) {
  const Parameter x = input("x");
  const Parameter keepdims = defaulted("keepdims", Kind::flag, false);
  const Parameter axes = defaulted("axis", Kind::integers);
  const Parameter one_axis = defaulted("axis", Kind::integer);
  const Parameter last_axis = defaulted("axis", Kind::integer, -1);
  const Parameter ddof = defaulted("ddof", Kind::real, 0.0);
  const Parameter descending = defaulted("descending", Kind::flag, false);
  const std::vector<Parameter> usual = {x, axes, keepdims};
  const Parameter dtype = defaulted("dtype", Kind::dtype);
  table.add("sum", "The sum over axes, by default all. With no dtype, integers and bool are widened to i64 or u64",
            {x, axes, keepdims, dtype}, [](Builder& builder, Inputs in, Settings at) {
              return reduce(builder, Fn::add, accumulated(builder, in[0], at), at);
            });
  table.add("prod", "The product over axes, by default all, in the type that sum gives", {x, axes, keepdims, dtype},
            [](Builder& builder, Inputs in, Settings at) {
              return reduce(builder, Fn::multiply, accumulated(builder, in[0], at), at);
            });
  table.add("max", "The largest element over axes, by default all", usual,
            [](Builder& builder, Inputs in, Settings at) { return reduce(builder, Fn::maximum, in[0], at); });
  table.add("min", "The smallest element over axes, by default all", usual,
            [](Builder& builder, Inputs in, Settings at) { return reduce(builder, Fn::minimum, in[0], at); });
  table.add("any", "Whether any element is true", usual, [](Builder& builder, Inputs in, Settings at) {
    return reduce(builder, Fn::logical_or, builder.cast(in[0], DType::boolean), at);
  });
  table.add("all", "Whether every element is true", usual, [](Builder& builder, Inputs in, Settings at) {
    return reduce(builder, Fn::logical_and, builder.cast(in[0], DType::boolean), at);
  });
  table.add("count_nonzero", "The number of elements that are not zero", usual,
            [](Builder& builder, Inputs in, Settings at) {
              return reduce(builder, Fn::add, ops::countable(builder, builder.cast(in[0], DType::boolean)), at);
            });
  table.add("mean", "The average over axes, by default all", usual, [](Builder& builder, Inputs in, Settings at) {
    return ops::mean(builder, real_only(in[0], "mean"), axes_of(in[0], at), at.flag("keepdims"));
  });
  table.add("var", "The variance, dividing by the count less ddof", {x, axes, keepdims, ddof},
            [](Builder& builder, Inputs in, Settings at) { return variance(builder, real_only(in[0], "var"), at); });
  table.add("std", "The standard deviation, dividing by the count less ddof", {x, axes, keepdims, ddof},
            [](Builder& builder, Inputs in, Settings at) {
              const Value wide = ops::widen(builder, real_only(in[0], "std"));
              return builder.cast(builder.map(Fn::sqrt, {variance(builder, wide, at)}), in[0].dtype());
            });
  table.add("logsumexp", "log(sum(exp(x))), without overflow", usual, [](Builder& builder, Inputs in, Settings at) {
    return ops::logsumexp(builder, real_only(in[0], "logsumexp"), axes_of(in[0], at), at.flag("keepdims"));
  });
  table.add("argmax", "The position of the first largest element", {x, one_axis, keepdims},
            [](Builder& builder, Inputs in, Settings at) { return extreme_position(builder, Fn::maximum, in[0], at); });
  table.add("argmin", "The position of the first smallest element", {x, one_axis, keepdims},
            [](Builder& builder, Inputs in, Settings at) { return extreme_position(builder, Fn::minimum, in[0], at); });
  table.add("cumsum", "Running sums along an axis, by default of the flattened x, in the type that sum gives",
            {x, one_axis, dtype},
            [](Builder& builder, Inputs in, Settings at) { return cumulative(builder, Fn::add, in[0], at); });
  table.add("cumprod", "Running products along an axis, by default of the flattened x, in the type that sum gives",
            {x, one_axis, dtype},
            [](Builder& builder, Inputs in, Settings at) { return cumulative(builder, Fn::multiply, in[0], at); });
  table.add("argsort", "The positions that sort x. The sort is stable, and NaN is the largest value",
            {x, last_axis, descending}, [](Builder& builder, Inputs in, Settings at) {
              return ops::argsort(builder, in[0], at.integer("axis"), at.flag("descending"));
            });
  table.add("sort", "x sorted along an axis", {x, last_axis, descending}, [](Builder& builder, Inputs in, Settings at) {
    return ops::sort(builder, in[0], at.integer("axis"), at.flag("descending"));
  });
  table
      .add_many("top_k", "The k largest elements along an axis, best first, and their positions",
                {x, input("k", Literal::index), last_axis, defaulted("largest", Kind::flag, true)},
                [](Builder& builder, Inputs in, Settings at) {
                  if (in[1].rank() != 0 || !is_integer(in[1].dtype()))
                    fail("k must be an integer scalar, not {}", to_string(in[1].type()));
                  const int axis = ops::normalize_axis(at.integer("axis"), in[0].rank());
                  const Dim k = builder.to_size(builder.cast(in[1], DType::i64), "top", in[0].shape()[axis]);
                  return ops::top_k(builder, in[0], k, axis, at.flag("largest"));
                })
      .results = 2;
}

}  // namespace ingot::table
