// Products and convolutions of 8-bit integers, with exact i32 results. They are built from f32 ones, which have the
// tuned kernels and are exact while no sum passes 2^24. A longer sum is cut into pieces that are added as i32.
#pragma once

#include "compiler/ops/convolution.h"

namespace ingot::ops {

// Stands for values - zero_point. Both are i8 or both u8, and the zero point broadcasts or is null.
struct Offset {
  Value values;
  Value zero_point;
};

Value integer_matmul(Builder& builder, const Offset& a, const Offset& b);
// Padding is the zero point.
Value integer_conv(Builder& builder, const Offset& x, const Offset& weights, const Sliding& sliding,
                   std::int64_t groups);

}  // namespace ingot::ops
