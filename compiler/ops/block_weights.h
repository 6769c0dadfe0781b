// Weights of 2, 4 or 8 bits with a scale for each block of a row. Constant ones stay packed, from the file to the tile.
#pragma once

#include "compiler/ir/builder.h"

namespace ingot::ops {

// A matrix with a row for each output. An element is (code - zero) * scale.
struct BlockWeights {
  Value codes;   // u8[rows, blocks, bytes], with the first code of a byte in its lowest bits.
  Value scales;  // Floats of [rows, blocks].
  Value zeros;   // Numbers of [rows, blocks]. If it is null, they are 2^(bits - 1).
  std::int64_t bits;
};

// As f32[rows, length]. The last block may reach past that length.
Value dequantize_blocks(Builder& builder, const BlockWeights& weights, const Dim& length);

// x @ weights', as f32. If it `rounds`, each block of x is first rounded to i8, on a scale of its own.
Value block_matmul(Builder& builder, Value x, const BlockWeights& weights, bool rounds);

// Packs a constant matrix of integers whose blocks lie along `axis`, which becomes that of a row. `scales` and `zeros`
// have an element for each block, and null zeros are 0. Nothing for any other tensor.
std::optional<BlockWeights> as_block_weights(Builder& builder, Value x, Value scales, Value zeros, std::int64_t axis,
                                             std::int64_t block);

// (x - zeros) * scales as f32, for parameters as spread_parameter takes them. Weights in blocks stay packed.
Value dequantize_along(Builder& builder, Value x, Value scales, Value zeros, std::int64_t axis, std::int64_t block);

// The codes in the last axis of these bytes, as u8.
Value unpack_codes(Builder& builder, Value bytes, std::int64_t bits);

}  // namespace ingot::ops
