#include "codegen/cpu/plan.h"

#include "codegen/cpu/block_product.h"
#include "codegen/cpu/cells.h"
#include "codegen/cpu/chains.h"
#include "codegen/cpu/forest.h"
#include "codegen/cpu/fused_attention.h"
#include "codegen/cpu/schedule.h"
#include "compiler/analysis/queries.h"
#include "compiler/analysis/settled.h"

namespace ingot::codegen {

namespace {

// For each node in a loop, the values that the innermost loop around it makes.
using Loops = NodeMap<std::shared_ptr<ValueSet>>;

void note_loops(const Block& block, const std::shared_ptr<ValueSet>& varying, Loops& loops) {
  for (const auto& definition : block.definitions) {
    if (varying) varying->insert(Value(definition.get()));
  }
  for (const auto& node : block.nodes) {
    if (varying) loops[node.get()] = varying;
    const std::shared_ptr<ValueSet> inner = node->op == Op::while_ ? std::make_shared<ValueSet>() : varying;
    for (const Block& region : node->regions) note_loops(region, inner, loops);
  }
}

void schedule(Kernel& kernel) {
  reshape_loops(kernel);
  vectorise(kernel);
  parallelise(kernel);
  for (const Parameter& parameter : kernel.parameters) {
    if (parameter.preparation) schedule(*parameter.preparation);
  }
}

// Helium's floats flush denormals.
bool suits_helium(const Kernel& kernel) {
  return !any_statement(kernel.body, [](const Statement& statement) {
    const Local* local = local_of(statement);
    return local != nullptr && is_float(local->dtype);
  });
}

Program plan_for_micro(const Module& module, const Graph& graph, const GenerateOptions& options) {
  constexpr int kHeliumLanes = 4;
  const std::vector<ChainPlan> plans = options.strips ? find_strips(graph, options) : std::vector<ChainPlan>();
  NodeMap<const ChainPlan*> ending_in;
  for (const ChainPlan& plan : plans) ending_in[plan.stages.back()] = &plan;
  const auto lower = [&](const Chain& chain) {
    Kernel kernel =
        chain.size() > 1 ? lower_chain(*ending_in.at(chain.back()), {options}) : lower_alone(*chain[0], {options});
    reshape_loops(kernel);
    if (options.target.has_helium() && suits_helium(kernel)) vectorise(kernel, kHeliumLanes);
    return kernel;
  };
  return plan_program(module, graph, mapped(plans, &ChainPlan::stages), lower,
                      {.holds_inputs = true, .alignment = options.target.alignment()});
}

}  // namespace

Program plan_for_cpu(const Module& module, const Graph& graph, const GenerateOptions& options) {
  if (options.target.is_micro()) return plan_for_micro(module, graph, options);
  const std::vector<Attention> attentions =
      options.online_softmax ? find_attention(graph, suits_cpu) : std::vector<Attention>();
  std::vector<Chain> chains;
  NodeMap<const Attention*> attending;
  for (const Attention& attention : attentions) {
    for (const Node* stage : chains.emplace_back(attention.stages)) attending[stage] = &attention;
  }
  const ValueSet settled = settled_values(module, graph);
  const Setting setting{options, &settled};
  NodeSet taken;
  for_each_node(graph.body, [&](const Node& node) {
    if (node.op == Op::kernel &&
        (attending.contains(&node) || is_block_product(node) || settled.contains(node.output())))
      taken.insert(&node);
  });
  const std::vector<ChainPlan> plans = find_chains(graph, setting, taken);
  NodeMap<const ChainPlan*> ending_in;
  for (const ChainPlan& plan : plans) {
    ending_in[chains.emplace_back(plan.stages).back()] = &plan;
    for (const Node* stage : plan.stages) taken.insert(stage);
  }
  Loops loops;
  note_loops(graph.body, nullptr, loops);
  const SettingOf setting_of = [&](const Node& kernel) { return Setting{options, &settled, loops[&kernel].get()}; };
  const std::vector<CellPlan> cells = find_cells(graph, taken, setting_of);
  NodeMap<const CellPlan*> starting_in;
  for (const CellPlan& cell : cells) starting_in[chains.emplace_back(cell.stages)[0]] = &cell;
  const auto lower = [&](const Chain& chain) {
    if (attending.contains(chain[0])) return lower_attention(*attending.at(chain[0]), options.target);
    if (is_forest(*chain[0])) return lower_forest(*chain[0]);
    if (is_block_product(*chain[0])) return lower_block_product(*chain[0], options.target);
    if (starting_in.contains(chain[0])) return lower_cell(*starting_in.at(chain[0]), setting_of(*chain[0]));
    if (chain.size() > 1) return lower_chain(*ending_in.at(chain.back()), setting);
    return lower_alone(*chain[0], setting_of(*chain[0]));
  };
  const auto scheduled = [&](const Chain& chain) {
    Kernel kernel = lower(chain);
    schedule(kernel);
    return kernel;
  };
  return plan_program(module, graph, chains, scheduled,
                      {.side_by_side = options.side_by_side && !has_strings(graph), .settled = &settled});
}

}  // namespace ingot::codegen
