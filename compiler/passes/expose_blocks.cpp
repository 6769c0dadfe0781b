// A product runs on packed weights only if it takes their transpose as it is. An importer may have put a cast to 16
// bits between, or cut off the end of the last block.
#include "compiler/ir/rewrite.h"
#include "compiler/ops/movement.h"
#include "compiler/passes/passes.h"

namespace ingot {
namespace {

// The result of dequantize_blocks, if `x` is the transpose of the start of each of its rows. Otherwise null.
Value blocks_behind(Value x) {
  const Dim columns = x.shape().back();
  bool is_turned = false;
  for (const Node* node = x.node(); node != nullptr && x.rank() == 2; x = node->inputs[0], node = x.node()) {
    if (node->op == Op::blocks) return is_turned && x.shape()[0] == columns ? x : Value();
    if (node->op == Op::transpose) {
      is_turned = is_turned != (node->as<op::Transpose>().axes[0] == 1);
    } else if (node->op == Op::slice) {
      const auto [starts, shape, steps] = node->as<op::Slice>();
      if (starts != Shape{0, 0} || steps != Ints{1, 1}) break;
    } else if (x.map_if(Fn::cast) == nullptr || !is_float(x.dtype())) {
      break;
    }
  }
  return {};
}

}  // namespace

Graph expose_blocks(Graph graph, const PassOptions& options) {
  if (options.strict || !any_node(graph.body, Op::blocks)) return graph;
  return rewrite(graph, [](Rewriter& rewriter, const Node& node, const Values& inputs) -> std::optional<Values> {
    const Value whole = node.op == Op::dot && node.output().dtype() != DType::f64 ? blocks_behind(inputs[1]) : Value();
    if (!whole) return std::nullopt;
    Builder& builder = rewriter.builder();
    Value x = builder.cast(inputs[0], DType::f32);
    Shape spare(x.rank());
    spare.back() = whole.shape()[1] - x.shape().back();
    // Only the padding of a last block is known to be finite where its row is.
    if (spare.back().high() * whole.node()->inputs[0].shape()[1].value() >= whole.shape()[1].value())
      return std::nullopt;
    if (spare.back() != 0) x = ops::pad(builder, x, Shape(x.rank()), spare);
    const Value product = builder.add(Op::dot, {x, builder.transpose(whole, {1, 0})});
    return Values{builder.cast(product, node.output().dtype())};
  });
}

}  // namespace ingot
