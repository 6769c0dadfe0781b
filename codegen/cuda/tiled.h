// Lowers products, and attention, to the tiles of runtime/cuda/. Their operands are read where they are, through any
// views, and their epilogues become callbacks.
#pragma once

#include "codegen/kernel/attention.h"
#include "codegen/kernel/matrices.h"

namespace ingot::codegen {

// Nothing if the kernel has no product, or one with too few rows or columns to fill a tile.
std::optional<Matrices> find_tiled_product(const Node& kernel);

Kernel lower_to_gpu_tiles(const Node& kernel, const Matrices& product, const Target& target);
bool suits_gpu(const Attention& attention);
Kernel lower_attention(const Attention& attention);

}  // namespace ingot::codegen
