// Linear systems, inverses and determinants. A matrix that has no solution fails the call, in the _ex forms too.
#include "compiler/ops/creation.h"
#include "compiler/ops/determinant.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/systems.h"
#include "frontend/pytorch/operators.h"

namespace ingot::pytorch {
namespace {

Value mirrored(Builder& builder, Value x, bool wanted = true) { return wanted ? ops::swapaxes(builder, x, -1, -2) : x; }

// An _ex form's last result is its `info`, which is 0 wherever the call goes on.
Results with_info(Call& call, Value result) {
  call.ignore({"check_errors"});
  Values values(call.result_count());
  values[0] = result;
  if (values.size() > 1) {
    const Shape& matrices = call.self().shape();
    values.back() = ops::zeros(call.builder, {matrices.begin(), matrices.end() - 2}, DType::i32);
  }
  return values;
}

// a @ x = b, or x @ a = b.
Value solve_on_side(Call& call, Value a, Value b) {
  const bool turns = !call.flag("left", true);
  Builder& builder = call.builder;
  return mirrored(builder, ops::solve(builder, mirrored(builder, a, turns), mirrored(builder, b, turns)), turns);
}

Value triangle_of(Builder& builder, Value x, bool upper, std::int64_t offset = 0) {
  return ops::triangle(builder, x, builder.size(upper ? offset : -offset), upper);
}

Results solve_system(Call& call) {
  const Value a = call.wide(0), b = call.wide(1);
  const bool has_vectors =
      b.rank() == 1 || (b.rank() + 1 == a.rank() && std::equal(b.shape().begin(), b.shape().end(), a.shape().begin()));
  const Value x = solve_on_side(call, a, has_vectors ? ops::expand_dims(call.builder, b, {-1}) : b);
  return with_info(call, has_vectors ? ops::squeeze(call.builder, x, {-1}) : x);
}

Value solve_triangular(Call& call) {
  Builder& builder = call.builder;
  const bool has_ones = call.flag("unitriangular");
  Value a = triangle_of(builder, call.wide(0), call.flag("upper"), has_ones ? 1 : 0);
  if (has_ones) a = ops::add(builder, a, ops::eye(builder, a.shape().back(), a.shape().back(), 0, a.dtype()));
  return solve_on_side(call, a, call.wide(1));
}

Value solve_by_factor(Call& call, Value factor, Value b) {
  Builder& builder = call.builder;
  const Value lower = triangle_of(builder, mirrored(builder, factor, call.flag("upper")), false);
  return ops::solve(builder, mirrored(builder, lower), ops::solve(builder, lower, b));
}

}  // namespace

void add_system_operators(OperatorTable& table) {
  table.add("linalg_solve linalg_solve_ex _linalg_solve_ex", solve_system);
  table.add("linalg_solve_triangular", solve_triangular);
  table.add("linalg_inv linalg_inv_ex inverse",
            [](Call& call) { return with_info(call, ops::inverse(call.builder, call.wide(0))); });
  table.add("linalg_cholesky linalg_cholesky_ex cholesky", [](Call& call) {
    const bool upper = call.flag("upper");
    Builder& builder = call.builder;
    return with_info(call, mirrored(builder, ops::cholesky(builder, mirrored(builder, call.wide(0), upper)), upper));
  });
  table.add("cholesky_solve", [](Call& call) { return solve_by_factor(call, call.wide(1), call.wide(0)); });
  table.add("cholesky_inverse", [](Call& call) {
    const Value factor = call.wide(0);
    const Dim& n = factor.shape().back();
    return solve_by_factor(call, factor, ops::eye(call.builder, n, n, 0, factor.dtype()));
  });
  table.add("linalg_det _linalg_det det", [](Call& call) { return ops::determinant(call.builder, call.wide(0)); });
}

}  // namespace ingot::pytorch
