#include "compiler/ir/rewrite.h"
#include "compiler/ops/trees.h"
#include "compiler/passes/passes.h"

namespace ingot {

Graph expand_forests(Graph graph, const PassOptions& options) {
  if (options.is_for_host || !any_node(graph.body, Op::forest)) return graph;
  const auto expand = [](Rewriter& rewriter, const Node& node, const Values& inputs) -> std::optional<Values> {
    if (node.op != Op::forest) return std::nullopt;
    return Values{ops::walk_by_levels(rewriter.builder(), node, inputs[0])};
  };
  return prune(rewrite(graph, expand), options);
}

}  // namespace ingot
