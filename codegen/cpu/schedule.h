// The CPU's schedule for a kernel's loops: reshape them so that indices are linear, pick the loops that become
// vectors, and share the outermost among threads.
#pragma once

#include "codegen/kernel/kernel.h"

namespace ingot::codegen {

// Splits loops whose counters are divided, and merges neighbours that walk memory as one.
void reshape_loops(Kernel& kernel);
void vectorise(Kernel& kernel);
void parallelise(Kernel& kernel);

// Roughly the instructions that the statement takes on scalars, without its body.
int statement_cost(const Statement& statement);

// The widest vector of any CPU, in f32 lanes. Generated code is the same for all, so loops are cut at multiples of it.
inline constexpr int kWidestLanes = 16;

}  // namespace ingot::codegen
