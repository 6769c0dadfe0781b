#include "codegen/cpu/plan.h"

#include "codegen/cpu/chains.h"
#include "codegen/cpu/schedule.h"
#include "codegen/cpu/tiled.h"
#include "codegen/kernel/lower.h"

namespace ingot::codegen {

Program plan_for_cpu(const Module& module, const Graph& graph, const GenerateOptions& options) {
  const std::vector<ChainPlan> plans = find_chains(graph, options);
  std::vector<Chain> chains;
  NodeMap<const ChainPlan*> ending_in;
  for (const ChainPlan& plan : plans) ending_in[chains.emplace_back(plan.stages).back()] = &plan;
  const auto lower = [&](const Chain& chain) {
    if (chain.size() > 1) return lower_chain(*ending_in.at(chain.back()), options);
    const std::optional<Product> product = find_product(*chain[0], options);
    return product ? lower_to_tiles(*chain[0], *product) : lower_to_loops(*chain[0]);
  };
  return plan_program(module, graph, chains, [&](const Chain& chain) {
    Kernel kernel = lower(chain);
    reshape_loops(kernel);
    vectorise(kernel);
    parallelise(kernel);
    return kernel;
  });
}

}  // namespace ingot::codegen
