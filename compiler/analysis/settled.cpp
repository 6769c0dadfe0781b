#include "compiler/analysis/settled.h"

#include <algorithm>

#include "compiler/analysis/queries.h"
#include "compiler/ir/primitive.h"

namespace ingot {
namespace {

bool is_unsafe(const Node& node) {
  return has_symbolic_attribute(node) || node.op == Op::gather || node.op == Op::scatter || node.op == Op::strings;
}

}  // namespace

std::set<std::string> unwritten_variables(const Module& module) {
  std::set<std::string> names;
  for (const Variable& variable : module.variables) names.insert(variable.name);
  for (const Graph& graph : module.graphs) {
    for_each_node(graph.body, [&](const Node& node) {
      if (node.op == Op::write) names.erase(node.variable());
    });
  }
  return names;
}

bool is_fixed_weight(Value value, const std::set<std::string>& unwritten) {
  if (value.constant() != nullptr || unwritten.empty()) return value.constant() != nullptr;
  constexpr int kMostSteps = 32;  // Enough for a weight norm between a few views.
  Values waiting = {value};
  for (int steps = 0; !waiting.empty(); ++steps) {
    const Node* node = waiting.back().node();
    waiting.pop_back();
    if (node == nullptr || steps == kMostSteps || is_unsafe(*node)) return false;
    if (node->op == Op::read ? !unwritten.contains(node->variable()) : primitive(node->op).evaluate == nullptr)
      return false;
    waiting.insert(waiting.end(), node->inputs.begin(), node->inputs.end());
  }
  return true;
}

ValueSet settled_values(const Module& module, const Graph& graph) {
  const std::set<std::string> unwritten = unwritten_variables(module);
  ValueSet settled;
  const auto is_settled = [&](Value value) { return settled.contains(value); };
  for_each_node(graph.body, [&](const Node& node) {
    if (node.op == Op::read && unwritten.contains(node.variable())) settled.insert(node.output());
    if (node.op != Op::kernel && node.op != Op::reshape) return;
    Values operands = operands_of(node);
    std::erase_if(operands, [](Value operand) { return operand.constant() != nullptr; });
    if (operands.empty() || !std::ranges::all_of(operands, is_settled) || is_unsafe(node)) return;
    if (node.op == Op::reshape || !any_node(node.regions[0], is_unsafe)) settled.insert(node.output());
  });
  return settled;
}

}  // namespace ingot
