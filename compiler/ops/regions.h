// Pooling boxes of images, [batch, channels, height, width], to [boxes, channels, rows, columns], as two-stage
// detectors do. A box is [left, top, right, bottom], and `images` says which image each is in. One that is out of range
// fails the call, whereas any box, even NaN, reads inside its image.
#pragma once

#include "compiler/ir/builder.h"

namespace ingot::ops {

struct RegionPooling {
  std::int64_t rows = 1;
  std::int64_t columns = 1;
  double scale = 1;  // From the boxes' coordinates to pixels.
  // For roi_align:
  std::int64_t samples = 0;  // Along each side of a bin. If 0, about one a pixel.
  bool half_pixel = false;
  bool largest = false;  // In place of the mean of the samples, the largest of their weighted corners, as in ONNX.
};

Value roi_align(Builder& builder, Value x, Value boxes, Value images, const RegionPooling& options);
// The largest pixel in each bin, or 0 if it has none.
Value roi_pool(Builder& builder, Value x, Value boxes, Value images, const RegionPooling& options);

}  // namespace ingot::ops
