// Convolution and pooling on [batch, channels, space...], as in ONNX and PyTorch. Each wraps a channels-last primitive
// in transposes, which cancel between layers.
#pragma once

#include "compiler/ir/builder.h"

namespace ingot::ops {

// How a window moves. Each list has an entry for every spatial axis, one entry for all of them, or none for the
// default.
struct Sliding {
  Ints strides;
  Ints dilations;
  Shape before;  // Padding.
  Shape after;

  Sliding expanded(int spatial_rank) const;  // With every list at full length. Throws an Error if one cannot be.
};

// `sliding` with the padding that gives ceil(size / stride) results. An odd element goes at the end if `upper`.
Sliding pad_same(const Shape& space, const Shape& window, const Sliding& sliding, bool upper);

// Stands in for adding the primitive, on operands that have their channels last.
using Convolver = std::function<Value(const op::Conv& conv, Value x, Value weights)>;

// The weights are [outputs, channels / groups, window...]. The bias may be null.
Value conv(Builder& builder, Value x, Value weights, Value bias, const Sliding& sliding, std::int64_t groups,
           const Convolver& sums = {});
// The weights are [channels, outputs / groups, window...]. Here padding crops the result, and so may be negative.
Value conv_transpose(Builder& builder, Value x, Value weights, Value bias, const Sliding& sliding, std::int64_t groups);

// With `ceil_mode`, a last window may hang over the padding, provided that it starts before the trailing padding.
Value max_pool(Builder& builder, Value x, const Ints& window, const Sliding& sliding, bool ceil_mode);
Value sum_pool(Builder& builder, Value x, const Ints& window, const Sliding& sliding, bool ceil_mode);
Value average_pool(Builder& builder, Value x, const Ints& window, const Sliding& sliding, bool ceil_mode,
                   bool count_include_pad);

}  // namespace ingot::ops
