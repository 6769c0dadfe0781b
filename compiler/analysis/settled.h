// The values that stay the same from call to call, until the host sets a variable.
#pragma once

#include "compiler/ir/graph.h"

namespace ingot {

// In a fused graph: the reads of variables that no graph writes, and what is computed from those and from constants
// alone, if its sizes are fixed and it cannot fail.
ValueSet settled_values(const Module& module, const Graph& graph);

}  // namespace ingot
