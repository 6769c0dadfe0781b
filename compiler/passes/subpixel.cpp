// A transposed convolution of stride s spends all but one in s of its taps, on each axis, on the zeros between inputs.
// Outputs that are s apart, which are said to be of one phase, use the same taps. So it is also a plain convolution
// with a shorter window and s times the channels, whose channels are then interleaved into space.
//
// Where s does not divide the window, the later phases have one tap fewer. Those get a convolution of their own, since
// a tap of zero would turn an infinity outside their window into NaN.
#include <utility>

#include "compiler/analysis/settled.h"
#include "compiler/ir/rewrite.h"
#include "compiler/ops/elementwise.h"
#include "compiler/passes/passes.h"

namespace ingot {
namespace {

struct Phases {
  Builder& builder;
  Value x;
  op::Conv plain;     // The convolution that is left, but for `before`.
  Ints short_phases;  // How many on each axis.
  Shape space;        // Of the plain convolution's result.
  DType dtype;        // Of the sums.
  Value all_filled;   // Each output's sum if every tap met the fill. Null if that is 0.

  // [taps, phases]... [channels, outputs] gives [batch, space..., phases..., outputs].
  Value convolve(Value filter, int axis) const {
    const int axes = x.rank() - 2;
    if (axis == axes) return convolve_alike(filter);
    if (short_phases[axis] == 0) return convolve(filter, axis + 1);
    Shape starts(filter.rank()), shape = filter.shape();
    const Ints steps(filter.rank(), 1);
    shape[2 * axis + 1] = shape[2 * axis + 1] - short_phases[axis];
    const Value early = convolve(builder.slice(filter, starts, shape, steps), axis + 1);
    starts[2 * axis] = 1;
    starts[2 * axis + 1] = std::exchange(shape[2 * axis + 1], short_phases[axis]);
    shape[2 * axis] = shape[2 * axis] - 1;
    const Value late = convolve(builder.slice(filter, starts, shape, steps), axis + 1);
    return builder.add(op::Concat{1 + axes + axis}, {early, late});
  }

  Value convolve_alike(Value filter) const {
    const int axes = x.rank() - 2;
    Shape window, before, columns;
    Ints order;
    for (int axis = 0; axis < axes; ++axis) {
      window.push_back(filter.shape()[2 * axis]);
      before.push_back(window.back() - 1);
      columns.push_back(filter.shape()[2 * axis + 1]);
      order.push_back(2 * axis);
    }
    order.push_back(2 * axes);
    for (int axis = 0; axis <= axes; ++axis) order.push_back(2 * axis + 1);
    columns.push_back(filter.shape().back());
    Shape apart = {x.shape()[0]};
    for (const Shape* sizes : {&space, &std::as_const(columns)})
      apart.insert(apart.end(), sizes->begin(), sizes->end());
    Value sums = builder.reshape(builder.scalar(dtype, 0), Shape(apart.size(), 1)), missed = all_filled;
    if (element_count(window) != 0) {
      window.insert(window.end(), {x.shape().back(), element_count(columns)});
      op::Conv conv = plain;
      conv.before = before;
      const Value weights = builder.reshape(builder.transpose(filter, order), window);
      if (missed) missed = ops::subtract(builder, missed, builder.reshape(filled_sums(weights), columns));
      sums = builder.reshape(builder.add(conv, {x, weights}), apart);
    }
    // The taps that a phase leaves out fall on gaps, which hold the fill.
    return builder.broadcast(missed ? ops::add(builder, sums, missed) : sums, apart);
  }

  Value filled_sums(Value weights) const {
    const Value sums = builder.reduce(Fn::add, builder.cast(weights, dtype), identity_permutation(weights.rank() - 1));
    return ops::multiply(builder, builder.reshape(sums, {weights.shape().back()}), static_cast<double>(plain.fill));
  }
};

std::optional<Values> split_into_phases(Builder& builder, const Node& conv, const Values& inputs) {
  const auto [strides, dilations, spread, before, after, groups, fill] = conv.as<op::Conv>();
  const Value x = inputs[0], w = inputs[1];
  if (element_count(spread) == 1 || element_count(strides) != 1 || element_count(dilations) != 1) return std::nullopt;
  const int axes = x.rank() - 2;
  constexpr int kMostAxes = 3;  // Each may double the number of convolutions.
  if (groups != 1 || axes > kMostAxes) return std::nullopt;
  if (!is_static(before) || !is_static(after) || element_count(w.shape()) == 0) return std::nullopt;

  Phases phases{.builder = builder, .x = x, .plain = conv.as<op::Conv>(), .dtype = conv.output().dtype()};
  if (fill != 0) phases.all_filled = phases.filled_sums(w);
  Shape filler(w.rank()), split, first_phase, new_after, crop = {0}, together = {x.shape()[0]};
  Ints directions, interleaved = {0};
  for (int axis = 0; axis < axes; ++axis) {
    const Dim& window = w.shape()[axis];
    if (before[axis].value() >= window.value() || after[axis].value() < 0) return std::nullopt;
    const Dim taps = ceil_divide(window, spread[axis]);
    filler[axis] = taps * spread[axis] - window;
    split.insert(split.end(), {taps, spread[axis]});
    first_phase.insert(first_phase.end(), {0, spread[axis] - 1});
    directions.insert(directions.end(), {1, -1});
    interleaved.insert(interleaved.end(), {1 + axis, 1 + axes + axis});
    new_after.push_back(floor_divide(after[axis], spread[axis]));
    crop.push_back(window - 1 - before[axis]);
    phases.short_phases.push_back(filler[axis].value());
    phases.space.push_back(x.shape()[1 + axis] + new_after.back());
    together.push_back(phases.space.back() * spread[axis]);
  }
  phases.plain.input_dilations = strides;
  phases.plain.after = new_after;

  split.insert(split.end(), {w.shape()[axes], w.shape().back()});
  first_phase.resize(split.size());
  directions.resize(split.size(), 1);
  const Value filled = builder.add(op::Pad{filler, Shape(w.rank())}, {w, builder.scalar(w.dtype(), 0)});
  const Value apart = phases.convolve(builder.slice(builder.reshape(filled, split), first_phase, split, directions), 0);

  together.push_back(w.shape().back());
  interleaved.push_back(2 * axes + 1);
  crop.emplace_back(0);
  const Value whole = builder.reshape(builder.transpose(apart, interleaved), together);
  return Values{builder.slice(whole, crop, conv.output().shape(), Ints(x.rank(), 1))};
}

}  // namespace

Graph split_transposed_convolutions(Graph graph, const PassOptions& options) {
  if (!any_node(graph.body, Op::conv)) return graph;
  return rewrite(graph, [&](Rewriter& rewriter, const Node& node, const Values& inputs) {
    const bool suits = node.op == Op::conv && is_fixed_weight(inputs[1], options.unwritten);
    return suits ? split_into_phases(rewriter.builder(), node, inputs) : std::nullopt;
  });
}

}  // namespace ingot
