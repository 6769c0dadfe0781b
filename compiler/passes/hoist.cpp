// A hoisted node runs even if its loop does not, so only nodes that cannot fail may move.
#include <algorithm>
#include <unordered_set>

#include "compiler/analysis/queries.h"
#include "compiler/ir/primitive.h"
#include "compiler/ir/rewrite.h"
#include "compiler/passes/passes.h"

namespace ingot {
namespace {

bool may_index_out_of_range(const Node& node) {
  if (node.op != Op::gather && node.op != Op::scatter) return false;
  std::int64_t axis = node.axis();
  for (std::size_t i = node.op == Op::gather ? 1 : 2; i < node.inputs.size(); ++i, ++axis) {
    const Array* indices = node.inputs[i].constant();
    if (!indices) return true;
    const std::int64_t size = node.inputs[0].shape()[axis].low();
    for (const std::int64_t index : indices->integers()) {
      if (index < -size || index >= size) return true;
    }
  }
  return false;
}

// Fusion turns these into index arithmetic for nothing, and outside the loop they would have to be stored. So they
// stay, and are copied out only for a hoisted node that needs them.
bool is_free(const Node& node) {
  return node.op != Op::constant && (trait_of(node) == Trait::view || trait_of(node) == Trait::source);
}

// Finds the nodes of one of a loop's regions that give the same value each time, and are safe to run before the loop.
class Invariants {
 public:
  Invariants(const Node& loop, const Block& region)
      : written_(written_variables(loop)), varying_(region.parameters.begin(), region.parameters.end()) {
    const auto pin_symbols_of = [&](const Node& node) {
      for (const DefinedSymbol& symbol : defined_symbols(node)) pinned_.insert(symbol.name());
    };
    pin_symbols_of(loop);
    for (const auto& node : region.nodes) {
      if (is_invariant(*node)) {
        nodes_.push_back(node.get());
        continue;
      }
      varying_.insert(node->outputs.begin(), node->outputs.end());
      pin_symbols_of(*node);
      // Later nodes rely on what it checks: that a slice is in range, or that two sizes agree.
      if (node->op == Op::require) collect_symbols(node->attributes, pinned_);
    }
  }

  // Those that are worth moving, with what they need, in program order.
  std::vector<const Node*> to_hoist() const {
    std::unordered_set<Value> needed;
    std::vector<const Node*> chosen;
    for (auto node = nodes_.rbegin(); node != nodes_.rend(); ++node) {
      if (is_free(**node) && !needed.contains((*node)->output())) continue;
      needed.insert((*node)->inputs.begin(), (*node)->inputs.end());
      chosen.push_back(*node);
    }
    std::reverse(chosen.begin(), chosen.end());
    return chosen;
  }

 private:
  bool is_invariant(const Node& node) const {
    if (node.op == Op::read) return !written_.contains(node.variable());
    if (node.outputs.size() != 1 || !node.regions.empty() || trait_of(node) == Trait::effect) return false;
    Names symbols;
    for (const Value input : node.inputs) {
      if (varying_.contains(input)) return false;
      collect_symbols(input.shape(), symbols);
    }
    collect_symbols(node.attributes, symbols);
    return std::none_of(symbols.begin(), symbols.end(), [&](const auto& name) { return pinned_.contains(name); }) &&
           !may_index_out_of_range(node);
  }

  Names written_;
  Names pinned_;  // Symbols that hold a node in the loop.
  std::unordered_set<Value> varying_;
  std::vector<const Node*> nodes_;
};

// Moves nodes out of their innermost loop. Returns nothing if no loop has any to move.
std::optional<Graph> hoist_one_level(const Graph& graph) {
  std::unordered_map<const Node*, std::vector<const Node*>> plans;
  for_each_node(graph.body, [&](const Node& node) {
    if (node.op != Op::while_) return;
    for (const Block& region : node.regions) {
      for (const Node* inner : Invariants(node, region).to_hoist()) plans[&node].push_back(inner);
    }
  });
  if (plans.empty()) return std::nullopt;

  std::unordered_set<const Node*> moved;
  return rewrite(graph, [&](Rewriter& rewriter, const Node& node, const Values&) -> std::optional<Values> {
    if (moved.contains(&node)) return rewriter[node.outputs];
    if (const auto plan = plans.find(&node); plan != plans.end()) {
      for (const Node* inner : plan->second) {
        rewriter.visit(*inner);
        if (!is_free(*inner)) moved.insert(inner);
      }
    }
    return std::nullopt;
  });
}

}  // namespace

Graph hoist(Graph graph, const PassOptions& options) {
  std::optional<Graph> result = hoist_one_level(graph);
  if (!result) return graph;
  while (std::optional<Graph> further = hoist_one_level(*result)) result = std::move(further);
  return prune(std::move(*result), options);
}

}  // namespace ingot
