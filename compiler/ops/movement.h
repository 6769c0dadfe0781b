// Operators that rearrange elements. Axes may be negative, and names mean what they mean in NumPy.
#pragma once

#include "compiler/ir/builder.h"

namespace ingot::ops {

// Both throw an Error for an axis out of range, and the second also for a repeated one.
int normalize_axis(std::int64_t axis, int rank);
Ints normalize_axes(const Ints& axes, int rank);

// One size may be -1. With `zero_copies`, as in ONNX, a 0 stands for x's own size on that axis.
Value reshape(Builder& builder, Value x, const Shape& shape, bool zero_copies = false);
Value flatten(Builder& builder, Value x);
Value squeeze(Builder& builder, Value x, const Ints& axes);
Value squeeze(Builder& builder, Value x);  // Every axis of size 1. Throws an Error if an open one might be.
Value expand_dims(Builder& builder, Value x, const Ints& axes);
Value with_rank(Builder& builder, Value x, int rank);  // Adds leading axes of size 1.
// x with one axis relabelled as `size`. `what` begins the message if the two differ, now or at run time.
Value with_size(Builder& builder, Value x, int axis, const Dim& size, const std::string& what);
Value with_shape(Builder& builder, Value x, const Shape& shape, const std::string& what);

Value transpose(Builder& builder, Value x, const Ints& axes);
Value swapaxes(Builder& builder, Value x, std::int64_t first, std::int64_t second);
Value moveaxis(Builder& builder, Value x, std::int64_t source, std::int64_t destination);

// `count` elements of one axis, from `start`. The caller makes sure that they exist.
Value narrow(Builder& builder, Value x, int axis, const Dim& start, const Dim& count, std::int64_t step = 1);
Value flip(Builder& builder, Value x, const Ints& axes);
Value roll(Builder& builder, Value x, Value shift, std::int64_t axis);

Value concatenate(Builder& builder, Values values, std::int64_t axis);
Value stack(Builder& builder, Values values, std::int64_t axis);
Values split(Builder& builder, Value x, const Shape& lengths, std::int64_t axis);
Values split_evenly(Builder& builder, Value x, std::int64_t sections, std::int64_t axis);
Value tile(Builder& builder, Value x, Shape repeats);
Value repeat(Builder& builder, Value x, const Dim& repeats, std::int64_t axis);

// `mode` is constant, edge, reflect, symmetric or wrap. A negative amount crops, and a null `value` is zero.
Value pad(Builder& builder, Value x, const Shape& before, const Shape& after, std::string_view mode = "constant",
          Value value = {});

// As split, where one length may be -1 for what the others leave.
Values split_with_rest(Builder& builder, Value x, Shape lengths, int axis);
// Without the axes that are the constant 1. A call in which an open one is 1 fails, since its rank would differ.
Value squeeze_fixed(Builder& builder, Value x);
Value as_matrix(Builder& builder, Value x,
                std::int64_t axis);  // The axes before that one are its rows. It may be the rank.

}  // namespace ingot::ops
