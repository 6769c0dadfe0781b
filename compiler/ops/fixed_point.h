// Scaling i32 tensors with integers alone, rounded as TensorFlow Lite rounds: once after the multiplication, with
// halves up, and again after the shift, with halves away from zero.
#pragma once

#include "compiler/ops/elementwise.h"

namespace ingot::ops {

// multiplier * 2^(shift - 31), where the shift is from -31 to 31.
struct FixedScale {
  std::int32_t multiplier = 0;
  int shift = 0;

  friend bool operator==(const FixedScale&, const FixedScale&) = default;
};
// One for all elements, or one for each place along the last axis.
using FixedScales = std::vector<FixedScale>;

// The multiplier has 31 significant bits. A scale below 2^-32 becomes 0, and one that is too large throws an Error.
FixedScale to_fixed_scale(double scale);

// a * b / 2^31, rounded with halves up. It saturates.
Value fixed_multiply(Builder& builder, Value a, Operand b);

// x / 2^count, rounded with halves away from zero. The count is from 0 to 31.
Value rounding_shift(Builder& builder, Value x, Operand count);

// A positive shift comes first, and wraps.
Value rescale(Builder& builder, Value x, const FixedScales& scales);

// The integers that a quantised result may take.
struct FixedRange {
  DType dtype;
  std::int32_t zero_point, low, high;
};

// rescale(x) + zero_point, limited to the range.
Value requantize(Builder& builder, Value x, const FixedScales& scales, const FixedRange& range);

}  // namespace ingot::ops
