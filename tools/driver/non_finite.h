// Finds the layer at which NaN or infinity first appears.
#pragma once

#include "compiler/ir/graph.h"

namespace ingot {

// Interprets `calls` calls of the graph, and returns an Error at that layer, or nothing. Minus infinity that a layer
// only passes on is taken for a mask.
std::optional<Error> find_non_finite(const Module& module, const Graph& graph, const std::vector<Array>& inputs,
                                     std::int64_t calls = 1);

}  // namespace ingot
