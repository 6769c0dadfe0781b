// Lowers a contraction kernel onto the register tiles of runtime/contraction.h.
#pragma once

#include "codegen/generate.h"
#include "codegen/kernel/kernel.h"

namespace ingot::codegen {

// Nothing if the kernel has no contraction, or one that plain loops serve as well: not f32, or without reuse.
std::optional<Kernel> lower_to_tiles(const Node& kernel, const GenerateOptions& options);

// As in runtime/tile.h.
inline constexpr std::int64_t kPanel = 16;

}  // namespace ingot::codegen
