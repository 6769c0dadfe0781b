#include "tools/driver/variables.h"

#include <algorithm>

#include "compiler/ir/rewrite.h"
#include "tools/driver/checkpoint.h"

namespace ingot {
namespace {

using Names = std::set<std::string>;

// `op` is read or write.
Names accessed_variables(const Module& module, Op op) {
  Names names;
  for (const Graph& graph : module.graphs) {
    for_each_node(graph.body, [&](const Node& node) {
      if (node.op == op) names.insert(node.attributes.text("variable"));
    });
  }
  return names;
}

void fold_reads(Module& module, const std::vector<Variable>& frozen) {
  std::map<std::string, Array> values;
  for (const Variable& variable : frozen) values.emplace(variable.name, variable.initial);
  for (Graph& graph : module.graphs) {
    graph = rewrite(graph, [&](Rewriter& rewriter, const Node& node, const Values&) -> std::optional<Values> {
      const auto found = node.op == Op::read ? values.find(node.attributes.text("variable")) : values.end();
      if (found == values.end()) return std::nullopt;
      return Values{rewriter.builder().constant(found->second)};
    });
  }
}

}  // namespace

bool updates_parameters(const Module& module, const Graph& graph) {
  return any_node(graph.body, [&](const Node& node) {
    return node.op == Op::write && module.find_variable(node.attributes.text("variable"))->trainable;
  });
}

void drop_training_graphs(Module& module, const LoadOptions& options) {
  std::vector<std::string> dropped;
  for (const Graph& graph : module.graphs) {
    if (updates_parameters(module, graph)) dropped.push_back(graph.name);
  }
  if (dropped.size() == module.graphs.size()) {
    throw Error("every graph updates parameters, so --freeze would leave none",
                "add a graph that only predicts, or keep one with --graph");
  }
  std::erase_if(module.graphs, [&](const Graph& graph) { return std::ranges::count(dropped, graph.name) > 0; });
  if (dropped.empty() || !options.on_warning) return;
  options.on_warning(format_report(
      "note", fmt::format("--freeze leaves out the graphs that update parameters: {}", join(dropped)), {}, nullptr));
}

std::vector<Variable> settle_variables(Module& module, const LoadOptions& options) {
  const Names read = accessed_variables(module, Op::read), written = accessed_variables(module, Op::write);
  const bool drops_unused = options.freeze || !options.graph.empty();
  const auto is_unused = [&](const Variable& variable) {
    return drops_unused && !read.contains(variable.name) && !written.contains(variable.name);
  };

  if (!options.checkpoint.empty()) {
    Leniency leniency;
    for (const Variable& variable : module.variables) {
      // State that only inference has, such as that of --state, is in no training checkpoint.
      const bool is_live_state = options.freeze && !variable.trainable && written.contains(variable.name);
      if (is_unused(variable) || is_live_state) leniency.optional.insert(variable.name);
    }
    restore(read_checkpoint(options.checkpoint), module.variables, leniency);
  }

  std::vector<Variable> kept, omitted;
  for (const Variable& variable : module.variables) {
    const bool goes = options.freeze ? !written.contains(variable.name) : is_unused(variable);
    (goes ? omitted : kept).push_back(variable);
  }
  module.variables = std::move(kept);
  if (options.freeze) fold_reads(module, omitted);
  return omitted;
}

}  // namespace ingot
