// Reading and writing at places that other tensors give. A negative index counts from the end, and one out of range
// fails the call.
#pragma once

#include "compiler/ir/builder.h"

namespace ingot::ops {

// The primitives, with the indices broadcast together and of any integer type, and `updates` broadcast to fit.
Value gather(Builder& builder, Value x, const Values& indices, std::int64_t axis);
Value scatter(Builder& builder, Value x, Value updates, const Values& indices, std::int64_t axis,
              Fn function = Fn::replace);

Value take(Builder& builder, Value x, Value indices, std::int64_t axis);
// On the other axes, `indices` may be shorter than x, as in ONNX's GatherElements. They are not broadcast.
Value gather_elements(Builder& builder, Value x, Value indices, std::int64_t axis);
Value scatter_elements(Builder& builder, Value x, Value indices, Value updates, std::int64_t axis,
                       Fn function = Fn::replace);
Value take_along_axis(Builder& builder, Value x, Value indices, std::int64_t axis);

// NumPy's repeat, where `repeats` is one integer or has one for each place along the axis.
Value repeat_each(Builder& builder, Value x, Value repeats, std::int64_t axis);
// For each axis, the i64 positions of the elements that are not zero. Their length is a new symbol.
Values nonzero(Builder& builder, Value x, const std::string& size_hint = "found");

// As take, where the first `shared` axes of x and of the indices go together. A negative count is of the indices' axes.
Value take_batched(Builder& builder, Value x, Value indices, std::int64_t axis, std::int64_t shared);
Values coordinates_in(Builder& builder, Value indices);  // Its last axis, as a tensor for each place on it.
// Reverses as much of each line along `axis` as `lengths` has for its place on `batch_axis`.
Value reverse_sequences(Builder& builder, Value x, Value lengths, std::int64_t axis, std::int64_t batch_axis);

}  // namespace ingot::ops
