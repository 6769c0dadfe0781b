// Makes a span of any value that the Follower has followed: from a stream's history, a table or the value's formula.
#include <algorithm>

#include "compiler/ops/elementwise.h"
#include "compiler/ops/movement.h"
#include "compiler/primitives/backward.h"
#include "compiler/transforms/stream/follower.h"

namespace ingot::stream {
namespace {

Value take_keys(Clock& clock, Stream keys, const Span& span) {
  Builder& builder = clock.builder;
  // Attention gives steps before 0 no weight, but 0 times NaN would still be NaN.
  keys = clock.cleaned(keys, builder.scalar(keys.value.dtype(), 0));
  const int last = keys.value.rank() - 1;
  if (keys.axis < last || last == 0) return clock.take(keys, span);
  // They have been transposed for the product, and its kernel wants each key's features together.
  const auto turned = [&](Value x) { return x ? ops::swapaxes(builder, x, last - 1, last) : x; };
  return turned(
      clock.take({turned(keys.value), last - 1, keys.rate, keys.delay, turned(keys.prefix), keys.fold}, span));
}

}  // namespace

Shape Follower::shape_at(Value old_value, const Spans& spans, std::int64_t fold) const {
  Shape shape = old_value.shape();
  for (const std::int64_t axis : time_axes(old_value))
    shape[axis] = clock.count(extent_of(shape[axis]).rate / fold, spans[axis]) * fold;
  return shape;
}

Spans Follower::input_spans(const Node& node, std::size_t input, const Spans& spans) const {
  Spans result(node.inputs[input].rank());
  for (const std::int64_t axis : time_axes(node.inputs[input])) {
    const std::optional<int> followed = follow_axis(node, input, static_cast<int>(axis));
    result[axis] = followed ? spans[*followed] : keys;
  }
  return result;
}

// A mask counts from the piece's start, so that it stays exact however long the signal has run. To it, a key from
// before the signal's start is just too far back for every query.
Value Follower::steps_along(Value old_value, int axis, const Span& span) {
  const std::int64_t rate = extent_of(old_value.shape()[axis]).rate;
  const Value steps = clock.positions(rate, span);
  if (!is_relative_ || span.kind == Span::Kind::first) return steps;
  const Value near =
      ops::subtract(builder, backward::positions(builder, steps.shape()[0], 0, 1).value, builder.size(span.back));
  if (span.kind != Span::Kind::keys) return near;
  return ops::where(builder, ops::less(builder, steps, 0), static_cast<double>(-span.back - 1), near);
}

Value Follower::generate(const Node& node, const Spans& spans) {
  const Value y = node.output();
  const Shape shape = shape_at(y, spans);
  if (node.op == Op::iota) {
    const int axis = static_cast<int>(node.axis());
    if (!is_timed(y.shape()[axis])) return builder.iota(y.dtype(), shape, axis);
    Shape beside(y.rank(), 1);
    beside[axis] = shape[axis];
    const Value steps = builder.cast(steps_along(y, axis, spans[axis]), y.dtype());
    return backward::stretched(builder, backward::reshaped(builder, steps, beside), shape);
  }
  Values inputs;
  for (std::size_t i = 0; i < node.inputs.size(); ++i)
    inputs.push_back(at(node.inputs[i], input_spans(node, i, spans)));
  const bool relabels = node.op == Op::reshape && reads_table(node);
  if (node.op != Op::slice && node.op != Op::broadcast && !relabels) return rebuild(builder, node, inputs, shape);

  // A stored table that is cut to the signal's length, as of positions, is read step by step.
  Shape table = relabels ? y.shape() : node.inputs[0].shape();
  if (relabels) {
    table[time_axes(y)[0]] = -1;
    inputs[0] = ops::reshape(builder, inputs[0], table);
  }
  Shape starts = node.op == Op::slice ? node.as<op::Slice>().starts : Shape(y.rank());
  Ints steps = node.op == Op::slice ? node.as<op::Slice>().steps : Ints(y.rank(), 1);
  for (const std::int64_t axis : time_axes(y)) {
    const Dim& size = table[axis];
    if (is_timed(size) || (node.op == Op::broadcast && size == 1)) continue;
    if (steps[axis] < 0) refuse("it runs backwards in time");
    const Value places = ops::maximum(builder, steps_along(y, static_cast<int>(axis), spans[axis]), 0);
    inputs[0] = builder.add(op::Gather{axis},
                            {inputs[0], ops::add(builder, ops::multiply(builder, places, builder.size(steps[axis])),
                                                 builder.size(starts[axis]))});
    starts[axis] = 0;
    steps[axis] = 1;
  }
  return node.op == Op::slice ? builder.slice(inputs[0], starts, shape, steps)
                              : backward::stretched(builder, inputs[0], shape);
}

Value Follower::at(Value old_value, const Spans& spans) {
  const Followed& followed = (*this)[old_value];
  if (followed.kind < Followed::Kind::generated || followed.kind == Followed::Kind::refused) return fixed(old_value);
  const Ints axes = time_axes(old_value);
  const bool was_relative = std::exchange(is_relative_, is_relative_ || relative.contains(old_value));
  Value& known = spans_[old_value][{permute(spans, axes), is_relative_}];
  if (known) {
    // It has been made already.
  } else if (followed.kind == Followed::Kind::stream) {
    const Span& span = spans[followed.stream.axis];
    known = span.kind == Span::Kind::keys ? take_keys(clock, followed.stream, span) : clock.take(followed.stream, span);
  } else if (followed.is_tabled) {
    const Pattern& table = pattern(old_value);
    known = table.at(builder, clock.positions(table.period, spans[axes[0]]), static_cast<int>(axes[0]));
  } else {
    const Location outer = builder.location();
    builder.set_location(old_value.node()->location);
    known = generate(*old_value.node(), spans);
    const auto key_axis = std::ranges::find(spans, Span::Kind::keys, &Span::kind);
    if (const double* number = hidden.find(old_value); number != nullptr && key_axis != spans.end()) {
      const int axis = static_cast<int>(key_axis - spans.begin());
      const Value steps = clock.positions(extent_of(old_value.shape()[axis]).rate, *key_axis, axis, old_value.rank());
      known = builder.map(Fn::where, {ops::less(builder, steps, 0), builder.scalar(known.dtype(), *number), known});
    }
    builder.set_location(outer);
  }
  is_relative_ = was_relative;
  return known;
}

}  // namespace ingot::stream
