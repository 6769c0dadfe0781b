// Freezing: leaves out the graphs that train, and turns variables into constants.
#pragma once

#include <set>

#include "compiler/ir/graph.h"

namespace ingot {

std::set<std::string> accessed_variables(const Module& module, Op op);  // `op` is read or write.
bool updates_parameters(const Module& module, const Graph& graph);

// Returns their names. Throws an Error if no graph would be left.
std::vector<std::string> drop_training_graphs(Module& module);

// Takes out and returns every variable that is not `kept`, which nothing may write. A read gives its first value.
std::vector<Variable> fold_variables(Module& module, const std::set<std::string>& kept);

}  // namespace ingot
