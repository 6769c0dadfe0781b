// Tensors made from sizes and scalars alone.
#pragma once

#include "compiler/ir/builder.h"

namespace ingot::ops {

Value full(Builder& builder, const Shape& shape, Value fill_value);
Value zeros(Builder& builder, const Shape& shape, DType dtype);
Value size_as(Builder& builder, const Dim& size, DType dtype);  // A scalar.
// 0, 1, ... count - 1 along `axis` of a tensor of that rank, whose other axes are 1.
Value positions(Builder& builder, const Dim& count, int axis = 0, int rank = 1, DType dtype = DType::i64);

// Scalars of one type. If the length depends on data, it is a new symbol named after `size_hint`, which --dim bounds.
Value arange(Builder& builder, Value start, Value stop, Value step, const std::string& size_hint = "arange");
Value linspace(Builder& builder, Value start, Value stop, const Dim& count, bool endpoint);
Value eye(Builder& builder, const Dim& rows, const Dim& columns, std::int64_t diagonal, DType dtype);
// A bool tensor with a new axis of `depth`, true where the position along it equals the index.
Value one_hot(Builder& builder, Value indices, const Dim& depth, std::int64_t axis);
Value triangle(Builder& builder, Value x, Value diagonal, bool upper);  // tril and triu.

// x with those elements on its diagonal `offset` places above the main one.
Value with_diagonal(Builder& builder, Value x, Value diagonal, std::int64_t offset = 0);
// As numpy.diagonal.
Value diagonal_of(Builder& builder, Value x, std::int64_t offset, std::int64_t row_axis, std::int64_t column_axis);

}  // namespace ingot::ops
