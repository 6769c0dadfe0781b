// Applies the options that change what a graph takes and gives: --graph, --output and --state.
#pragma once

#include "tools/driver/options.h"

namespace ingot {

// Returns the first graph's inputs that the caller could give, in order, with those that --output has made needless.
std::vector<std::string> change_signatures(Module& module, const LoadOptions& options);

// Every value that a flag can name: the outputs, the inputs, and what the source has given a name.
std::map<std::string, Value> named_values(const Graph& graph);

}  // namespace ingot
