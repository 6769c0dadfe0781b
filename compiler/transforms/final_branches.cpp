#include "compiler/transforms/final_branches.h"

#include <algorithm>

#include "compiler/ir/rewrite.h"

namespace ingot {

const Node* final_branches(const Graph& graph) {
  if (graph.body.nodes.empty() || graph.body.nodes.back()->op != Op::if_) return nullptr;
  const Node* last = graph.body.nodes.back().get();
  return std::ranges::all_of(graph.body.results, [&](Value result) { return result.node() == last; }) ? last : nullptr;
}

Graph edit_final_branches(const Graph& graph, const BranchEdit& edit) {
  const Node& last = *final_branches(graph);
  Builder builder(graph.name);
  Rewriter rewriter(builder, {});
  const Values inputs = rewriter.copy_parameters(graph.body);
  for (std::size_t i = 0; i < inputs.size(); ++i) rewriter.set(graph.body.parameters[i], inputs[i]);
  for (const auto& node : graph.body.nodes) {
    if (node.get() != &last) rewriter.visit(*node);
  }
  const auto edited = [&](bool is_then) {
    return builder.region([&] {
      const Values given = rewriter.splice(last.regions[is_then ? 0 : 1], {});
      Values results = mapped(graph.body.results, [&](Value result) {
        return given[std::ranges::find(last.outputs, result) - last.outputs.begin()];
      });
      builder.set_location(last.location);
      edit(builder, is_then, results, inputs);
      return results;
    });
  };
  Block then_block = edited(true);
  Block else_block = edited(false);
  const Values results = builder.if_else(rewriter[last.inputs[0]], std::move(then_block), std::move(else_block));
  return builder.finish(results, graph.output_names);
}

}  // namespace ingot
