// Strips are lines of an image. So a sequence, [batch, time, channels] or [batch, 1, time, channels], is convolved and
// pooled as an image that is one pixel wide.
#include "compiler/ir/rewrite.h"
#include "compiler/passes/passes.h"

namespace ingot {
namespace {

// `list` has its entry for time at `place`, or else after that of a height of 1. The result has it there, then `unit`.
template <typename List>
List upright(List list, bool has_height, int place, std::int64_t unit) {
  if (has_height) list.erase(list.begin() + place);
  list.insert(list.begin() + place + 1, unit);
  return list;
}

std::optional<Values> stand_upright(Rewriter& rewriter, const Node& node, const Values& inputs) {
  if (node.op != Op::conv && node.op != Op::window) return std::nullopt;
  const Shape &shape = inputs[0].shape(), &result = node.output().shape();
  const bool has_height = shape.size() == 4;
  if (has_height ? shape[1] != 1 || result[1] != 1 : shape.size() != 3) return std::nullopt;
  Builder& builder = rewriter.builder();
  const auto reshaped = [&](Value x, int place) {
    return builder.add(op::Reshape{upright(x.shape(), has_height, place, 1)}, {x});
  };
  const auto stand = [&](auto& sliding, int place) {
    for (Ints* steps : {&sliding.strides, &sliding.dilations}) *steps = upright(*steps, has_height, place, 1);
    for (Shape* amounts : {&sliding.before, &sliding.after}) *amounts = upright(*amounts, has_height, place, 0);
  };
  Value made;
  if (node.op == Op::conv) {
    auto conv = node.as<op::Conv>();
    if (has_height && (inputs[1].shape()[0] != 1 || conv.before[0] != 0)) return std::nullopt;
    stand(conv, 0);
    conv.input_dilations = upright(conv.input_dilations, has_height, 0, 1);
    made = builder.add(conv, {reshaped(inputs[0], 1), reshaped(inputs[1], 0)});
  } else {
    auto pool = node.as<op::Window>();
    if (has_height && (pool.window[1] != 1 || pool.before[1] != 0)) return std::nullopt;
    stand(pool, 1);
    pool.window = upright(pool.window, has_height, 1, 1);
    made = builder.add(pool, {reshaped(inputs[0], 1)});
  }
  return Values{builder.add(op::Reshape{result}, {made})};
}

}  // namespace

Graph stand_sequences_upright(Graph graph, const PassOptions& options) {
  if (!options.least_memory || !any_node(graph.body, Op::conv)) return graph;
  return rewrite(graph, stand_upright);
}

}  // namespace ingot
