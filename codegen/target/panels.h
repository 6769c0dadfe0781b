// The forms in which the runtime's tiles read constant weights.
#pragma once

#include "compiler/ir/array.h"

namespace ingot::codegen {

// The columns of a packed matrix come in panels this wide, as in runtime/kernels/tile.h.
inline constexpr std::int64_t kPanel = 16;

// [3, 3, channels, outputs] to f32[positions, channels, outputs].
Array winograd_filter(const Array& filter, std::int64_t tile);

}  // namespace ingot::codegen
