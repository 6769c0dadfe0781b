// Operators that read or write at places which other tensors give.
#include <algorithm>

#include "compiler/ops/creation.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/lookup.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/quantization.h"
#include "compiler/support/shape_error.h"
#include "frontend/tflite/hybrid.h"

namespace ingot::tflite {
namespace {

// From a quantised table, it may give real rows.
Value look_up_rows(Call& call) {
  Builder& builder = call.builder;
  const Value ids = call.values(0);
  const Tensor& table = call.input_tensor(1);
  if (is_float(table.dtype) == is_float(call.output_tensor().dtype) && !table.blocks)
    return builder.cast(ops::take(builder, call.stored(1), ids, 0), call.output_tensor().stored_dtype());
  if (!table.is_quantized() || table.quantization.axis != 0) return ops::take(builder, real_values(call, 1), ids, 0);
  // Only the rows that are wanted become real, so the table stays small.
  const Value all = call.values(1);
  require_rank(ids, 1, "the indices");
  const Weights weights = weights_of(call, 1, ops::moveaxis(builder, all, 0, -1));
  const Value rows = ops::take(builder, ops::bitcast(builder, all, DType::i8), ids, 0);
  const Value scales = table.quantization.scales.size() == 1 ? builder.scalar(DType::f32, table.scale())
                                                             : ops::take(builder, weights.scales, ids, 0);
  return ops::dequantize(builder, rows, ops::spread_parameter(builder, scales, rows.shape(), 0), {});
}

Value scatter_into_zeros(Call& call) {
  const Value updates = call.values(1), zeros = ops::zeros(call.builder, call.sizes(2), updates.dtype());
  return ops::scatter(call.builder, zeros, updates, ops::coordinates_in(call.builder, call.values(0)), 0,
                      updates.dtype() == DType::boolean ? Fn::logical_or : Fn::add);
}

Value sparse_to_dense(Call& call) {
  Builder& builder = call.builder;
  const Value indices = call.values(0), rest = builder.reshape(call.stored(3), {});
  const Values places = indices.rank() < 2 ? Values{indices} : ops::coordinates_in(builder, indices);
  const Value dense = ops::full(builder, call.sizes(1), rest);
  return ops::scatter(builder, dense, call.stored(2), places, 0);
}

}  // namespace

void add_index_operators(OperatorTable& table) {
  table.add_for_any_type("GATHER", [](Call& call) {
    const Value x = call.stored(0);
    return ops::take_batched(call.builder, x, call.values(1), call.options.integer(0), call.options.integer(1));
  });
  table.add_for_any_type("GATHER_ND", [](Call& call) {
    const Value x = call.stored(0);
    return ops::gather(call.builder, x, ops::coordinates_in(call.builder, call.values(1)), 0);
  });
  table.add_for_any_type("EMBEDDING_LOOKUP", look_up_rows, Complex::refused);
  table.add_for_any_type("SCATTER_ND", scatter_into_zeros);
  table.add_for_any_type("SPARSE_TO_DENSE", sparse_to_dense);
  table.add_for_any_type("REVERSE_SEQUENCE", [](Call& call) {
    const Value x = call.stored(0);
    return ops::reverse_sequences(call.builder, x, call.values(1), call.options.integer(0), call.options.integer(1));
  });
  table.add_for_any_type(
      "WHERE",
      [](Call& call) {
        return ops::stack(call.builder, ops::nonzero(call.builder, call.values(0), call.layer_name()), 1);
      },
      Complex::refused);
  table.add_for_any_type("MATRIX_DIAG", [](Call& call) {
    const Value diagonal = call.values(0);
    Shape shape = diagonal.shape();
    shape.push_back(diagonal.shape()[ops::normalize_axis(-1, diagonal.rank())]);
    return ops::with_diagonal(call.builder, ops::zeros(call.builder, shape, diagonal.dtype()), diagonal);
  });
  table.add_for_any_type("MATRIX_SET_DIAG", [](Call& call) {
    const Value x = call.stored(0);
    return ops::with_diagonal(call.builder, x, call.stored(1));
  });
}

}  // namespace ingot::tflite
