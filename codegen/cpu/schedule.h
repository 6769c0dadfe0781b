// The CPU's schedule for a kernel's loops: pick the loops that become
// vectors, and share the outermost among threads.
#pragma once

#include "codegen/kernel/kernel.h"

namespace ingot::codegen {

// With `whole`, only the loops whose length is a multiple of it.
void vectorise(Kernel& kernel, int whole = 1);
void parallelise(Kernel& kernel);

// Roughly the instructions that the statement takes on scalars, without its body.
int statement_cost(const Statement& statement);

// The widest vector of any CPU, in f32 lanes. Generated code is the same for all, so loops are cut at multiples of it.
inline constexpr int kWidestLanes = 16;

}  // namespace ingot::codegen
