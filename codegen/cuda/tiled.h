// Products, convolutions and attention on a GPU, as calls of runtime/cuda's tiled routines.
#pragma once

#include "codegen/kernel/attention.h"

namespace ingot::codegen {

struct TileSize {
  std::int64_t rows, columns;
};

Dim tile_count(const Matrices& product, TileSize tile);

// Into how many pieces each tile is cut along its depth, none of them shorter than `shortest`.
Dim piece_count(const Matrices& product, TileSize tile, std::int64_t shortest, std::int64_t most);

// Nothing if plain loops are better.
std::optional<Matrices> find_tiled_product(const Node& kernel);

Kernel lower_to_gpu_tiles(const Node& kernel, const Matrices& product, const Target& target);

bool suits_gpu(const Attention& attention);
Kernel lower_attention(const Attention& attention);

}  // namespace ingot::codegen
