// Cuts an ONNX graph down before it is imported, so that what is cut off need not be supported.
#pragma once

#include "frontend/onnx/proto.h"

namespace ingot::onnx {

// Keeps only the nodes that the values `names` need. A value inside a branch or a function keeps the whole node that
// holds it. Throws an Error for a name that the model lacks.
void prune_to(ModelProto& model, const std::vector<std::string>& names);

// The names that the graph's nodes and outputs use.
std::set<std::string> used_names(const GraphProto& graph);

}  // namespace ingot::onnx
