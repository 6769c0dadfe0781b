// The GPU's schedule for a kernel's loops: which threads take which iterations, and where one launch must end.
#pragma once

#include "codegen/kernel/kernel.h"

namespace ingot::codegen {

inline constexpr std::int64_t kQuad = 4;  // The elements that a thread loads or stores at once.

// Those of an H100, and about as many blocks as it runs at once.
inline constexpr std::int64_t kMultiprocessors = 132;
inline constexpr std::int64_t kBusyBlocks = 1024;

// A part of a launch, and the blocks that it can keep busy.
struct Grid {
  Statements body;
  Dim blocks;
  std::optional<Launch::Rounds> rounds;  // The last has none.
};

// Each needs the results of those before it, so only the last can share its launch.
using Grids = std::vector<Grid>;

// `body` ends in one nest of loops or one store, and starts with all that this needs.
Grids distribute(Kernel& kernel, Statements body);

// Leaves only launches at the top of the kernel, and a Stop after those that just check indices. A routine must already
// be in a launch of its own.
void schedule_launches(Kernel& kernel);

}  // namespace ingot::codegen
