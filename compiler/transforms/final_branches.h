// Changes the results of the `if` that a graph ends in, as a merged decoder does, inside each of its branches.
#pragma once

#include "compiler/ir/builder.h"

namespace ingot {

// The graph's last node, if that is an `if`.
const Node* final_branches(const Graph& graph);

// Is given the graph's results as they are in one branch, and the graph's inputs.
using BranchEdit = std::function<void(Builder& builder, bool is_then, Values& results, const Values& inputs)>;

// The graph must have final branches.
Graph edit_final_branches(const Graph& graph, const BranchEdit& edit);

}  // namespace ingot
