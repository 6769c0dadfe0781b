// Weights that are quantised in blocks, as kernels read them.
#pragma once

#include "codegen/kernel/elements.h"
#include "compiler/analysis/block_operands.h"

namespace ingot::codegen {

// The buffers of a dequantize_blocks node. Every kernel reads the one layout of runtime/kernels/block_contraction.h,
// so an embedding that is tied to a product is stored once.
class PackedBlocks {
 public:
  PackedBlocks(Emitter& emitter, const Node& node);

  Scalar at(const Dim& row, const Dim& k) const;
  // Those of the block that the element is in, as f32.
  Scalar scale(const Dim& row, const Dim& k) const;
  Scalar zero(const Dim& row, const Dim& k) const;

  const std::int64_t bits, blocks, block;
  const std::string codes, scales, zeros;  // The last is empty if there are none.

 private:
  Scalar of_block(const std::string& buffer, Value source, const Dim& row, const Dim& k) const;

  Emitter& emitter_;
  const Node& node_;
};

}  // namespace ingot::codegen
