// Finds the loops that the host can count by itself, so that it need not wait for the GPU to test their conditions.
#pragma once

#include "compiler/ir/graph.h"

namespace ingot::codegen {

// The number of trips of a `while` in a fused graph, if it follows exactly from sizes that are settled before the loop
// starts, and its condition has no effect. A negative number means none.
std::optional<Dim> counted_trips(const Node& loop);

}  // namespace ingot::codegen
