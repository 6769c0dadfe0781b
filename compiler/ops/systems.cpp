#include "compiler/ops/systems.h"

#include <cmath>

#include "compiler/ops/creation.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/reduction.h"
#include "compiler/ops/table.h"
#include "compiler/support/shape_error.h"

namespace ingot::ops {
namespace {

Value square_matrices(Builder& builder, Value a, std::string_view name) {
  const std::string what = fmt::format("{} takes square matrices, not {}", name, to_string(a.type()));
  if (!is_float(a.dtype()))
    throw Error(fmt::format("{} takes floats, not {}", name, to_string(a.type())), "cast first, as in f32(x)");
  if (a.rank() < 2) throw ShapeError(what);
  return widen(builder, with_size(builder, a, a.rank() - 2, a.shape().back(), what));
}

// The primitives mark a failure with +inf throughout, so one element of each matrix tells.
Value unless_marked(Builder& builder, Value x, const std::string& message) {
  Value corners = x;
  for (const int axis : {x.rank() - 2, x.rank() - 1})
    corners = narrow(builder, corners, axis, 0, min(x.shape()[axis], 1));
  const Value fine = elementwise(builder, Fn::not_equal, {corners, HUGE_VAL});
  builder.add_node(op::Assert{message},
                   {reduce(builder, Fn::logical_and, fine, identity_permutation(x.rank()), false)});
  return x;
}

}  // namespace

Value solve(Builder& builder, Value a, Value b) {
  const std::string what = fmt::format("cannot solve {} for {}", to_string(a.type()), to_string(b.type()));
  if (a.dtype() != b.dtype()) throw Error(what, fmt::format("cast one of them, as in {}(x)", name_of(a.dtype())));
  if (b.rank() == 0) throw ShapeError(what);
  if (b.rank() == 1) return squeeze(builder, solve(builder, a, expand_dims(builder, b, {1})), {-1});
  const DType dtype = a.dtype();
  a = square_matrices(builder, a, "solve");
  b = widen(builder, with_size(builder, b, b.rank() - 2, a.shape().back(), what));
  const Shape leading =
      broadcast_shapes({Shape(a.shape().begin(), a.shape().end() - 2), Shape(b.shape().begin(), b.shape().end() - 2)});
  const auto stacked = [&](Value x) {
    Shape shape = leading;
    shape.insert(shape.end(), x.shape().end() - 2, x.shape().end());
    return broadcast_to(builder, x, shape);
  };
  const Value x = builder.add(Op::solve, {stacked(a), stacked(b)});
  return builder.cast(unless_marked(builder, x, "the matrix is singular"), dtype);
}

Value inverse(Builder& builder, Value a) {
  const Dim n = square_matrices(builder, a, "inv").shape().back();
  return solve(builder, a, eye(builder, n, n, 0, a.dtype()));
}

Value cholesky(Builder& builder, Value a) {
  const Value lower = builder.add(Op::cholesky, {square_matrices(builder, a, "cholesky")});
  return builder.cast(unless_marked(builder, lower, "the matrix is not positive definite"), a.dtype());
}

}  // namespace ingot::ops

namespace ingot::table {

void add_system_operators(Table& table) {
  table.add("solve", "The x for which a @ x is b, a vector or [..., n, k]. A singular matrix fails the call",
            {input("a"), input("b")},
            [](Builder& builder, Inputs in, Settings) { return ops::solve(builder, in[0], in[1]); });
  table.add("inv", "The inverse of each matrix of [..., n, n]. A singular one fails the call", {input("a")},
            [](Builder& builder, Inputs in, Settings) { return ops::inverse(builder, in[0]); });
  table.add("cholesky",
            "The lower Cholesky factor, from the lower triangle. A matrix that is not positive definite fails the call",
            {input("a")}, [](Builder& builder, Inputs in, Settings) { return ops::cholesky(builder, in[0]); });
  table.add("solve_unchecked",
            "solve of [..., n, n] for [..., n, k], which gives +inf throughout for a singular matrix",
            {input("a"), input("b")}, [](Builder& builder, Inputs in, Settings) { return builder.add(Op::solve, in); });
  table.add("cholesky_unchecked", "cholesky, which gives +inf throughout for a matrix that is not positive definite",
            {input("a")}, [](Builder& builder, Inputs in, Settings) { return builder.add(Op::cholesky, in); });
}

}  // namespace ingot::table
