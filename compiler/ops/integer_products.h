// Products and convolutions of 8-bit integers with zero points, as exact i32 sums. All become one form, u8 by i8 with
// no zero points, which is what processors multiply. What the zero points take away is added to the sums afterwards.
#pragma once

#include "compiler/ops/convolution.h"

namespace ingot::ops {

// Stands for values - zero_point. Both are i8 or both u8, and the zero point broadcasts or is null.
struct Offset {
  Value values;
  Value zero_point;
};

// No sum of this many products of two differences of bytes can wrap.
inline constexpr std::int64_t kLargestSum = (std::int64_t{1} << 31) - 1, kLargestTerm = std::int64_t{255} * 255;
inline constexpr std::int64_t kDeepestExactSum = kLargestSum / kLargestTerm;

// An i8 plus 128, as u8; or a u8 less 128, as i8.
Value flip_sign(Builder& builder, Value x);

// The last step of each is to add a term that depends only on the zero points, the right operand and the bias. The
// bias is i32 that broadcasts against the result, or null.
Value integer_matmul(Builder& builder, const Offset& a, const Offset& b, Value bias = {});
// As the primitive, with channels last, where padding is the zero point. That of x is one number, which must be known
// if there is input dilation. The weights' has an element for all outputs, or for each.
Value integer_conv(Builder& builder, op::Conv conv, const Offset& x, const Offset& weights, Value bias = {});
// As ops::conv, with channels first.
Value integer_conv(Builder& builder, const Offset& x, const Offset& weights, Value bias, const Sliding& sliding,
                   std::int64_t groups);

}  // namespace ingot::ops
