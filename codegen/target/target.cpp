#include "codegen/target/target.h"

#include <algorithm>

#include "compiler/support/error.h"
#include "runtime/kernels/tile_table.h"

bool ingot::Target::is_micro() const { return device == Device::cpu && std::ranges::count(kMicrocontrollers, cpu) > 0; }

namespace ingot::codegen {

std::vector<Tile> tiles_for(const Target& target, DType left, DType right) {
#define INGOT_ROW(type, header, needs, left, right, sums, ...) \
  {0, #type, header, #needs, DType::left, DType::right, DType::sums, __VA_ARGS__},
  static constexpr Tile kCpu[] = {INGOT_CPU_TILES(INGOT_ROW)}, kCuda[] = {INGOT_CUDA_TILES(INGOT_ROW)};
  static constexpr Tile kMicro[] = {INGOT_MICRO_TILES(INGOT_ROW)};
  using Rows = std::span<const Tile>;
  std::vector<Tile> found;
  int row = 0;
  for (Tile tile : target.is_micro() ? Rows(kMicro) : target.device == Device::cpu ? Rows(kCpu) : kCuda) {
    tile.row = row++;
    if (tile.left != left || tile.right != right) continue;
    if (tile.instruction_set == "tf32") {
      if (target.allows_tf32) return {tile};
      continue;
    }
    found.push_back(tile);
    INGOT_ASSERT(tile.layout() == found[0].layout());
  }
  return found;
}

}  // namespace ingot::codegen
