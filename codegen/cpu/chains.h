// Chains of kernels that run a few lines at a time on runtime/kernels/chain.h: the thin layers of a large image, or
// attention that has no kernel of its own.
#pragma once

#include "codegen/cpu/links.h"
#include "codegen/cpu/product.h"
#include "codegen/plan/program.h"

namespace ingot::codegen {

struct ChainPlan {
  Chain stages;
  std::vector<Link> links;  // One for each stage. The last is the result.
  std::int64_t step;        // The fewest lines of the result in a band.
};

// None has a kernel that is `taken`.
std::vector<ChainPlan> find_chains(const Graph& graph, const Setting& setting, const NodeSet& taken);

// For a microcontroller: those that lower the graph's peak of memory.
std::vector<ChainPlan> find_strips(const Graph& graph, const GenerateOptions& options);

Kernel lower_chain(const ChainPlan& plan, const Setting& setting);

// A kernel that is in no chain.
Kernel lower_alone(const Node& kernel, const Setting& setting);

}  // namespace ingot::codegen
