// Symbolic evaluation of small integer tensors as a graph is built, which is how shape arithmetic becomes Dims.
#pragma once

#include "compiler/ir/graph.h"

namespace ingot {

// The elements of the node's only output, if they follow from what is known of its inputs.
std::optional<std::vector<Dim>> infer_known(const Node& node);

}  // namespace ingot
