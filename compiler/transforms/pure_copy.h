// Copies a graph so that it computes the same values, but prints nothing and leaves the variables as they were.
#pragma once

#include "compiler/ir/builder.h"

namespace ingot {

Value read_variable(Builder& builder, const Variable& variable);

// Adds the graph's nodes to the open block, and returns the copies of `wanted`. `variables` gives the values to start
// from for any of the module's.
Values copy_without_effects(Builder& builder, const Module& module, const Graph& graph, const Values& arguments,
                            std::map<std::string, Value> variables, const Values& wanted);

}  // namespace ingot
