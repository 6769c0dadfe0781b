// NumPy's shorter ways to say what other operators can: stacking, grids, differences and norms.
#include <cmath>

#include "compiler/ops/creation.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/linear.h"
#include "compiler/ops/lookup.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/reduction.h"
#include "compiler/ops/table.h"
#include "compiler/support/shape_error.h"

namespace ingot::table {
namespace {

Values meshgrid(Builder& builder, Inputs in, Settings at) {
  const std::string& indexing = at.text("indexing");
  if (indexing != "xy" && indexing != "ij")
    throw Error(fmt::format("unknown indexing '{}'", indexing), "the choices are xy and ij");
  Values lines;
  for (std::size_t i = 0; i < in.size(); ++i) {
    Shape shape(in.size(), 1);
    shape[indexing == "xy" && in.size() > 1 && i < 2 ? 1 - i : i] = element_count(in[i].shape());
    lines.push_back(builder.reshape(in[i], shape));
  }
  return ops::broadcast_arrays(builder, lines);
}

Values with_least_rank(Builder& builder, Values values, int rank) {
  for (Value& value : values) value = ops::with_rank(builder, value, std::max(value.rank(), rank));
  return values;
}

Value column_stack(Builder& builder, Inputs in, Settings) {
  Values columns = in;
  for (Value& column : columns) {
    if (column.rank() < 2) column = builder.reshape(column, {element_count(column.shape()), 1});
  }
  return ops::concatenate(builder, columns, 1);
}

Value append(Builder& builder, Inputs in, Settings at) {
  if (at.has("axis")) return ops::concatenate(builder, in, at.integer("axis"));
  return ops::concatenate(builder, {ops::flatten(builder, in[0]), ops::flatten(builder, in[1])}, 0);
}

Value diff(Builder& builder, Inputs in, Settings at) {
  constexpr std::int64_t kHighestOrder = 64;
  const std::int64_t order = at.integer("n");
  if (order < 0 || order > kHighestOrder) fail("diff takes an n from 0 to {}, not {}", kHighestOrder, order);
  Value x = in[0];
  const int axis = ops::normalize_axis(at.integer("axis"), x.rank());
  for (std::int64_t i = 0; i < order; ++i) {
    const Dim count = max(x.shape()[axis] - 1, 0);
    x = builder.map(
        x.dtype() == DType::boolean ? Fn::not_equal : Fn::subtract,
        {ops::narrow(builder, x, axis, x.shape()[axis] - count, count), ops::narrow(builder, x, axis, 0, count)});
  }
  return x;
}

Value dot(Builder& builder, Inputs in, Settings) {
  if (in[0].rank() == 0 || in[1].rank() == 0) return ops::multiply(builder, in[0], in[1]);
  if (in[1].rank() > 2) {
    throw ShapeError(fmt::format("dot takes a vector or a matrix on its right, not {}", to_string(in[1].type())),
                     "use a @ b for a batch of products, or einsum");
  }
  return ops::matmul(builder, in[0], in[1]);
}

Value norm(Builder& builder, Inputs in, Settings at) {
  if (!is_float(in[0].dtype())) fail("norm takes floats, not {}", to_string(in[0].type()));
  const Ints axes = at.has("axis") ? at.integers("axis") : identity_permutation(in[0].rank());
  if (at.has("ord") && axes.size() != 1) throw Error("a norm with an `ord` is taken along one axis", "give `axis`");
  const double order = at.has("ord") ? at.real("ord") : 2;
  const auto reduced = [&](Fn function, Value x) {
    return ops::reduce(builder, function, x, axes, at.flag("keepdims"));
  };
  const auto raised = [&](Value x, double power) { return ops::elementwise(builder, Fn::power, {x, power}); };
  Value x = builder.map(Fn::abs, {ops::widen(builder, in[0])});
  if (std::isinf(order)) {
    x = reduced(order > 0 ? Fn::maximum : Fn::minimum, x);
  } else if (order == 0 || order == 1) {
    x = reduced(Fn::add, order == 0 ? builder.map(Fn::sign, {x}) : x);
  } else if (order == 2) {
    x = builder.map(Fn::sqrt, {reduced(Fn::add, ops::multiply(builder, x, x))});
  } else {
    x = raised(reduced(Fn::add, raised(x, order)), 1 / order);
  }
  return builder.cast(x, in[0].dtype());
}

}  // namespace

void add_shorthand_operators(Table& table) {
  const Parameter x = input("x"), arrays = input_list("arrays");
  table.add("array", "A list or a number as a tensor", {x, defaulted("dtype", Kind::dtype)},
            [](Builder& builder, Inputs in, Settings at) {
              return at.has("dtype") ? builder.cast(in[0], at.dtype("dtype")) : in[0];
            });
  table.add("copy", "x itself, since tensors are values", {x}, [](Builder&, Inputs in, Settings) { return in[0]; });
  table.add("flatten", "The elements of x as a vector", {x},
            [](Builder& builder, Inputs in, Settings) { return ops::flatten(builder, in[0]); });
  table.add(
      "flatnonzero", "The positions in the flattened x of the elements that are not zero", {x},
      [](Builder& builder, Inputs in, Settings) { return ops::nonzero(builder, ops::flatten(builder, in[0]))[0]; });
  table
      .add_many("meshgrid", "Each vector repeated over the grid of them all. With xy, the first runs along axis 1",
                {input_list("vectors", Literal::own), defaulted("indexing", Kind::text, "xy")}, meshgrid)
      .results = Operator::kAnyNumber;
  table.add("hstack", "Joins tensors along axis 1, or vectors end to end", {arrays},
            [](Builder& builder, Inputs in, Settings) {
              return ops::concatenate(builder, with_least_rank(builder, in, 1), in[0].rank() > 1 ? 1 : 0);
            });
  table.add("vstack", "Joins tensors along axis 0, with each vector as a row", {arrays},
            [](Builder& builder, Inputs in, Settings) {
              return ops::concatenate(builder, with_least_rank(builder, in, 2), 0);
            });
  table.add("column_stack", "Joins tensors along axis 1, with each vector as a column", {arrays}, column_stack);
  table.add("append", "x followed by the values along an axis; by default both are flattened",
            {x, input("values"), defaulted("axis", Kind::integer)}, append);
  table.add("diff", "Each element less the one before it along an axis, n times over",
            {x, defaulted("n", Kind::integer, 1), defaulted("axis", Kind::integer, -1)}, diff);
  table.add("dot", "a @ b for a vector or a matrix b, and a * b with a scalar", {input("a"), input("b")}, dot);
  table.add(
      "norm", "The Euclidean length over axes, by default all; or along one axis, the norm of order `ord`",
      {x, defaulted("ord", Kind::real), defaulted("axis", Kind::integers), defaulted("keepdims", Kind::flag, false)},
      norm);
}

}  // namespace ingot::table
