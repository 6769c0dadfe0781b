// Chains, lowers and schedules a graph's kernels for the CPU, and plans their memory.
#pragma once

#include "codegen/generate.h"
#include "codegen/plan/program.h"

namespace ingot::codegen {

Program plan_for_cpu(const Module& module, const Graph& graph, const GenerateOptions& options);

}  // namespace ingot::codegen
