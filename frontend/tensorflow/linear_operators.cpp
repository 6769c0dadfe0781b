// Products, systems of equations, and parts of matrices.
#include "compiler/ops/creation.h"
#include "compiler/ops/determinant.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/linear.h"
#include "compiler/ops/lookup.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/systems.h"
#include "compiler/support/shape_error.h"
#include "frontend/tensorflow/call.h"

namespace ingot::tensorflow {
namespace {

Value matrices_at(Call& call, int input, bool is_transposed = false) {
  const Value x = call.tensor(input);
  if (x.rank() < 2) fail_on_shape("{} is not a matrix", to_string(x.type()));
  return is_transposed ? ops::swapaxes(call.builder, x, -2, -1) : x;
}

Value matrix_product(Call& call) {
  const Value a = matrices_at(call, 0, call.flag("transpose_a") || call.flag("adj_x"));
  const Value b = matrices_at(call, 1, call.flag("transpose_b") || call.flag("adj_y"));
  const DType dtype = call.dtype("Tout", a.dtype());
  return ops::matmul(call.builder, call.builder.cast(a, dtype), call.builder.cast(b, dtype));
}

Value solve_triangular(Call& call) {
  Builder& builder = call.builder;
  const Value part = ops::triangle(builder, matrices_at(call, 0), builder.size(0), !call.flag("lower", true));
  return ops::solve(builder, call.flag("adjoint") ? ops::swapaxes(builder, part, -2, -1) : part, matrices_at(call, 1));
}

// A negative count keeps its whole triangle.
Value band_part(Call& call) {
  Builder& builder = call.builder;
  const Value x = matrices_at(call, 0);
  const Dim rows = x.shape()[x.rank() - 2], columns = x.shape().back();
  const auto reach = [&](int input) {
    const Value count = builder.cast(call.scalar(input), DType::i64);
    return ops::where(builder, ops::less(builder, count, 0), builder.size(rows + columns), count);
  };
  const auto is_whole = [&](int input) {
    return call.scalar(input).known() && call.scalar(input).known()->front().high() < 0;
  };
  const Value upper = is_whole(1) ? x : ops::triangle(builder, x, builder.map(Fn::negative, {reach(1)}), true);
  return is_whole(2) ? upper : ops::triangle(builder, upper, reach(2), false);
}

std::int64_t diagonal_at(Call& call, int input) {
  const Ints range = input < call.count() ? call.integers(input) : Ints{0};
  if (range.empty() || range.front() != range.back()) call.refuse("a band of diagonals");
  if (range[0] < -kLargestSize || range[0] > kLargestSize) fail("there is no diagonal {}", range[0]);
  return range[0];
}

Value matrix_from_diagonal(Call& call) {
  Builder& builder = call.builder;
  const Value diagonal = call.tensor(0);
  const std::int64_t offset = diagonal_at(call, 1);
  Shape shape = diagonal.shape();
  const Dim length = shape[ops::normalize_axis(-1, diagonal.rank())];
  Dim rows = call.count() > 2 ? call.size(2) : -1, columns = call.count() > 3 ? call.size(3) : -1;
  if (rows == -1 && columns == -1) rows = columns = length + std::abs(offset);
  shape.back() = rows == -1 ? length + max(-offset, 0) : rows;
  shape.push_back(columns == -1 ? length + max(offset, 0) : columns);
  const Value rest = call.count() > 4 ? call.scalar(4) : builder.scalar(diagonal.dtype(), 0);
  return ops::with_diagonal(builder, ops::full(builder, shape, rest), diagonal, offset);
}

Value diagonal_of_matrix(Call& call) {
  const Value x = matrices_at(call, 0);
  if (call.node.op == "DiagPart" && x.rank() != 2) call.refuse("more than 2 axes");
  return ops::diagonal_of(call.builder, x, diagonal_at(call, 1), -2, -1);
}

}  // namespace

void add_linear_operators(OperatorTable& table) {
  table.add("MatMul BatchMatMul BatchMatMulV2 BatchMatMulV3", matrix_product);
  table.add("Einsum", [](Call& call) {
    return ops::einsum(call.builder, call.node.text("equation"), call.tensors(0, call.count()));
  });
  table.add("MatrixSolve", [](Call& call) {
    return ops::solve(call.builder, matrices_at(call, 0, call.flag("adjoint")), matrices_at(call, 1));
  });
  table.add("MatrixTriangularSolve", solve_triangular);
  table.add("MatrixInverse",
            [](Call& call) { return ops::inverse(call.builder, matrices_at(call, 0, call.flag("adjoint"))); });
  table.add("Cholesky", [](Call& call) { return ops::cholesky(call.builder, matrices_at(call, 0)); });
  table.add("MatrixDeterminant", [](Call& call) { return ops::determinant(call.builder, matrices_at(call, 0)); });
  table.add("MatrixBandPart", band_part);
  table.add("MatrixDiag MatrixDiagV2 MatrixDiagV3", matrix_from_diagonal);
  table.add("Diag", [](Call& call) {
    if (call.tensor(0).rank() != 1) call.refuse("more than one axis");
    return matrix_from_diagonal(call);
  });
  table.add("DiagPart MatrixDiagPart MatrixDiagPartV2 MatrixDiagPartV3", diagonal_of_matrix);
  table.add("MatrixSetDiag MatrixSetDiagV2 MatrixSetDiagV3", [](Call& call) {
    return ops::with_diagonal(call.builder, matrices_at(call, 0), call.tensor(1), diagonal_at(call, 2));
  });
}

}  // namespace ingot::tensorflow
