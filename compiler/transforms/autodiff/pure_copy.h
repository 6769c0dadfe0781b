// Copies a graph so that it computes the same values, but prints nothing and leaves the variables as they were.
#pragma once

#include "compiler/ir/builder.h"

namespace ingot {

Value read_variable(Builder& builder, const Variable& variable);

// Adds the graph's nodes to the open block, and returns the copies of `wanted`. `variables` gives the values to start
// from for any of the module's.
Values copy_without_effects(Builder& builder, const Module& module, const Graph& graph, const Values& arguments,
                            std::map<std::string, Value> variables, const Values& wanted);

// The same for one loop or branch of the graph that is being built. `variables` must have all that it reads or writes,
// and gets the values that it leaves. No condition of a loop in it may write one.
Values copy_without_effects(Builder& builder, const Node& node, std::map<std::string, Value>& variables);

}  // namespace ingot
