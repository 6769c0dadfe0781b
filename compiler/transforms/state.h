// Turns an input and the value that is fed back to it into a variable. A state that grows, such as a key-value
// cache, becomes a buffer at its capacity and a variable that holds its length.
#pragma once

#include "compiler/ir/graph.h"

namespace ingot {

// The graph's last outputs are the next values of the inputs `names`, in order. Returns the graph without either, and
// adds the variables to `variables` unless an earlier graph has. Throws an Error if a state has no capacity.
Graph keep_state(const Graph& graph, const std::vector<std::string>& names, std::vector<Variable>& variables);

}  // namespace ingot
