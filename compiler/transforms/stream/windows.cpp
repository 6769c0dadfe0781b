// Nodes whose every step comes from a window of steps at a fixed distance: convolutions, pools, padding and cropping.
#include <algorithm>
#include <numeric>

#include "compiler/analysis/queries.h"
#include "compiler/ops/movement.h"
#include "compiler/primitives/backward.h"
#include "compiler/primitives/scalar.h"
#include "compiler/transforms/stream/follower.h"

namespace ingot::stream {
namespace {

// Step i of the result reads `span` steps from i * stride - before, of the input with its steps `spread` apart.
struct Sliding {
  std::int64_t span = 1, stride = 1, before = 0, spread = 1;
  Value fill;
  bool is_joined = false;  // A window's steps are read as one run.
};

// With fewer elements than this in a step, a kernel's vectors run along time.
constexpr std::int64_t kLeastWideStep = 8;

bool has_narrow_steps(const Stream& x) {
  const Shape& shape = x.value.shape();
  return element_count(Shape(shape.begin() + x.axis + 1, shape.end())).high() < kLeastWideStep;
}

// An output is then one long sum over its whole window, and not one for each step.
bool takes_whole_steps(const Node& node, std::int64_t space) {
  const auto conv = node.as<op::Conv>();
  const Shape &x = node.inputs[0].shape(), &filter = node.inputs[1].shape();
  return conv.groups == 1 && conv.dilations[space] == 1 && conv.input_dilations[space] == 1 &&
         std::equal(x.begin() + space + 2, x.end(), filter.begin() + space + 1);
}

// History is kept in the type that the convolution's kernel reads, or each call would convert all of it.
DType type_read_by(const Node& conv) {
  const Value x = conv.inputs[0], narrow = widened_from(before_moves(x));
  if (has_short_sums(conv)) return is_half(x.dtype()) ? DType::f32 : x.dtype();
  return (narrow && widened_from(conv.inputs[1]) ? narrow : x).dtype();
}

// Applies the node to some steps, with that padding before and after them. A negative amount crops.
using Apply = std::function<Value(Value steps, std::int64_t before, std::int64_t after)>;

Stream slide(Clock& clock, Stream x, Sliding window, const Apply& apply) {
  const auto [span, stride, _, spread, fill, is_joined] = window;
  const std::int64_t padding = ceil_divide(std::max<std::int64_t>(window.before, 0), spread).value();
  x = clock.padded(x, padding, fill);
  const std::int64_t crop = padding * spread - window.before;
  if (x.rate * spread % stride != 0) refuse("its stride does not divide the signal evenly");
  Stream y{{}, x.axis, x.rate * spread / stride, ceil_divide(span + x.delay * spread + crop, stride).value() - 1};
  if (spread > 1) y.delay = std::max<std::int64_t>(y.delay, 0);

  // `count` results, of which the first is result `first`, from the steps that start at `start`.
  const auto results = [&](Value steps, std::int64_t start, std::int64_t first, const Dim& count) {
    const std::int64_t lead = first * stride + crop - start * spread;
    const Dim after = (count - 1) * stride + span + lead - ((steps.shape()[x.axis] - 1) * spread + 1);
    return apply(steps, -lead, after.value());
  };
  const std::int64_t start = floor_divide(crop - y.delay * stride, spread).value();
  const std::int64_t extra = spread == 1 ? span - stride : std::max(-start - x.delay, 1 - x.rate);
  const std::int64_t back = std::max(-start, x.delay + extra);
  const Span::Kind kind = is_joined || (extra > 0 && has_narrow_steps(x)) ? Span::Kind::joined : Span::Kind::moving;
  y.value = results(clock.take(x, {back, extra, kind}), -back, -y.delay, clock.units * y.rate);
  if (y.delay < 0) {
    const Value front = ops::narrow(clock.builder, x.prefix, x.axis, crop, (-y.delay - 1) * stride + span);
    y.prefix = results(front, crop, 0, -y.delay);
  }
  return y;
}

}  // namespace

void follow_conv(Follower& follower, const Node& node) {
  Builder& builder = follower.builder;
  Value weights = follower.fixed(node.inputs[1]);
  const Ints axes = time_axes(node.inputs[0]);
  if (axes.size() != 1 || axes[0] == node.inputs[0].rank() - 1) refuse("it takes time as its channels");
  const std::int64_t space = axes[0] - 1;
  auto conv = node.as<op::Conv>();
  Stream x = fixed_number(conv.after[space]) > 0 ? follower.stream_within_length(node.inputs[0])
                                                 : follower.stream(node.inputs[0]);
  const DType kept = type_read_by(node), operands = kept == DType::f32 ? kept : x.value.dtype();
  for (Value* part : {&x.value, &x.prefix}) {
    if (*part) *part = builder.cast(*part, kept);
  }
  if (is_float(operands)) weights = builder.cast(weights, operands);
  const Sliding window{(fixed_number(weights.shape()[space]) - 1) * conv.dilations[space] + 1,
                       conv.strides[space],
                       fixed_number(conv.before[space]),
                       conv.input_dilations[space],
                       builder.scalar(x.value.dtype(), static_cast<double>(conv.fill)),
                       takes_whole_steps(node, space)};
  follower.give(node, slide(follower.clock, x, window, [&](Value steps, std::int64_t before, std::int64_t after) {
                  conv.before[space] = before;
                  conv.after[space] = after;
                  const Value sums = builder.add(conv, {builder.cast(steps, operands), weights});
                  return builder.cast(sums, node.output().dtype());
                }));
}

void follow_pool(Follower& follower, const Node& node) {
  Builder& builder = follower.builder;
  auto pool = node.as<op::Window>();
  const Stream x = follower.stream_within_length(node.inputs[0]);
  const Sliding window{(fixed_number(pool.window[x.axis]) - 1) * pool.dilations[x.axis] + 1, pool.strides[x.axis],
                       fixed_number(pool.before[x.axis]), 1,
                       builder.constant(reducer_identity(pool.function, x.value.dtype()))};
  follower.give(node, slide(follower.clock, x, window, [&](Value steps, std::int64_t before, std::int64_t after) {
                  pool.before[x.axis] = before;
                  pool.after[x.axis] = after;
                  return builder.add(pool, {steps});
                }));
}

Followed cut(Follower& follower, Value old_value, const Dim& start, std::int64_t count) {
  Clock& clock = follower.clock;
  const Stream x = follower.stream(old_value);
  const auto [rate, offset] = extent_of(start);
  if (rate == 0 && offset + count <= x.rate - x.delay)
    return {.value = ops::narrow(clock.builder, clock.first_steps(x, offset + count), x.axis, offset, count)};
  if (rate == 0) refuse("it cuts the signal to a result of fixed size");
  if (rate != x.rate || -offset - count < x.delay)
    refuse("its result needs steps that have not arrived when a block ends");
  const Value last = ops::narrow(clock.builder, clock.take(x, {-offset, count}), x.axis, clock.units * rate, count);
  return {Followed::Kind::summary, last, {}, clock.builder.location()};
}

void follow_slice(Follower& follower, const Node& node) {
  Builder& builder = follower.builder;
  const Ints axes = time_axes(node.inputs[0]);
  if (axes.size() != 1) refuse("it takes a part of a table that depends on the length of the whole signal");
  const std::int64_t axis = axes[0];
  auto slice = node.as<op::Slice>();
  const std::int64_t step = slice.steps[axis];
  if (step < 0) refuse("it runs backwards in time");
  const Dim start = std::exchange(slice.starts[axis], 0);
  if (!is_timed(slice.shape[axis])) {
    const std::int64_t count = std::max<std::int64_t>((fixed_number(slice.shape[axis]) - 1) * step + 1, 0);
    Followed part = cut(follower, node.inputs[0], start, count);
    part.value = builder.add(slice, {part.value});
    follower[node.output()] = part;
    return;
  }
  const Sliding window{.stride = step, .before = -fixed_number(start)};
  follower.give(node, slide(follower.clock, follower.stream(node.inputs[0]), window,
                            [&](Value steps, std::int64_t before, std::int64_t after) {
                              slice.starts[axis] = -before;
                              slice.shape[axis] = floor_divide(steps.shape()[axis] + before + after - 1, step) + 1;
                              return builder.add(slice, {steps});
                            }));
}

// What comes after the signal never arrives.
void follow_pad(Follower& follower, const Node& node) {
  auto pad = node.as<op::Pad>();
  const Value fill = follower.fixed(node.inputs[1]);
  if (time_axes(node.inputs[0]).size() != 1) refuse("it pads by the length of the whole signal");
  const std::int64_t axis = time_axes(node.inputs[0])[0];
  const std::int64_t before = fixed_number(std::exchange(pad.before[axis], 0));
  Stream x = fixed_number(std::exchange(pad.after[axis], 0)) > 0 ? follower.stream_within_length(node.inputs[0])
                                                                 : follower.stream(node.inputs[0]);
  for (Value* part : {&x.value, &x.prefix}) {
    if (*part && (pad.before != Shape(part->rank()) || pad.after != pad.before))
      *part = follower.builder.add(pad, {*part, fill});
  }
  follower.give(node, follower.clock.padded(x, before, fill));
}

void follow_concat(Follower& follower, const Node& node) {
  const auto is_signal = [&](Value piece) { return is_timed(piece.shape()[node.axis()]); };
  if (std::ranges::count_if(node.inputs, is_signal) != 1) refuse("it puts one whole signal after another");
  const auto signal = std::ranges::find_if(node.inputs, is_signal);
  Stream x = signal + 1 != node.inputs.end() ? follower.stream_within_length(*signal) : follower.stream(*signal);
  const Values front = mapped(Values(node.inputs.begin(), signal), [&](Value piece) { return follower.fixed(piece); });
  if (!front.empty()) x = follower.clock.with_front(x, follower.builder.add(op::Concat{node.axis()}, front));
  follower.give(node, x);
}

// A reshape that moves elements between time and the axes after it, or that folds those before it into time.
void follow_regrouping(Follower& follower, const Node& node) {
  const Value from = node.inputs[0], to = node.output();
  if (time_axes(to).size() != 1) refuse("it reshapes the signal to a result that has no one time axis");
  Stream x = follower[from].kind == Followed::Kind::stream ? follower[from].stream : follower.stream(from);
  const int axis = static_cast<int>(time_axes(to)[0]);
  const auto product = [](Value value, int first, int last) {
    return fixed_number(element_count(Shape(value.shape().begin() + first, value.shape().begin() + last)));
  };
  const std::int64_t signals = product(from, 0, x.axis) * x.fold, outer = product(to, 0, axis);
  const std::int64_t old_width = product(from, x.axis + 1, from.rank()), width = product(to, axis + 1, to.rank());
  if (outer == 0 || width == 0 || signals % outer != 0 || x.rate * old_width % width != 0)
    refuse("it puts distant steps of the signal side by side");
  const std::int64_t multiple = width / std::gcd(width, old_width);
  x = follower.clock.delayed(x, ceil_divide(x.delay, multiple).value() * multiple);
  Stream y{{}, axis, x.rate * old_width / width, x.delay * old_width / width, {}, signals / outer};
  const auto regrouped = [&](Value steps, const Dim& count) {
    Shape shape = to.shape();
    shape[axis] = count * y.fold;
    return backward::reshaped(follower.builder, steps, shape);
  };
  y.value = regrouped(x.value, follower.clock.units * y.rate);
  if (y.delay < 0) y.prefix = regrouped(x.prefix, -y.delay);
  follower.give(node, y);
}

}  // namespace ingot::stream
