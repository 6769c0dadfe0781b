// GGUF's formats of quantised blocks, as ONNX's DequantizePacked specifies them.
#pragma once

#include "compiler/ir/builder.h"

namespace ingot::ops {

class Blocks;

struct BlockFormat {
  std::string_view name;
  std::int64_t elements;
  std::int64_t bytes;
  Value (*decode)(const Blocks& blocks);
};

// Null for an unknown one, and for those that index a table of lattice points: iq1, iq2 and iq3.
const BlockFormat* find_block_format(std::string_view name);

// u8[blocks, bytes] as f32[blocks, elements].
Value decode_blocks(Builder& builder, Value blocks, const BlockFormat& format);

}  // namespace ingot::ops
