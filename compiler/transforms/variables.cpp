#include "compiler/transforms/variables.h"

#include <algorithm>

#include "compiler/ir/rewrite.h"

namespace ingot {

std::set<std::string> accessed_variables(const Module& module, Op op) {
  std::set<std::string> names;
  for (const Graph& graph : module.graphs) {
    for_each_node(graph.body, [&](const Node& node) {
      if (node.op == op) names.insert(node.variable());
    });
  }
  return names;
}

bool updates_parameters(const Module& module, const Graph& graph) {
  return any_node(graph.body, [&](const Node& node) {
    return node.op == Op::write && module.find_variable(node.variable())->trainable;
  });
}

std::vector<std::string> drop_training_graphs(Module& module) {
  std::vector<std::string> dropped;
  for (const Graph& graph : module.graphs) {
    if (updates_parameters(module, graph)) dropped.push_back(graph.name);
  }
  if (dropped.size() == module.graphs.size()) {
    throw Error("every graph updates parameters, so " + option(Option::freeze) + " would leave none",
                "add a graph that only predicts, or keep one with " + option(Option::graph));
  }
  std::erase_if(module.graphs, [&](const Graph& graph) { return std::ranges::count(dropped, graph.name) > 0; });
  return dropped;
}

std::vector<Variable> fold_variables(Module& module, const std::set<std::string>& kept) {
  std::vector<Variable> all = std::exchange(module.variables, {}), folded;
  for (Variable& variable : all)
    (kept.contains(variable.name) ? module.variables : folded).push_back(std::move(variable));
  std::map<std::string, Array> values;
  for (const Variable& variable : folded) values.emplace(variable.name, variable.initial);
  const auto reads_one = [&](const Node& node) { return node.op == Op::read && values.contains(node.variable()); };
  for (Graph& graph : module.graphs) {
    if (!any_node(graph.body, reads_one)) continue;
    graph = rewrite(graph, [&](Rewriter& rewriter, const Node& node, const Values&) {
      return reads_one(node) ? std::optional(Values{rewriter.builder().constant(values.at(node.variable()))})
                             : std::nullopt;
    });
  }
  return folded;
}

}  // namespace ingot
