// Applies the options that set, fold or leave out a model's variables: --checkpoint, --freeze and --graph.
#pragma once

#include "tools/driver/options.h"

namespace ingot {

bool updates_parameters(const Module& module, const Graph& graph);

// For --freeze without --graph. It says which it drops, and throws an Error if no graph would be left.
void drop_training_graphs(Module& module, const LoadOptions& options);

// Call it once the graphs are final. Returns the variables that the module no longer has, with their values.
std::vector<Variable> settle_variables(Module& module, const LoadOptions& options);

}  // namespace ingot
