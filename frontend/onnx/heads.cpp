#include "frontend/onnx/heads.h"

#include "compiler/ops/elementwise.h"
#include "compiler/ops/lookup.h"
#include "compiler/ops/movement.h"
#include "compiler/support/shape_error.h"

namespace ingot::onnx {

void expect_rank(Value x, int rank, std::string_view role) {
  if (x.rank() != rank) fail_on_shape("the {} must have {} axes, but is {}", role, rank, to_string(x.type()));
}

Value per_item(Builder& builder, Value vector, const Dim& batch, int axis, int rank, std::string_view role) {
  const std::string what =
      fmt::format("the {} {} do not have one integer for each of the batch", role, to_string(vector.type()));
  if (vector.rank() != 1 || !is_integer(vector.dtype())) throw ShapeError(what);
  Shape shape(rank, 1);
  shape[axis] = batch;
  return builder.reshape(builder.cast(ops::with_size(builder, vector, 0, batch, what), DType::i64), shape);
}

Value split_heads(Builder& builder, Value x, std::int64_t heads, std::string_view role) {
  expect_rank(x, 3, role);
  if (heads < 1) fail("the {} cannot have {} heads", role, heads);
  const Shape& shape = x.shape();
  builder.require_equal(modulo(shape[2], heads), 0,
                        fmt::format("cannot divide the {} {} into {} heads", role, to_string(x.type()), heads));
  return builder.reshape(x, {shape[0], shape[1], heads, floor_divide(shape[2], heads)});
}

Value join_heads(Builder& builder, Value x) {
  return builder.reshape(x, {x.shape()[0], x.shape()[1], x.shape()[2] * x.shape()[3]});
}

Value rows_at(Builder& builder, Value table, Value places) {
  expect_rank(table, 2, "table");
  if (!is_integer(places.dtype())) fail("the rows of a table are chosen by integers, not {}", to_string(places.type()));
  places = builder.cast(places, DType::i64);
  const Value past_the_end = builder.size(table.shape()[0]);
  return ops::take(builder, table, ops::where(builder, ops::less(builder, places, 0), past_the_end, places), 0);
}

Value rows_from(Builder& builder, Value table, const Dim& first, const Dim& count) {
  expect_rank(table, 2, "table");
  builder.require_less_equal(first + count, table.shape()[0],
                             fmt::format("the model has only {} positions", to_string(table.shape()[0])));
  return ops::expand_dims(builder, ops::narrow(builder, table, 0, first, count), {0});
}

std::optional<double> nonzero_scale(Call& call) {
  const double scale = call.real("scale", 0);
  return scale != 0 ? std::optional(scale) : std::nullopt;
}

}  // namespace ingot::onnx
