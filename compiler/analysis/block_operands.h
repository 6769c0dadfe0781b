// Recognises a product by weights that are quantised in blocks.
#pragma once

#include "compiler/ir/graph.h"

namespace ingot {

// A product of f32, or of u8 less 128 with a scale for each block, by the transpose of a dequantize_blocks node.
struct BlockOperands {
  const Node* weights;
  Value bytes, scales;  // Null if the left operand is not so.
};
std::optional<BlockOperands> find_block_operands(const Node& product);

}  // namespace ingot
