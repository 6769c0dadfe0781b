// PyTorch exports attention with its keys scaled after they are transposed, which would copy a whole cache of them.
#pragma once

#include "compiler/passes/passes.h"

namespace ingot {

// Turns a @ (b * s) into (a @ b) * s for a constant scalar s, and likewise on the left. The product then reads its
// operand in place, and scales in its epilogue.
Graph move_scales(Graph graph, const PassOptions& options);

}  // namespace ingot
