#include "compiler/transforms/stream/clock.h"

#include "compiler/interpreter/interpreter.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/movement.h"
#include "compiler/primitives/backward.h"

namespace ingot::stream {
namespace {

// Moving this few steps along costs less than finding places in a ring.
constexpr std::int64_t kLongestShiftedHistory = 4;
constexpr std::int64_t kLongestHistory = std::int64_t{1} << 21;

Shape with_length(Shape shape, int axis, const Dim& length) {
  shape[axis] = length;
  return shape;
}

// With a new axis of size 2 before that one.
Value twice(Builder& builder, Value x, int axis) {
  Shape once = x.shape();
  once.insert(once.begin() + axis, 1);
  return backward::stretched(builder, backward::reshaped(builder, x, once), with_length(once, axis, 2));
}

// Time becomes an axis of its own, after the signals.
Stream unfolded(Builder& builder, Stream stream) {
  for (Value* part : {&stream.value, &stream.prefix}) {
    if (!*part) continue;
    Shape shape = with_length(part->shape(), stream.axis, floor_divide(part->shape()[stream.axis], stream.fold));
    shape.insert(shape.begin() + stream.axis, stream.fold);
    *part = backward::reshaped(builder, *part, shape);
  }
  return {stream.value, stream.axis + 1, stream.rate, stream.delay, stream.prefix};
}

}  // namespace

Clock::Clock(Builder& builder, Dim units, std::int64_t most, std::string stem, std::vector<Variable>& variables)
    : builder(builder), units(std::move(units)), most_(most), stem_(std::move(stem)), variables_(variables) {
  passed_ = remember(builder.size(0));
}

void Clock::advance() { update(passed_, builder.map(Fn::add, {passed_.value, builder.size(units)})); }

Dim Clock::count(std::int64_t rate, const Span& span) const {
  return span.kind == Span::Kind::first ? span.extra : units * rate + span.extra;
}

Value Clock::start(std::int64_t rate, const Span& span) {
  if (span.kind == Span::Kind::first) return builder.size(-span.back);
  return builder.map(Fn::subtract,
                     {builder.map(Fn::multiply, {passed_.value, builder.size(rate)}), builder.size(span.back)});
}

Value Clock::positions(std::int64_t rate, const Span& span, int axis, int rank) {
  return builder.map(Fn::add, {backward::positions(builder, count(rate, span), axis, rank), start(rate, span)});
}

Value Clock::folded(Value value) {
  const std::optional<Array> known = evaluate_constant(value);
  return known ? builder.constant(*known) : value;
}

Clock::State Clock::remember(Value initial) {
  const Type type = initial.type();
  for (const Dim& size : type.shape) fixed_number(size);
  const std::optional<Array> known = evaluate_constant(initial);
  const std::string name = stem_ + std::to_string(variables_.size());
  variables_.push_back(
      {.name = name, .initial = known.value_or(Array(type.dtype, evaluate(type.shape))), .optional = true});
  if (!known) {
    Block first = builder.region([&] { return builder.add_node(op::Write{name}, {initial}); });
    builder.if_else(builder.map(Fn::equal, {passed_.value, builder.size(0)}), std::move(first), {});
  }
  return {name, builder.add(op::Read{name, type.dtype, type.shape})};
}

void Clock::update(const State& state, Value next) {
  builder.add_node(op::Write{state.variable}, {backward::reshaped(builder, next, state.value.shape())});
}

Value Clock::filled_like(const Stream& stream, std::int64_t count, Value fill) {
  return ops::broadcast_to(builder, fill, with_length(stream.value.shape(), stream.axis, count));
}

// The piece is written into the ring, and a span is a view of the ring twice over. For one that is joined, the ring
// really is stored twice over, and each step is written to both halves.
Value Clock::ring(const Stream& stream, Value history, const Span& span) {
  const int axis = stream.axis;
  const std::int64_t reach = history.shape()[axis].value(), capacity = reach + most_ * stream.rate;
  const bool is_doubled = span.kind == Span::Kind::joined;
  const std::int64_t stored = is_doubled ? 2 * capacity : capacity;
  const State state = remember(backward::padded(builder, history, Shape(history.rank()),
                                                with_length(Shape(history.rank()), axis, stored - reach)));
  const auto [head, is_new] = heads_.try_emplace({stream.rate, capacity});
  if (is_new) {
    head->second = builder.to_size(builder.map(Fn::remainder, {start(stream.rate, {}), builder.size(capacity)}), "head",
                                   Dim(capacity - 1));
  }
  // An index below 0 counts from the end, so none of these needs to wrap.
  Value places = builder.map(Fn::add, {backward::positions(builder, units * stream.rate, 0, 1),
                                       builder.size(head->second + reach - capacity)});
  if (is_doubled) places = ops::add(builder, places, builder.sizes({0, capacity}, {2, 1}));
  const Value steps = is_doubled ? twice(builder, stream.value, axis) : stream.value;
  const Value written = builder.add(op::Scatter{axis}, {state.value, steps, places});
  update(state, written);
  const Value laps = is_doubled ? written : twice(builder, written, axis);
  return ops::narrow(builder, backward::reshaped(builder, laps, with_length(history.shape(), axis, 2 * capacity)), axis,
                     head->second, count(stream.rate, span));
}

Value Clock::take(const Stream& stream, const Span& span) {
  const int axis = stream.axis;
  const Dim length = count(stream.rate, span);
  if (stream.fold > 1) {
    return backward::reshaped(builder, take(unfolded(builder, stream), span),
                              with_length(stream.value.shape(), axis, length * stream.fold));
  }
  if (span.kind == Span::Kind::first) return first_steps(stream, span.extra);
  const std::int64_t reach = span.back - stream.delay;
  INGOT_ASSERT(reach >= span.extra);
  if (reach <= 0) return ops::narrow(builder, stream.value, axis, -reach, length);
  if (reach > kLongestHistory)
    refuse(fmt::format("it looks back by {} steps, and the limit is {}", reach, kLongestHistory));
  const std::int64_t known = std::clamp<std::int64_t>(-stream.delay, 0, reach);
  Value history = filled_like(stream, reach - known, builder.scalar(stream.value.dtype(), 0));
  if (known > 0) {
    const Value last = ops::narrow(builder, stream.prefix, axis, -stream.delay - known, known);
    history = known == reach ? last : builder.add(op::Concat{axis}, {history, last});
  }
  if (reach > kLongestShiftedHistory) return ring(stream, folded(history), span);
  const State state = remember(history);
  const Value whole = builder.add(op::Concat{axis}, {state.value, stream.value});
  update(state, ops::narrow(builder, whole, axis, units * stream.rate, reach));
  return ops::narrow(builder, whole, axis, 0, length);
}

Value Clock::first_steps(const Stream& stream, std::int64_t count) {
  if (count <= -stream.delay) return folded(ops::narrow(builder, stream.prefix, stream.axis, 0, count));
  INGOT_ASSERT(count <= stream.rate - stream.delay);
  const Value fresh = ops::narrow(builder, stream.value, stream.axis, std::max<std::int64_t>(stream.delay, 0),
                                  count + std::min<std::int64_t>(stream.delay, 0));
  return remember(stream.delay < 0 ? builder.add(op::Concat{stream.axis}, {stream.prefix, fresh}) : fresh).value;
}

Stream Clock::delayed(const Stream& stream, std::int64_t delay) {
  if (delay <= stream.delay) return stream;
  const Value prefix = delay < 0 ? take(stream, {0, -delay, Span::Kind::first}) : Value();
  return {take(stream, {delay}), stream.axis, stream.rate, delay, prefix, stream.fold};
}

Stream Clock::cleaned(Stream stream, Value fill) {
  if (stream.delay <= 0) return stream;
  if (stream.fold > 1) {
    stream.value = backward::reshaped(builder, cleaned(unfolded(builder, stream), fill).value, stream.value.shape());
    return stream;
  }
  const Value steps = positions(stream.rate, {stream.delay}, stream.axis, stream.value.rank());
  stream.value = builder.map(Fn::where, {ops::less(builder, steps, 0), fill, stream.value});
  return stream;
}

Stream Clock::with_front(Stream stream, Value front) {
  const int axis = stream.axis;
  const std::int64_t count = fixed_number(front.shape()[axis]);
  if (count == 0) return stream;
  if (stream.delay > 0) {
    const Value steps = positions(stream.rate, {stream.delay - count});
    const Value places = ops::minimum(builder, ops::maximum(builder, steps, 0), static_cast<double>(count - 1));
    const Value is_early = ops::less(builder, steps, static_cast<double>(count));
    stream.value = builder.map(
        Fn::where, {backward::reshaped(builder, is_early, with_length(Shape(front.rank(), 1), axis, steps.shape()[0])),
                    builder.add(op::Gather{axis}, {front, places}), stream.value});
  }
  if (stream.delay < 0) front = builder.add(op::Concat{axis}, {front, stream.prefix});
  stream.delay -= count;
  stream.prefix = stream.delay < 0 ? folded(ops::narrow(builder, front, axis, 0, -stream.delay)) : Value();
  return stream;
}

Stream Clock::padded(const Stream& stream, std::int64_t count, Value fill) {
  if (count <= 0) return stream;
  if (stream.delay <= 0) return with_front(stream, filled_like(stream, count, fill));
  Stream result = cleaned(stream, fill);
  result.delay -= count;
  if (result.delay < 0) result.prefix = folded(filled_like(stream, -result.delay, fill));
  return result;
}

}  // namespace ingot::stream
