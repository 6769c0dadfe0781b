// Weights that are quantised in blocks, as kernels read them.
#pragma once

#include "codegen/kernel/elements.h"

namespace ingot::codegen {

// The buffers of a dequantize_blocks node. Every kernel reads the one layout of runtime/kernels/block_contraction.h,
// so an embedding that is tied to a product is stored once.
class PackedBlocks {
 public:
  PackedBlocks(Emitter& emitter, const Node& node);

  Scalar at(const Dim& row, const Dim& k) const;

  const std::int64_t bits, blocks, block;
  const std::string codes, scales, zeros;  // The last is empty if there are none.

 private:
  Emitter& emitter_;
  const Node& node_;
};

// A product of f32, or of u8 less 128 with a scale for each block, by such weights.
struct BlockOperands {
  const Node* weights;
  Value bytes, scales;  // Null if the left operand is not so.
};
std::optional<BlockOperands> find_block_operands(const Node& product);

}  // namespace ingot::codegen
