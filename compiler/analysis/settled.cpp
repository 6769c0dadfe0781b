#include "compiler/analysis/settled.h"

#include <algorithm>

#include "compiler/analysis/queries.h"

namespace ingot {

ValueSet settled_values(const Module& module, const Graph& graph) {
  Names written;
  for (const Graph& each : module.graphs) {
    for (const auto& node : each.body.nodes) written.merge(written_variables(*node));
  }
  ValueSet settled;
  const auto is_settled = [&](Value value) { return settled.contains(value); };
  const auto is_unsafe = [](const Node& node) {
    return has_symbolic_attribute(node) || node.op == Op::gather || node.op == Op::scatter;
  };
  for_each_node(graph.body, [&](const Node& node) {
    if (node.op == Op::read && !written.contains(node.variable())) settled.insert(node.output());
    if (node.op != Op::kernel && node.op != Op::reshape) return;
    Values operands = operands_of(node);
    std::erase_if(operands, [](Value operand) { return operand.constant() != nullptr; });
    if (operands.empty() || !std::ranges::all_of(operands, is_settled) || is_unsafe(node)) return;
    if (node.op == Op::reshape || !any_node(node.regions[0], is_unsafe)) settled.insert(node.output());
  });
  return settled;
}

}  // namespace ingot
