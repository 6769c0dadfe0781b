// Moving elements between the axes of images: space, channels and the batch.
#pragma once

#include "compiler/ir/builder.h"

namespace ingot::ops {

// For [batch, height, width, channels], in TensorFlow's order: a block's rows, its columns, then the channels.
Value space_to_depth(Builder& builder, Value x, std::int64_t block);
Value depth_to_space(Builder& builder, Value x, std::int64_t block);

// For [..., channels, height, width], in PyTorch's order: the channels, a block's rows, then its columns.
Value pixel_shuffle(Builder& builder, Value x, const Dim& factor);
Value pixel_unshuffle(Builder& builder, Value x, const Dim& factor);
Value channel_shuffle(Builder& builder, Value x, const Dim& groups);  // Of axis 1.

// For [batch, space..., rest...], with an entry of each list for each axis of space. The amounts are padded, or
// cropped.
Value space_to_batch(Builder& builder, Value x, const Ints& blocks, const Shape& before, const Shape& after,
                     Value fill = {});
Value batch_to_space(Builder& builder, Value x, const Ints& blocks, const Shape& before, const Shape& after);

// The amounts before and after each of `count` axes, from a list of each one's two in turn. None may be negative.
std::pair<Shape, Shape> amounts_in_pairs(Builder& builder, const Shape& amounts, std::size_t count);

}  // namespace ingot::ops
