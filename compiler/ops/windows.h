// Going back from the windows of an image, [batch, channels, space...], to the places that they cover.
#pragma once

#include "compiler/ops/convolution.h"

namespace ingot::ops {

// For the result `pooled` of max_pool, where in its channel of x each element was first found, as a flat i64 position.
Value max_pool_positions(Builder& builder, Value x, Value pooled, const Ints& window, const Sliding& sliding);

// Adds up the windows in `columns`, [batch, channels * window..., windows], into images of the size `space`.
Value fold(Builder& builder, Value columns, const Shape& space, const Shape& window, const Sliding& sliding);

// The inverse, for images with two axes of space: as [batch, channels, window..., counts...], and as those columns.
Value windows_of(Builder& builder, Value x, const Ints& window, const Sliding& sliding);
Value unfold(Builder& builder, Value x, const Ints& window, const Sliding& sliding);

}  // namespace ingot::ops
