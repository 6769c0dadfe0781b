// A transposed convolution of stride s spends all but one in s of its taps, on each axis, on the zeros between inputs.
// Outputs that are s apart use the same taps, so it is also a plain convolution with a shorter window and s times the
// channels, whose channels are then interleaved into space.
#include "compiler/ir/rewrite.h"
#include "compiler/passes/passes.h"

namespace ingot {
namespace {

std::optional<Values> split_into_phases(Builder& builder, const Node& conv, const Values& inputs,
                                        const PassOptions& options) {
  const Attributes& attributes = conv.attributes;
  const Ints spread = attributes.integers("input_dilations"), strides = attributes.integers("strides");
  const Shape before = attributes.dims("before"), after = attributes.dims("after");
  const Value x = inputs[0], w = inputs[1];
  if (element_count(spread) == 1 || element_count(strides) != 1 || element_count(attributes.integers("dilations")) != 1)
    return std::nullopt;
  const int axes = x.rank() - 2;
  if (attributes.integer("groups") != 1 || w.constant() == nullptr || 2 * axes + 2 > kLargestRank) return std::nullopt;
  if (!is_static(before) || !is_static(after) || element_count(w.shape()) == 0) return std::nullopt;

  Shape taps, filler(w.rank()), split, first_phase, new_before, new_after, crop = {0};
  Ints directions, taps_first, interleaved = {0};
  for (int axis = 0; axis < axes; ++axis) {
    const Dim& window = w.shape()[axis];
    if (before[axis].value() >= window.value() || after[axis].value() < 0) return std::nullopt;
    taps.push_back(ceil_divide(window, spread[axis]));
    filler[axis] = taps[axis] * spread[axis] - window;
    // Taps of zero would turn an infinite input into NaN.
    if (filler[axis] != 0 && (options.strict || options.small)) return std::nullopt;
    split.insert(split.end(), {taps[axis], spread[axis]});
    first_phase.insert(first_phase.end(), {0, spread[axis] - 1});
    directions.insert(directions.end(), {1, -1});
    taps_first.push_back(2 * axis);
    interleaved.insert(interleaved.end(), {1 + axis, 1 + axes + axis});
    new_before.push_back(taps[axis] - 1);
    new_after.push_back(floor_divide(after[axis], spread[axis]));
    crop.push_back(window - 1 - before[axis]);
  }
  const Dim channels = w.shape()[axes], outputs = w.shape().back();

  // [window..., channels, outputs] becomes [taps..., channels, phases... * outputs].
  split.insert(split.end(), {channels, outputs});
  first_phase.resize(split.size());
  directions.resize(split.size(), 1);
  taps_first.push_back(2 * axes);
  for (int axis = 0; axis < axes; ++axis) taps_first.push_back(2 * axis + 1);
  taps_first.push_back(2 * axes + 1);
  taps.insert(taps.end(), {channels, outputs * element_count(spread)});
  Value filter =
      builder.add(Op::pad, {w, builder.scalar(w.dtype(), 0)}, {{"before", filler}, {"after", Shape(w.rank())}});
  filter = builder.slice(builder.reshape(filter, split), first_phase, split, directions);
  filter = builder.reshape(builder.transpose(filter, taps_first), taps);

  Attributes plain = attributes;
  plain.set("input_dilations", strides);
  plain.set("before", new_before);
  plain.set("after", new_after);
  const Value phases = builder.add(Op::conv, {x, filter}, plain);

  Shape apart(phases.shape().begin(), phases.shape().end() - 1), together = apart;
  for (int axis = 0; axis < axes; ++axis) together[axis + 1] = together[axis + 1] * spread[axis];
  apart.insert(apart.end(), spread.begin(), spread.end());
  apart.push_back(outputs);
  together.push_back(outputs);
  interleaved.push_back(2 * axes + 1);
  crop.emplace_back(0);
  const Value whole = builder.reshape(builder.transpose(builder.reshape(phases, apart), interleaved), together);
  return Values{builder.slice(whole, crop, conv.output().shape(), Ints(x.rank(), 1))};
}

}  // namespace

Graph split_transposed_convolutions(Graph graph, const PassOptions& options) {
  if (!any_node(graph.body, Op::conv)) return graph;
  return rewrite(graph, [&](Rewriter& rewriter, const Node& node, const Values& inputs) {
    return node.op == Op::conv ? split_into_phases(rewriter.builder(), node, inputs, options) : std::nullopt;
  });
}

}  // namespace ingot
