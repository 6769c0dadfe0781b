// Brings the caches of exported decoders into the forms that keep_state updates in place.
#pragma once

#include "compiler/ir/graph.h"

namespace ingot {

// The graph's last outputs are the next values of the inputs `names`, in order.
//   - An open size of a state is fixed if the graph accepts only one value for it.
//   - Where the graph ends in a choice on whether a cache is empty, the first call adds to that empty cache, and a
//     placeholder from a later call leaves its state as it is.
Graph settle_state_forms(Graph graph, const std::vector<std::string>& names);

}  // namespace ingot
