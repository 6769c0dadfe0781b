#include "compiler/ops/creation.h"

#include <cmath>

#include "compiler/interpreter/interpreter.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/lookup.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/sizes.h"
#include "compiler/ops/table.h"
#include "compiler/support/shape_error.h"

namespace ingot::ops {
namespace {

// ceil((stop - start) / step), which may be negative.
Value arange_length(Builder& builder, Value start, Value stop, Value step) {
  if (is_float(start.dtype())) {
    const auto wide = [&](Value x) { return builder.cast(x, DType::f64); };
    return builder.cast(
        builder.map(Fn::ceil, {divide(builder, subtract(builder, wide(stop), wide(start)), wide(step))}), DType::i64);
  }
  const auto wide = [&](Value x) { return builder.cast(x, DType::i64); };
  return builder.map(Fn::negative,
                     {builder.map(Fn::floor_divide, {subtract(builder, wide(start), wide(stop)), wide(step)})});
}

Dim arange_size(Builder& builder, Value start, Value stop, Value step, const std::string& size_hint) {
  if (const auto stride = evaluate_constant(step); stride && stride->real(0) == 0)
    fail("the step of a range cannot be 0");
  if (start.known() && stop.known() && step.known() && is_static(*step.known())) {
    const Dim span = stop.known()->front() - start.known()->front(), stride = step.known()->front();
    return max(stride.value() > 0 ? ceil_divide(span, stride) : ceil_divide(-span, -stride), 0);
  }
  const Value length = maximum(builder, arange_length(builder, start, stop, step), 0);
  if (const auto value = evaluate_constant(length)) return value->integer(0);
  return to_size(builder, length, size_hint);
}

bool is_constant(Value scalar, double number) { return scalar.constant() && scalar.constant()->real(0) == number; }

}  // namespace

Value full(Builder& builder, const Shape& shape, Value fill_value) {
  for (const Dim& size : shape)
    builder.require_less_equal(0, size, fmt::format("the shape {} has a negative size", to_string(shape)));
  return broadcast_to(builder, fill_value, shape);
}

Value zeros(Builder& builder, const Shape& shape, DType dtype) {
  return full(builder, shape, builder.scalar(dtype, 0));
}

Value size_as(Builder& builder, const Dim& size, DType dtype) {
  if (size.is_constant() && is_float(dtype)) return builder.scalar(dtype, static_cast<double>(size.value()));
  return builder.cast(builder.size(size), dtype);
}

Value positions(Builder& builder, const Dim& count, int axis, int rank, DType dtype) {
  Shape shape(rank, 1);
  shape[axis] = count;
  return builder.iota(dtype, shape, axis);
}

Value arange(Builder& builder, Value start, Value stop, Value step, const std::string& size_hint) {
  const DType dtype = start.dtype();
  for (const Value bound : {start, stop, step}) {
    if (bound.rank() != 0 || bound.dtype() != dtype || dtype == DType::boolean) {
      fail("a range takes three numbers of one type, not {}, {} and {}", to_string(start.type()),
           to_string(stop.type()), to_string(step.type()));
    }
  }
  const Dim count = arange_size(builder, start, stop, step, size_hint);
  const Value wide_step = widen(builder, step);
  Value result = positions(builder, count, 0, 1, wide_step.dtype());
  if (!is_constant(step, 1)) result = multiply(builder, result, wide_step);
  if (!is_constant(start, 0)) result = add(builder, result, widen(builder, start));
  return builder.cast(result, dtype);
}

Value linspace(Builder& builder, Value start, Value stop, const Dim& count, bool endpoint) {
  if (start.rank() != 0 || stop.type() != start.type()) {
    fail("linspace takes two scalars of one type, not {} and {}", to_string(start.type()), to_string(stop.type()));
  }
  builder.require_less_equal(0, count, "linspace cannot make a negative number of elements");
  const DType dtype = is_float(start.dtype()) ? start.dtype() : DType::f32;
  const Value first = builder.cast(start, DType::f64);
  const Value span = subtract(builder, builder.cast(stop, DType::f64), first);
  const Value fraction = divide(builder, positions(builder, count, 0, 1, DType::f64),
                                size_as(builder, max(endpoint ? count - 1 : count, 1), DType::f64));
  return builder.cast(add(builder, multiply(builder, fraction, span), first), dtype);
}

Value eye(Builder& builder, const Dim& rows, const Dim& columns, std::int64_t diagonal, DType dtype) {
  builder.require_less_equal(0, min(rows, columns), "eye cannot have a negative size");
  const Value column_of_one = add(builder, positions(builder, rows, 0, 2), builder.size(diagonal));
  return builder.cast(equal(builder, column_of_one, positions(builder, columns, 1, 2)), dtype);
}

Value one_hot(Builder& builder, Value indices, const Dim& depth, std::int64_t axis) {
  if (!is_integer(indices.dtype())) fail("one_hot takes integer indices, not {}", to_string(indices.type()));
  builder.require_less_equal(0, depth, "the depth of one_hot cannot be negative");
  const int rank = indices.rank() + 1;
  const int along = normalize_axis(axis, rank);
  return equal(builder, expand_dims(builder, builder.cast(indices, DType::i64), {along}),
               positions(builder, depth, along, rank));
}

Value triangle(Builder& builder, Value x, Value diagonal, bool upper) {
  const int rank = x.rank();
  if (rank < 2) fail_on_shape("a triangle is taken of a matrix, not of {}", to_string(x.type()));
  if (diagonal && (diagonal.rank() != 0 || !is_integer(diagonal.dtype())))
    fail("a diagonal is an integer scalar, not {}", to_string(diagonal.type()));
  const Value offset = subtract(builder, positions(builder, x.shape()[rank - 1], rank - 1, rank),
                                positions(builder, x.shape()[rank - 2], rank - 2, rank));
  const Value limit = diagonal ? builder.cast(diagonal, DType::i64) : builder.size(0);
  return where(builder, builder.map(upper ? Fn::greater_equal : Fn::less_equal, {offset, limit}), x, 0);
}

Value with_diagonal(Builder& builder, Value x, Value diagonal, std::int64_t offset) {
  const Dim &rows = x.shape()[normalize_axis(-2, x.rank())], &columns = x.shape().back();
  Shape before(diagonal.rank()), after = before;
  const int last = normalize_axis(-1, diagonal.rank());
  before[last] = max(offset, 0);
  after[last] = columns - before[last] - diagonal.shape()[last];
  const Value row = expand_dims(builder, pad(builder, diagonal, before, after), {-2});
  return where(builder, eye(builder, rows, columns, offset, DType::boolean), row, x);
}

Value diagonal_of(Builder& builder, Value x, std::int64_t offset, std::int64_t row_axis, std::int64_t column_axis) {
  const Ints pair = normalize_axes({row_axis, column_axis}, x.rank());
  Ints axes = identity_permutation(x.rank());
  std::erase_if(axes, [&](std::int64_t axis) { return axis == pair[0] || axis == pair[1]; });
  axes.insert(axes.end(), pair.begin(), pair.end());
  const Dim row = max(-Dim(offset), 0), column = max(offset, 0);
  const Value along = positions(builder, max(min(x.shape()[pair[0]] - row, x.shape()[pair[1]] - column), 0));
  const Values places = {add(builder, along, builder.size(row)), add(builder, along, builder.size(column))};
  return gather(builder, builder.transpose(x, axes), places, -2);
}

}  // namespace ingot::ops

namespace ingot::table {
namespace {

Value as_requested(Builder& builder, Value x, Settings at) {
  return at.has("dtype") ? builder.cast(x, at.dtype("dtype")) : x;
}

Value fill_like(Builder& builder, Value x, Value fill_value, Settings at) {
  return ops::full(builder, x.shape(), builder.cast(fill_value, at.has("dtype") ? at.dtype("dtype") : x.dtype()));
}

}  // namespace

void add_creation_operators(Table& table) {
  const Parameter shape = required("shape", Kind::sizes);
  const Parameter dtype = defaulted("dtype", Kind::dtype, DType::f32);
  const Parameter any_dtype = defaulted("dtype", Kind::dtype);
  table.add("zeros", "A tensor of zeros", {shape, dtype}, [](Builder& builder, Inputs, Settings at) {
    return ops::zeros(builder, at.dims("shape"), at.dtype("dtype"));
  });
  table.add("ones", "A tensor of ones", {shape, dtype}, [](Builder& builder, Inputs, Settings at) {
    return ops::full(builder, at.dims("shape"), builder.scalar(at.dtype("dtype"), 1));
  });
  table.add("full", "A tensor filled with one value", {shape, input("fill_value"), any_dtype},
            [](Builder& builder, Inputs in, Settings at) {
              return ops::full(builder, at.dims("shape"), as_requested(builder, in[0], at));
            });
  table.add("zeros_like", "Zeros of the type and shape of x", {input("x"), any_dtype},
            [](Builder& builder, Inputs in, Settings at) {
              return fill_like(builder, in[0], builder.scalar(in[0].dtype(), 0), at);
            });
  table.add("ones_like", "Ones of the type and shape of x", {input("x"), any_dtype},
            [](Builder& builder, Inputs in, Settings at) {
              return fill_like(builder, in[0], builder.scalar(in[0].dtype(), 1), at);
            });
  table.add("full_like", "One value, in the type and shape of x", {input("x"), input("fill_value"), any_dtype},
            [](Builder& builder, Inputs in, Settings at) { return fill_like(builder, in[0], in[1], at); });
  table.add("arange", "Evenly spaced values from start up to stop; with one argument, from 0 up to it",
            {input("start"), optional_input("stop"), optional_input("step"), any_dtype},
            [](Builder& builder, Inputs in, Settings at) {
              const DType type = in[0].dtype();
              const Value start = in[1] ? in[0] : builder.scalar(type, 0);
              const Value step = in[2] ? in[2] : builder.scalar(type, 1);
              return as_requested(builder, ops::arange(builder, start, in[1] ? in[1] : in[0], step), at);
            });
  table.add("linspace", "A given number of evenly spaced values from start to stop",
            {input("start"), input("stop"), defaulted("num", Kind::size, 50), defaulted("endpoint", Kind::flag, true)},
            [](Builder& builder, Inputs in, Settings at) {
              return ops::linspace(builder, in[0], in[1], at.dim("num"), at.flag("endpoint"));
            });
  table.add("eye", "A matrix with ones on diagonal k",
            {required("n", Kind::size), defaulted("m", Kind::size), defaulted("k", Kind::integer, 0), dtype},
            [](Builder& builder, Inputs, Settings at) {
              return ops::eye(builder, at.dim("n"), at.dim(at.has("m") ? "m" : "n"), at.integer("k"),
                              at.dtype("dtype"));
            });
  table.add(
      "one_hot", "A new axis with 1 at each index; an index out of range gives all zeros",
      {input("indices", Literal::index), required("depth", Kind::size), defaulted("axis", Kind::integer, -1), dtype},
      [](Builder& builder, Inputs in, Settings at) {
        return as_requested(builder, ops::one_hot(builder, in[0], at.dim("depth"), at.integer("axis")), at);
      });
  table.add("tril", "x with zeros above diagonal k", {input("x"), optional_input("k", Literal::index)},
            [](Builder& builder, Inputs in, Settings) { return ops::triangle(builder, in[0], in[1], false); });
  table.add("triu", "x with zeros below diagonal k", {input("x"), optional_input("k", Literal::index)},
            [](Builder& builder, Inputs in, Settings) { return ops::triangle(builder, in[0], in[1], true); });
}

}  // namespace ingot::table
