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

Value gather_along(Call& call) {
  Builder& builder = call.builder;
  const Value x = call.stored(0), indices = call.values(1);
  const int axis = ops::normalize_axis(call.options.integer(0), x.rank());
  const std::int64_t given = call.options.integer(1), shared = given < 0 ? given + indices.rank() : given;
  if (shared < 0 || shared > std::min(axis, indices.rank())) fail("it cannot have {} batch axes", given);
  if (shared == 0) return ops::take(builder, x, indices, axis);
  // Every axis before the gathered one gets an index too, so that they all go together.
  Shape shape = indices.shape();
  shape.insert(shape.begin() + shared, axis - shared, 1);
  Values places;
  for (int i = 0; i < axis; ++i)
    places.push_back(ops::positions(builder, x.shape()[i], i, static_cast<int>(shape.size())));
  places.push_back(builder.reshape(indices, shape));
  return ops::gather(builder, x, places, 0);
}

Values coordinates_in(Builder& builder, Value indices) {
  const int last = ops::normalize_axis(-1, indices.rank());
  const std::int64_t count = indices.shape()[last].value();
  if (count > kLargestRank) fail_on_shape("an index cannot have {} coordinates", count);
  Values coordinates;
  for (std::int64_t i = 0; i < count; ++i)
    coordinates.push_back(ops::squeeze(builder, ops::narrow(builder, indices, last, i, 1), {last}));
  return coordinates;
}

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
  return ops::scatter(call.builder, zeros, updates, coordinates_in(call.builder, call.values(0)), 0,
                      updates.dtype() == DType::boolean ? Fn::logical_or : Fn::add);
}

Value sparse_to_dense(Call& call) {
  Builder& builder = call.builder;
  const Value indices = call.values(0), rest = builder.reshape(call.stored(3), {});
  const Values places = indices.rank() < 2 ? Values{indices} : coordinates_in(builder, indices);
  const Value dense = ops::full(builder, call.sizes(1), rest);
  return ops::scatter(builder, dense, call.stored(2), places, 0);
}

Value reverse_sequences(Call& call) {
  Builder& builder = call.builder;
  const Value x = call.stored(0);
  const int along = ops::normalize_axis(call.options.integer(0), x.rank());
  const int batch = ops::normalize_axis(call.options.integer(1), x.rank());
  Shape shape(x.rank(), 1);
  shape[batch] = x.shape()[batch];
  const Value lengths = builder.reshape(builder.cast(call.values(1), DType::i64), shape);
  const Value places = ops::positions(builder, x.shape()[along], along, x.rank());
  const Value mirrored = ops::subtract(builder, ops::subtract(builder, lengths, 1), places);
  return ops::take_along_axis(builder, x, ops::where(builder, ops::less(builder, places, lengths), mirrored, places),
                              along);
}

Value with_diagonal(Builder& builder, Value x, Value diagonal) {
  const Shape& shape = x.shape();
  const Dim &rows = shape[ops::normalize_axis(-2, x.rank())], &columns = shape.back();
  Shape before(diagonal.rank()), after = before;
  const int last = ops::normalize_axis(-1, diagonal.rank());
  after[last] = columns - diagonal.shape()[last];
  const Value row = ops::expand_dims(builder, ops::pad(builder, diagonal, before, after), {-2});
  return ops::where(builder, ops::eye(builder, rows, columns, 0, DType::boolean), row, x);
}

}  // namespace

void add_index_operators(OperatorTable& table) {
  table.add_for_any_type("GATHER", gather_along);
  table.add_for_any_type("GATHER_ND", [](Call& call) {
    const Value x = call.stored(0);
    return ops::gather(call.builder, x, coordinates_in(call.builder, call.values(1)), 0);
  });
  table.add_for_any_type("EMBEDDING_LOOKUP", look_up_rows, Complex::refused);
  table.add_for_any_type("SCATTER_ND", scatter_into_zeros);
  table.add_for_any_type("SPARSE_TO_DENSE", sparse_to_dense);
  table.add_for_any_type("REVERSE_SEQUENCE", reverse_sequences);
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
    return with_diagonal(call.builder, ops::zeros(call.builder, shape, diagonal.dtype()), diagonal);
  });
  table.add_for_any_type("MATRIX_SET_DIAG", [](Call& call) {
    const Value x = call.stored(0);
    return with_diagonal(call.builder, x, call.stored(1));
  });
}

}  // namespace ingot::tflite
