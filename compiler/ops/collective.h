// Operators over all the processes that run one graph, built on the all_reduce primitive.
#pragma once

#include "compiler/ir/builder.h"

namespace ingot::ops {

// The mean of each float tensor over the processes. Their shapes must be static. Small ones travel together, since a
// call of the host's hook costs a round trip whatever its size.
Values average_over_processes(Builder& builder, const Values& tensors);

}  // namespace ingot::ops
