// Whether positions fit the 32 bits that GPUs and microcontrollers compute in.
#pragma once

#include "codegen/kernel/kernel.h"

namespace ingot::codegen {

// Whether the expression, and every step in working it out, fits 32 bits with room to spare.
bool is_short_index(const Dim& dim);

// The same for each position in the kernel. What follows from sizes alone is worked out by its caller.
bool has_short_indices(const Kernel& kernel);

}  // namespace ingot::codegen
