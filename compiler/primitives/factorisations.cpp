// Linear systems and Cholesky factors. The reference works in f64, and judges a pivot by the precision of its own type.
#include <cmath>
#include <limits>

#include "compiler/primitives/family.h"
#include "compiler/support/shape_error.h"

namespace ingot::primitives {
namespace {

Types infer_square(const Node& node) {
  const Type& a = node.inputs[0].type();
  if (a.dtype != DType::f32 && a.dtype != DType::f64)
    fail("{} takes f32 or f64, not {}", operator_name(node), to_string(a));
  if (a.rank() < 2 || a.shape.back() != a.shape.end()[-2])
    fail_on_shape("{} takes square matrices, not {}", operator_name(node), to_string(a));
  return {a};
}

Types infer_solve(const Node& node) {
  expect_inputs(node, 2);
  const Type a = infer_square(node)[0], &b = node.inputs[1].type();
  expect_same_dtype(node, node.inputs[0], node.inputs[1]);
  if (b.rank() != a.rank() || !std::equal(a.shape.begin(), a.shape.end() - 1, b.shape.begin()))
    fail_on_shape("cannot solve {} for {}: only their last axes may differ", to_string(a), to_string(b));
  return {b};
}

Types infer_cholesky(const Node& node) {
  expect_inputs(node, 1);
  return infer_square(node);
}

double precision_of(const Array& array) {
  return array.dtype() == DType::f32 ? std::numeric_limits<float>::epsilon() : std::numeric_limits<double>::epsilon();
}

// Turns b into the solution, and a into its factors. False if it is singular.
bool eliminate(double* a, double* b, std::int64_t n, std::int64_t width, double precision) {
  for (std::int64_t k = 0; k < n; ++k) {
    std::int64_t best = k;
    for (std::int64_t i = k; i < n; ++i) {
      if (std::abs(a[i * n + k]) > std::abs(a[best * n + k]) || std::isnan(a[i * n + k])) best = i;
    }
    for (std::int64_t j = 0; j < n; ++j) std::swap(a[k * n + j], a[best * n + j]);
    for (std::int64_t j = 0; j < width; ++j) std::swap(b[k * width + j], b[best * width + j]);
    double terms = 0;
    for (std::int64_t j = 0; j < k; ++j) terms += std::abs(a[k * n + j] * a[j * n + k]);
    if (std::abs(a[k * n + k]) <= precision * terms) return false;
    for (std::int64_t i = k + 1; i < n; ++i) {
      const double factor = a[i * n + k] /= a[k * n + k];
      for (std::int64_t j = k + 1; j < n; ++j) a[i * n + j] -= factor * a[k * n + j];
      for (std::int64_t j = 0; j < width; ++j) b[i * width + j] -= factor * b[k * width + j];
    }
  }
  for (std::int64_t at = n * width; at-- > 0;) {
    const std::int64_t i = at / width;
    for (std::int64_t k = i + 1; k < n; ++k) b[at] -= a[i * n + k] * b[at + (k - i) * width];
    b[at] /= a[i * n + i];
  }
  return true;
}

Array evaluate_solve(const Node&, Arrays inputs, const Sizes&) {
  std::vector<double> a = inputs[0].reals(), b = inputs[1].reals();
  const std::int64_t n = inputs[0].shape().back(), width = inputs[1].shape().back();
  for (std::int64_t i = 0; i * n * width < std::ssize(b); ++i) {
    double* const x = &b[i * n * width];
    if (!eliminate(&a[i * n * n], x, n, width, precision_of(inputs[0]))) std::fill_n(x, n * width, HUGE_VAL);
  }
  return Array::from_reals(inputs[1].dtype(), inputs[1].shape(), b);
}

bool factor_in_place(double* a, std::int64_t n, double precision) {
  for (std::int64_t i = 0; i < n; ++i) {
    for (std::int64_t j = 0; j <= i; ++j) {
      double rest = a[i * n + j];
      for (std::int64_t k = 0; k < j; ++k) rest -= a[i * n + k] * a[j * n + k];
      if (j == i && rest <= precision * a[i * n + i]) return false;
      a[i * n + j] = j == i ? std::sqrt(rest) : rest / a[j * n + j];
    }
    std::fill(a + i * n + i + 1, a + (i + 1) * n, 0);
  }
  return true;
}

Array evaluate_cholesky(const Node&, Arrays inputs, const Sizes&) {
  std::vector<double> a = inputs[0].reals();
  const std::int64_t n = inputs[0].shape().back();
  for (std::size_t at = 0; at < a.size(); at += n * n) {
    if (!factor_in_place(&a[at], n, precision_of(inputs[0]))) std::fill_n(&a[at], n * n, HUGE_VAL);
  }
  return Array::from_reals(inputs[0].dtype(), inputs[0].shape(), a);
}

Dim cholesky_flops(const Node& node) {
  return floor_divide(element_count(node.inputs[0].shape()) * node.inputs[0].shape().back(), 3);
}

Dim solve_flops(const Node& node) {
  return 2 * (cholesky_flops(node) + element_count(node.inputs[0].shape()) * node.inputs[1].shape().back());
}

// The arithmetic of stacks of matrices.
struct Algebra {
  Builder& builder;

  Formula turned(Value x) const { return {builder, with_axis_moved(builder, x, x.rank() - 1, x.rank() - 2)}; }
  Formula times(Value a, Value b) const { return {builder, builder.add(Op::dot, {a, b})}; }
  Formula solved(Value a, Value b) const { return {builder, builder.add(Op::solve, {a, b})}; }

  // inv(a) @ x @ transpose(inv(a))
  Formula solved_both_sides(Value a, Value x) const { return turned(solved(a, turned(solved(a, x)))); }

  // The lower triangle, with half of the diagonal.
  Formula lower_half(const Formula& x) const {
    const int rank = x.value.rank();
    const Formula row = backward::positions(builder, x.value.shape().back(), rank - 2, rank),
                  column = backward::positions(builder, x.value.shape().back(), rank - 1, rank);
    return choose(row > column, x, choose(equals(row, column), x * 0.5, 0));
  }
};

void solve_gradient(Backward& back) {
  const Algebra algebra{back.builder};
  const Formula share = algebra.solved(algebra.turned(back.node.inputs[0]), back.cotangent);
  if (back.wants(0)) back.give(0, -algebra.times(share, algebra.turned(back.node.output())));
  if (back.wants(1)) back.give(1, share);
}

Value solve_tangent(const Forward& forward) {
  const Algebra algebra{forward.builder};
  Value change = forward.tangents[1];
  if (forward.tangents[0]) {
    const Formula moved = algebra.times(forward.tangents[0], forward.node.output());
    change = change ? forward(change) - moved : -moved;
  }
  return algebra.solved(forward.node.inputs[0], change);
}

// Where all rows share the matrix, they are more columns of one system.
Value solve_batch(const Batch& batch) {
  if (batch.has_rows(0)) return batch_alike(batch);
  Builder& builder = batch.builder;
  Shape wide = batch.node.output().shape();
  wide.back() = wide.back() * batch.count;
  const std::int64_t place = std::ssize(wide) - 1;
  const Value beside = with_axis_moved(builder, batch.inputs[1], 0, place);
  const Value x = builder.add(Op::solve, {batch.inputs[0], backward::reshaped(builder, beside, wide)});
  return with_axis_moved(builder, backward::reshaped(builder, x, beside.shape()), place, 0);
}

void cholesky_gradient(Backward& back) {
  const Algebra algebra{back.builder};
  const Formula upper = algebra.turned(back.node.output());
  const Formula share = algebra.solved_both_sides(upper, algebra.lower_half(algebra.times(upper, back.cotangent)));
  back.give(0, algebra.lower_half(share + algebra.turned(share)));
}

Value cholesky_tangent(const Forward& forward) {
  const Algebra algebra{forward.builder};
  const Value lower = forward.node.output();
  const Formula half = algebra.lower_half(forward(forward.tangents[0]));
  return algebra.times(lower, algebra.lower_half(algebra.solved_both_sides(lower, half + algebra.turned(half))));
}

}  // namespace

std::vector<Primitive> factorisations() {
  return {
      {Op::solve,
       "solve_unchecked",
       Trait::library,
       {},
       {},
       infer_solve,
       evaluate_solve,
       solve_gradient,
       solve_tangent,
       solve_batch,
       solve_flops},
      {Op::cholesky,
       "cholesky_unchecked",
       Trait::library,
       {},
       {},
       infer_cholesky,
       evaluate_cholesky,
       cholesky_gradient,
       cholesky_tangent,
       batch_alike,
       cholesky_flops},
  };
}

}  // namespace ingot::primitives
