// Exporters find the same mask's elements again for each tensor that it indexes, and each count is a new symbol.
#pragma once

#include "compiler/passes/passes.h"

namespace ingot {

// Gives sizes that are bound to the same value one symbol, so that the work at those sizes can be merged too.
Graph merge_sizes(Graph graph, const PassOptions& options);

}  // namespace ingot
