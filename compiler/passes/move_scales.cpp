#include "compiler/passes/move_scales.h"

#include "compiler/ir/rewrite.h"
#include "compiler/primitives/primitive.h"

namespace ingot {
namespace {

// Without a scale beyond this, the sums might leave the range of f32.
constexpr double kLargestScale = 1024;

struct Scaling {
  const Node* multiply;
  Value unscaled;
  double scale;
};

// The scaling that makes `operand`, through views, if nothing else reads it. One that follows other arithmetic costs
// nothing where it is.
std::optional<Scaling> scaling_of(Value operand, const ValueMap<int>& uses) {
  const auto is_view = [](Value x) { return x.node() != nullptr && trait_of(*x.node()) == Trait::view; };
  while (uses.at(operand) == 1 && is_view(operand)) operand = operand.node()->inputs[0];
  const Node* multiply = operand.map_if("multiply");
  if (multiply == nullptr || uses.at(operand) != 1) return std::nullopt;
  const int side = multiply->inputs[0].constant() != nullptr ? 0 : 1;
  const Value factor = multiply->inputs[side], unscaled = multiply->inputs[1 - side];
  if (factor.constant() == nullptr || factor.rank() != 0 || unscaled.node_if(Op::map) != nullptr) return std::nullopt;
  const double scale = factor.constant()->real(0);
  if (!(scale >= 1 / kLargestScale && scale <= kLargestScale)) return std::nullopt;
  return Scaling{multiply, unscaled, scale};
}

}  // namespace

Graph move_scales(Graph graph, const PassOptions& options) {
  if (options.strict || !any_node(graph.body, Op::dot)) return graph;
  const ValueMap<int> uses = count_uses(graph.body);
  NodeMap<Value> removed;
  std::unordered_map<const Node*, double> scales;
  for_each_node(graph.body, [&](const Node& node) {
    if (node.op != Op::dot || node.output().dtype() != DType::f32) return;
    for (const Value operand : node.inputs) {
      if (const std::optional<Scaling> scaling = scaling_of(operand, uses)) {
        removed[scaling->multiply] = scaling->unscaled;
        scales.try_emplace(&node, 1).first->second *= scaling->scale;
      }
    }
  });
  if (scales.empty()) return graph;
  const auto move = [&](Rewriter& rewriter, const Node& node, const Values& inputs) -> std::optional<Values> {
    if (const Value* unscaled = removed.find(&node)) return Values{rewriter[*unscaled]};
    const auto found = scales.find(&node);
    if (found == scales.end()) return std::nullopt;
    Builder& builder = rewriter.builder();
    return Values{builder.map("multiply", {builder.add(Op::dot, inputs), builder.scalar(DType::f32, found->second)})};
  };
  return prune(rewrite(graph, move), options);
}

}  // namespace ingot
