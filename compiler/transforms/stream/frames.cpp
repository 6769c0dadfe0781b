// Gathers and scatters along time: cutting frames, repeating or mirroring steps, and adding frames that overlap.
#include <algorithm>

#include "compiler/ops/creation.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/movement.h"
#include "compiler/primitives/backward.h"
#include "compiler/transforms/stream/follower.h"

namespace ingot::stream {
namespace {

void gather_one_step(Follower& follower, const Node& node) {
  const Value x = node.inputs[0], index = node.inputs[1];
  if (!index.known() || index.known()->size() != 1) refuse("the steps that it reads depend on data");
  const Dim place = index.known()->front();
  Followed step = cut(follower, x, place.high() < 0 ? x.shape()[node.axis()] + place : place, 1);
  step.value = backward::reshaped(follower.builder, step.value, node.output().shape());
  follower[node.output()] = step;
}

// As in take_along_axis, where the index on the time axis is each step's own position.
void gather_within_steps(Follower& follower, const Node& node) {
  Clock& clock = follower.clock;
  const Value x = node.inputs[0];
  const std::int64_t place = time_axes(x)[0] - node.axis() + 1;
  const Value own = node.inputs[place];
  const Pattern& pattern = follower.pattern(own);
  bool is_own = pattern.head == 0 && !pattern.least_delay && pattern.step == static_cast<double>(pattern.period);
  for (std::int64_t row = 0; row < pattern.period; ++row)
    is_own = is_own && pattern.range_at(row) == std::pair(row, row);
  if (!is_own) refuse("it indexes time together with other axes");
  std::int64_t delay = 0;
  for (const Value input : node.inputs) delay = std::max(delay, follower.least_delay(input).value_or(0));
  const int axis = static_cast<int>(time_axes(own)[0]);
  Values inputs = mapped(node.inputs, [&](Value input) { return follower.along(input, {delay}); });
  for (Value& index : std::span(inputs).subspan(1))
    index = clock.cleaned({index, axis, pattern.period, delay}, clock.builder.scalar(index.dtype(), 0)).value;
  inputs[place] = clock.builder.iota(DType::i64, inputs[place].shape(), axis);
  follower.give(node, {clock.builder.add(op::Gather{node.axis()}, inputs), static_cast<int>(node.axis()) + axis,
                       pattern.period, delay});
}

}  // namespace

void follow_gather(Follower& follower, const Node& node) {
  Clock& clock = follower.clock;
  Builder& builder = follower.builder;
  if (time_axes(node.inputs[0]).size() != 1) follower.stream(node.inputs[0]);
  if (node.inputs.size() > 2) return gather_within_steps(follower, node);
  const Value index = node.inputs[1];
  if (time_axes(index).empty()) return gather_one_step(follower, node);
  const Stream x = follower.stream(node.inputs[0]);
  const Pattern& pattern = follower.pattern(index);
  if (pattern.step != static_cast<double>(x.rate))
    refuse("it does not move through the signal as fast as that arrives");
  const std::int64_t rate = pattern.period, rows = pattern.head + rate;

  // Each result comes no sooner than the unit that has the last step that it reads.
  std::int64_t delay = pattern.least_delay.value_or(std::numeric_limits<std::int64_t>::min());
  for (std::int64_t row = 0; row < rows; ++row) {
    const auto [low, high] = pattern.range_at(row);
    if (low < 0) refuse("it reads from the end of the signal");
    const std::int64_t unit = ceil_divide(high + 1 + x.delay, x.rate).value() - 1;
    if (unit > 0 || row >= pattern.head) delay = std::max(delay, unit * rate - row);
  }
  std::int64_t back = x.delay;
  for (std::int64_t row = std::clamp<std::int64_t>(-delay, 0, pattern.head); row < rows; ++row)
    back = std::max(back, floor_divide(row + delay, rate).value() * x.rate - pattern.range_at(row).first);

  const int index_axis = static_cast<int>(time_axes(index)[0]);
  const auto places = [&](const Span& span) {
    return builder.cast(pattern.at(builder, clock.positions(rate, span), index_axis), DType::i64);
  };
  const Span window{back, back - x.delay};
  const Value steps = clock.take(x, window), last = builder.size(steps.shape()[x.axis] - 1);
  const Value within = ops::subtract(builder, places({delay}), clock.start(x.rate, window));
  Stream y{builder.add(op::Gather{x.axis}, {steps, ops::minimum(builder, ops::maximum(builder, within, 0), last)}),
           x.axis + index_axis, rate, delay};
  if (delay < 0)
    y.prefix = builder.add(op::Gather{x.axis},
                           {clock.first_steps(x, x.rate - x.delay), places({0, -delay, Span::Kind::first})});
  follower.give(node, y);
}

// Each piece adds up again the earlier frames that reach into it.
void follow_scatter(Follower& follower, const Node& node) {
  Clock& clock = follower.clock;
  Builder& builder = follower.builder;
  const Value index = node.inputs.back();
  const int axis = static_cast<int>(node.axis());
  if (node.inputs.size() != 3 || node.function() != Fn::add || time_axes(node.inputs[0]) != Ints{axis})
    refuse("it writes at places in time, and does not add overlapping frames");
  const Pattern& pattern = follower.pattern(index);
  const std::int64_t rate = extent_of(node.output().shape()[axis]).rate, period = pattern.period;
  std::int64_t low = 0, high = rate - 1;
  for (std::int64_t row = 0; row < period; ++row) {
    low = std::min(low, pattern.range_at(row).first);
    high = std::max(high, pattern.range_at(row).second);
  }
  if (pattern.head != 0 || pattern.least_delay || pattern.step != static_cast<double>(rate) || low < 0)
    refuse("the frames that it adds are not evenly spaced");

  const Stream frames = follower.stream_within_length(node.inputs[1]);
  const std::int64_t lag = ceil_divide(std::max<std::int64_t>(frames.delay, 0), period).value(), overlap = high / rate;
  const Value zero = builder.scalar(node.output().dtype(), 0);
  const Value updates = clock.take(clock.padded(frames, overlap * period, zero), {lag * period, overlap * period});
  const Value places = pattern.at(builder, backward::positions(builder, (clock.units + overlap) * period, 0, 1),
                                  static_cast<int>(time_axes(index)[0]));
  Shape shape = node.output().shape();
  shape[axis] = (clock.units + overlap - 1) * rate + high + 1;
  const Value sums = builder.add(op::Scatter{axis, Fn::add}, {ops::full(builder, shape, zero), updates, places});
  Stream y{ops::narrow(builder, sums, axis, overlap * rate, clock.units * rate), axis, rate, lag * rate};
  y = clock.delayed(y, follower.least_delay(node.inputs[0]).value_or(0));
  y.value = builder.map(Fn::add, {follower.along(node.inputs[0], {y.delay}), y.value});
  follower.give(node, y);
}

}  // namespace ingot::stream
