// The values that stay the same from call to call, until the host sets a variable.
#pragma once

#include <set>

#include "compiler/ir/graph.h"

namespace ingot {

std::set<std::string> unwritten_variables(const Module& module);

// Before fusion: whether the value is a constant, or follows in a few steps from those and from `unwritten` variables.
bool is_fixed_weight(Value value, const std::set<std::string>& unwritten);

// In a fused graph: the reads of variables that no graph writes, and what is computed from those and from constants
// alone, if its sizes are fixed and it cannot fail.
ValueSet settled_values(const Module& module, const Graph& graph);

}  // namespace ingot
