// The two ways that passes change a graph: copy it in order, letting a rule replace each node, or remove nodes from it.
#pragma once

#include "compiler/ir/builder.h"

namespace ingot {

class Rewriter {
 public:
  // Given a node of the old graph and its inputs in the new one, returns new values of the same types as its outputs,
  // or nothing to have the node copied. A null Value drops an output that nothing will use.
  using Rule = std::function<std::optional<Values>(Rewriter&, const Node&, const Values& inputs)>;

  Rewriter(Builder& builder, Rule rule) : builder_(builder), rule_(std::move(rule)) {}

  Builder& builder() { return builder_; }
  Value operator[](Value old_value) const;  // Its counterpart in the new graph; null if it was dropped.
  Values operator[](const Values& old_values) const;
  void set(Value old_value, Value new_value);
  // For a block of the graph that is being built: what it uses from outside stands for itself.
  void keep_outer_values(const Block& block);

  // Applies the rule to one node and records its outputs.
  void visit(const Node& node);
  // Copies a node onto new inputs. The rule is applied inside its regions.
  Values copy(const Node& node, const Values& inputs);
  // Rewrites a region, with parameters of the same types.
  Block copy_region(const Block& block);
  // Adds parameters like the block's to the open block.
  Values copy_parameters(const Block& block);
  // Rewrites a block's nodes into the open block, with `arguments` for its parameters, and returns its results.
  Values splice(const Block& block, const Values& arguments);

 private:
  Builder& builder_;
  Rule rule_;
  ValueMap<Value> values_;
};

Graph rewrite(const Graph& graph, const Rewriter::Rule& rule);
Graph clone(const Graph& graph);  // Without its labels.

// Changes every size in the block's types and attributes in place, as when symbols get other names or bounds.
void change_sizes(Block& block, const std::function<Dim(const Dim&)>& change);

// Removes these nodes, whose outputs the others must not use, and drops the labels.
void erase_nodes(Graph& graph, const std::function<bool(const Node&)>& unwanted);

}  // namespace ingot
