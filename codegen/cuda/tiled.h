// Products, convolutions and attention on a GPU, as calls of runtime/cuda's tiled routines.
#pragma once

#include "codegen/generate.h"
#include "codegen/kernel/attention.h"

namespace ingot::codegen {

struct TileSize {
  std::int64_t rows, columns;
};
inline std::string to_string(TileSize tile) { return fmt::format("{}x{}", tile.rows, tile.columns); }

Dim tile_count(const Matrices& product, TileSize tile);

// Into how many pieces each tile is cut along its depth, none of them shorter than `shortest`. Unless tuning
// has found better, there are at most `most`.
Dim piece_count(const Matrices& product, TileSize tile, std::int64_t shortest, std::int64_t most,
                const Schedules& schedules);

// Nothing if plain loops are better.
std::optional<Matrices> find_tiled_product(const Node& kernel);

Kernel lower_to_gpu_tiles(const Node& kernel, const Matrices& product, const GenerateOptions& options);

bool suits_gpu(const Attention& attention);
Kernel lower_attention(const Attention& attention, const Schedules& schedules);

}  // namespace ingot::codegen
