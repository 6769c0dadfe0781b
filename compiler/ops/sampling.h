// Reading images, [batch, channels, space...], at coordinates that other tensors give. Any coordinate, even NaN, reads
// inside the image. Each works channels last, where all the channels of a sample are read as vectors.
#pragma once

#include "compiler/ops/convolution.h"

namespace ingot::ops {

struct GridSampling {
  std::string mode = "linear";    // Or nearest, or cubic.
  std::string padding = "zeros";  // Or border, or reflection.
  bool align_corners = false;
};

// The grid is [batch, samples..., axes], with coordinates from -1 to 1 and that of the last axis first.
Value grid_sample(Builder& builder, Value x, Value grid, const GridSampling& options);
// The grid that the matrices `theta`, [batch, axes, axes + 1], make for a result of that shape.
Value affine_grid(Builder& builder, Value theta, const Shape& shape, bool align_corners);

// A convolution whose taps are moved by `offsets`, [batch, offset groups * taps * axes, outputs...], and scaled by
// `mask`, [batch, offset groups * taps, outputs...]. The bias and the mask may be null.
Value deform_conv(Builder& builder, Value x, Value weights, Value offsets, Value bias, Value mask,
                  const Sliding& sliding, std::int64_t groups, std::int64_t offset_groups);

}  // namespace ingot::ops
