// A recurrent cell that is written as a loop multiplies one step of its input by its weights on each trip. All the
// steps together are one matrix product, which reads the weights once.
#include <algorithm>

#include "compiler/analysis/trips.h"
#include "compiler/ir/rewrite.h"
#include "compiler/passes/passes.h"

namespace ingot {
namespace {

// The gather that gives the product its rows, if the loop goes through all that it takes them from.
const Node* step_behind(const Node& product, const ValueSet& inside, const Trips& trips) {
  if (product.op != Op::dot || product.output().dtype() != DType::f32 || product.inputs[1].rank() != 2) return nullptr;
  Value rows = product.inputs[0];
  if (const Node* reshape = rows.node_if(Op::reshape)) rows = reshape->inputs[0];
  const Node* step = rows.node_if(Op::gather);
  if (step == nullptr || step->inputs.size() != 2 || step->inputs[1].rank() != 0 || step->axis() != 0 ||
      rows.rank() == 0)
    return nullptr;
  const bool is_per_step =
      inside.contains(rows) && !inside.contains(step->inputs[0]) && !inside.contains(product.inputs[1]);
  return is_per_step && rows.shape().back() == product.inputs[1].shape()[0] && trips.most == step->inputs[0].shape()[0]
             ? step
             : nullptr;
}

}  // namespace

Graph hoist_products(Graph graph, const PassOptions& options) {
  if (options.small || options.least_memory) return graph;
  NodeMap<std::vector<const Node*>> products;
  NodeMap<const Node*> steps;
  bool finds_any = false;
  for_each_node(graph.body, [&](const Node& loop) {
    if (loop.op != Op::while_ || !any_node(loop.regions[1], Op::dot)) return;
    const Trips trips = count_trips(loop);
    ValueSet inside;
    for (const auto& definition : loop.regions[1].definitions) inside.insert(Value(definition.get()));
    for (const auto& node : loop.regions[1].nodes) {
      const Node* step = trips.is_exact ? step_behind(*node, inside, trips) : nullptr;
      if (step == nullptr) continue;
      products[&loop].push_back(node.get());
      steps[node.get()] = step;
      finds_any = true;
    }
  });
  if (!finds_any) return graph;
  NodeMap<Value> hoisted;
  const auto rule = [&](Rewriter& rewriter, const Node& node, const Values&) -> std::optional<Values> {
    Builder& builder = rewriter.builder();
    if (const Value* all = hoisted.find(&node))
      return Values{builder.reshape(builder.add(op::Gather{0}, {*all, rewriter[steps[&node]->inputs[1]]}),
                                    node.output().shape())};
    for (const Node* product : node.op == Op::while_ ? products[&node] : std::vector<const Node*>()) {
      builder.set_location(product->location);
      hoisted[product] = builder.add(Op::dot, rewriter[Values{steps[product]->inputs[0], product->inputs[1]}]);
      builder.set_location(node.location);
    }
    return std::nullopt;
  };
  return prune(rewrite(graph, rule), options);
}

}  // namespace ingot
