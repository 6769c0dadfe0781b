// Nodes that carry a state through time: reductions, running totals, and loops with a pass for each step.
#include <algorithm>

#include "compiler/analysis/trips.h"
#include "compiler/ir/rewrite.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/movement.h"
#include "compiler/primitives/backward.h"
#include "compiler/primitives/scalar.h"
#include "compiler/transforms/stream/follower.h"

namespace ingot::stream {
namespace {

// The steps of a piece, ready to be joined, and the total of those before it. A float sum is kept in f64.
struct Running {
  Running(Clock& clock, const Stream& x, Fn function, const Shape& shape) {
    Builder& builder = clock.builder;
    const DType dtype = is_float(x.value.dtype()) && function == Fn::add ? DType::f64 : x.value.dtype();
    steps = builder.cast(clock.cleaned(x, builder.constant(reducer_identity(function, x.value.dtype()))).value, dtype);
    total = clock.remember(ops::broadcast_to(builder, builder.constant(reducer_identity(function, dtype)), shape));
  }

  Value steps;
  Clock::State total;
};

Value behind_casts(Value value) {
  while (value.node_if(Op::reshape) != nullptr || (value.map_if(Fn::cast) != nullptr && is_integer(value.dtype())))
    value = value.node()->inputs[0];
  return value;
}

class TimeLoop {
 public:
  TimeLoop(Follower& follower, const Node& loop)
      : follower_(follower), clock_(follower.clock), builder_(follower.builder), loop_(loop), body_(loop.regions[1]) {}

  void run() {
    find_counter();
    delay_ = std::max<std::int64_t>(-end_.offset, 0);
    for (const Value operand : operands_of(loop_)) {
      if (time_axes(operand).empty()) continue;
      if (time_axes(operand).size() != 1 || extent_of(operand.shape()[time_axes(operand)[0]]).rate != end_.rate)
        refuse("the loop does not make one pass for each step of its tensors");
      if (follower_[operand].kind != Followed::Kind::generated) follower_.stream(operand);
      delay_ = std::max(delay_, follower_.least_delay(operand).value_or(0));
    }
    // It passes over the steps before its own first.
    const Value start = clock_.start(end_.rate, {delay_}), count = builder_.size(clock_.units * end_.rate);
    const Value skipped = ops::maximum(builder_, ops::subtract(builder_, builder_.size(first_), start), 0);
    Values initial = {delay_ + first_ == 0 ? builder_.size(0) : ops::minimum(builder_, skipped, count)};
    std::map<std::size_t, Clock::State> states;
    for (std::size_t i = 0; i < loop_.inputs.size(); ++i) {
      const Value input = loop_.inputs[i];
      if (input.shape() != loop_.outputs[i].shape())
        refuse("a tensor grows in this loop", "write each step into its place");
      initial.push_back(time_axes(input).empty()
                            ? states.emplace(i, clock_.remember(follower_.fixed(input))).first->second.value
                            : follower_.along(input, {delay_}));
    }
    const Values results = add_loop(initial, count);
    for (std::size_t i = 0; i < loop_.outputs.size(); ++i) {
      const Value output = loop_.outputs[i], result = results[i + 1];
      if (states.contains(i)) {
        clock_.update(states.at(i), result);
        follower_[output] = {
            delay_ == -end_.offset ? Followed::Kind::summary : Followed::Kind::refused, result, {}, loop_.location};
      } else {
        follower_[output] = {
            Followed::Kind::stream, {}, {result, static_cast<int>(time_axes(output)[0]), end_.rate, delay_}};
      }
    }
  }

 private:
  void find_counter() {
    const Trips trips = count_trips(loop_);
    for (std::size_t i = 0; trips.is_exact && is_timed(*trips.most) && i < loop_.inputs.size(); ++i) {
      const Node* next = behind_casts(body_.results[i]).map_if(Fn::add);
      const auto& first = loop_.inputs[i].known();
      if (next == nullptr || !first || first->size() != 1 || !first->front().is_constant()) continue;
      const auto is_one = [](Value value) { return value.known() == Shape{1}; };
      const Value counter = body_.parameters[i];
      if (first->front().value() < 0 || std::ranges::count(next->inputs, counter, behind_casts) != 1 ||
          std::ranges::none_of(next->inputs, is_one))
        continue;
      counter_ = counter;
      first_ = first->front().value();
      end_ = extent_of(*trips.most + first_);
      return;
    }
    refuse("the loop does not count up through the signal, one step in each pass");
  }

  // In the body, a tensor with a time axis is only read and written at the pass's own step.
  std::optional<Values> at_own_step(const Node& node, Values inputs, Value step) const {
    const auto has_time = [](Value value) { return !time_axes(value).empty(); };
    if (std::ranges::none_of(node.inputs, has_time) && !is_timed(node.attributes)) return std::nullopt;
    const bool indexes = (node.op == Op::gather || node.op == Op::scatter) &&
                         std::none_of(node.inputs.begin() + 1, node.inputs.end(), has_time);
    const std::int64_t first_index = node.op == Op::gather ? 1 : 2;
    const std::int64_t place = indexes ? time_axes(node.inputs[0])[0] - node.axis() + first_index : 0;
    if (place < first_index || place >= std::ssize(inputs) || !is_counter(node.inputs[place]))
      refuse("a pass of the loop reads other steps than its own, or runs backwards in time", {}, node.location);
    inputs[place] = ops::broadcast_to(builder_, step, inputs[place].shape());
    return builder_.add_node(node.op, inputs, node.attributes);
  }

  bool is_counter(Value index) const {
    index = behind_casts(index);
    return index.node_if(Op::broadcast) != nullptr ? is_counter(index.node()->inputs[0]) : index == counter_;
  }

  Values add_loop(const Values& initial, Value count) {
    const auto parameters = [&] {
      return mapped(initial, [&](Value each) { return builder_.parameter("", each.type()); });
    };
    Value step;
    Rewriter rewriter(
        builder_, [&](Rewriter&, const Node& node, const Values& inputs) { return at_own_step(node, inputs, step); });
    const Values operands = operands_of(loop_);
    for (const Value operand : std::span(operands).subspan(loop_.inputs.size())) {
      // The old condition is dropped, and the length that it compares with.
      if (follower_[operand].kind != Followed::Kind::length) {
        rewriter.set(operand, follower_.along(operand, {delay_}));
      } else if (any_node(body_, [&](const Node& node) { return std::ranges::count(node.inputs, operand) > 0; })) {
        follower_.fixed(operand);
      }
    }
    Block condition = builder_.region([&] { return Values{builder_.map(Fn::less, {parameters()[0], count})}; });
    Block body = builder_.region([&] {
      const Values carried = parameters();
      step = carried[0];
      Values next = rewriter.splice(body_, {carried.begin() + 1, carried.end()});
      next.insert(next.begin(), ops::add(builder_, step, 1));
      return next;
    });
    return builder_.while_loop(initial, std::move(condition), std::move(body));
  }

  Follower& follower_;
  Clock& clock_;
  Builder& builder_;
  const Node& loop_;
  const Block& body_;
  Value counter_;
  std::int64_t first_ = 0, delay_ = 0;
  Extent end_{};
};

}  // namespace

void follow_reduction(Follower& follower, const Node& node) {
  Clock& clock = follower.clock;
  const Stream x = follower.stream_within_length(node.inputs[0]);
  if (x.delay != -extent_of(node.inputs[0].shape()[x.axis]).offset)
    refuse("it needs the signal to its end, and steps that have not arrived when a block ends");
  const auto [function, axes] = node.as<op::Reduce>();
  const Running running(clock, x, function, node.output().shape());
  Value total = clock.builder.map(function, {running.total.value, clock.builder.reduce(function, running.steps, axes)});
  clock.update(running.total, total);
  if (x.delay < 0)
    total = clock.builder.map(
        function, {total, clock.builder.cast(clock.builder.reduce(function, x.prefix, axes), total.dtype())});
  follower.give_summary(node, clock.builder.cast(total, node.output().dtype()));
}

void follow_cumulative(Follower& follower, const Node& node) {
  Clock& clock = follower.clock;
  Builder& builder = follower.builder;
  Stream x = follower.stream(node.inputs[0]);
  Shape one_step = x.value.shape();
  one_step[x.axis] = 1;
  const auto running_total = node.as<op::Cumulative>();
  const Fn function = running_total.function;
  const Running running(clock, x, function, one_step);
  Value totals = builder.map(function, {running.total.value, builder.add(running_total, {running.steps})});
  clock.update(running.total, ops::narrow(builder, totals, x.axis, clock.units * x.rate - 1, 1));
  if (x.delay < 0) {
    x.prefix = builder.add(running_total, {x.prefix});
    totals = builder.map(
        function, {builder.cast(ops::narrow(builder, x.prefix, x.axis, -x.delay - 1, 1), totals.dtype()), totals});
  }
  x.value = builder.cast(totals, x.value.dtype());
  follower.give(node, x);
}

void follow_loop(Follower& follower, const Node& node) { TimeLoop(follower, node).run(); }

}  // namespace ingot::stream
