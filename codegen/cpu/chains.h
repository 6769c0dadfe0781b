// Chains of kernels that run a few lines at a time on runtime/kernels/chain.h: the thin layers of a large image, or
// attention that has no kernel of its own.
#pragma once

#include "codegen/generate.h"
#include "codegen/plan/program.h"

namespace ingot::codegen {

// A value read as [items][lines][width], and how a kernel reads it: for its own line i, `span` lines from
// i * stride - top.
struct Link {
  Value value;
  Dim items;
  Dim lines;
  std::int64_t stride = 1;
  Dim span = 1;
  Dim top = 0;
  Dim width = 0;  // In bytes.
};

struct ChainPlan {
  Chain stages;
  std::vector<Link> links;  // One for each stage. The last is the result.
};

// The fewest lines in a band of a chain that ends in this kernel.
std::int64_t least_band(const Node& last);

// None has a kernel that is `taken`.
std::vector<ChainPlan> find_chains(const Graph& graph, const GenerateOptions& options, const NodeSet& taken);

Kernel lower_chain(const ChainPlan& plan, const GenerateOptions& options);

}  // namespace ingot::codegen
