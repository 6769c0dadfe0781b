// --grad OUTPUT:INPUT, which adds the graph <graph>_vjp to a model.
#pragma once

#include "tools/driver/options.h"

namespace ingot {

// The graph of the file that --graph means: with --grad, run_vjp comes from run.
std::string primal_graph(const LoadOptions& options);

// Adds the entry, if --grad is given, and returns the names of its cotangents. If it is the graph that the caller will
// use, it is the only one kept.
std::vector<std::string> add_gradient_entry(Module& module, const LoadOptions& options);

// The cotangents that the caller's graph will take after `inputs`, as far as can be told before the model is read.
std::vector<std::string> expected_cotangents(const LoadOptions& options, const std::vector<std::string>& inputs);

}  // namespace ingot
