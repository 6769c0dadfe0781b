// Follows a last axis of 2 through the primitives, so that operators can tell complex tensors from real ones.
#pragma once

#include "compiler/ir/graph.h"

namespace ingot {

// Of the node's output of that number and type. No primitive makes a tensor complex, so printed IR has none.
LastAxis infer_last_axis(const Node& node, std::size_t output, const Type& type);

// Marks a value that has just been made.
inline Value marked(Value x, LastAxis last_axis) {
  x.definition()->type.last_axis = last_axis;
  return x;
}

}  // namespace ingot
