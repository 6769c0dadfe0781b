// Narrowing to a few bits, and the way back. A quantised q stands for (q - zero_point) * scale, and a null zero point
// is 0. Scales and zero points broadcast against their tensor.
#pragma once

#include "compiler/ir/builder.h"

namespace ingot::ops {

// To a storage float, where what is too large for it, infinity included, becomes its largest value.
Value cast_saturating(Builder& builder, Value x, DType dtype);
// The magnitude of x as f8e8m0. `rounding` is up, down or nearest. What is out of range is NaN unless `saturate`.
Value cast_to_power_of_two(Builder& builder, Value x, std::string_view rounding, bool saturate);
Value bitcast(Builder& builder, Value x, DType dtype);

// A scale or zero point as ONNX gives it, made to broadcast against `shape`. It is one element, or one for each place
// along `axis`, or with a block size, one for each block along that axis and each place on the others.
Value spread_parameter(Builder& builder, Value parameter, const Shape& shape, std::int64_t axis,
                       std::int64_t block_size = 0);

// x / scale, rounded to nearest even, plus the zero point. Integers always saturate.
Value quantize(Builder& builder, Value x, Value scale, Value zero_point, DType dtype, bool saturate = true);
Value quantize_scaled(Builder& builder, Value scaled, Value zero_point, DType dtype, bool saturate = true);
Value centered(Builder& builder, Value x, Value zero_point);                 // x - zero_point, as f32.
Value dequantize(Builder& builder, Value x, Value scale, Value zero_point);  // As f32.
// Integer sums whose unit is `scale`, as f32, and quantised again with the result's own scale and zero point.
Value scaled_sums(Builder& builder, Value sums, Value scale);
Value requantize(Builder& builder, Value sums, Value scale, Value result_scale, Value zero_point, DType dtype);

struct Quantized {
  Value values;
  Value scale;
  Value zero_point;
};

// As u8, over the range of x and 0.
Quantized quantize_dynamically(Builder& builder, Value x);

}  // namespace ingot::ops
