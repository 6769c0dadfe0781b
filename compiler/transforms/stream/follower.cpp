#include "compiler/transforms/stream/follower.h"

#include <algorithm>

#include "compiler/ir/primitive.h"
#include "compiler/ir/rewrite.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/movement.h"
#include "compiler/primitives/backward.h"

namespace ingot::stream {
namespace {

using Became = Followed::Kind;

[[noreturn]] void refuse_kind(const Followed& followed) {
  switch (followed.kind) {
    case Became::length:
      refuse("it depends on the length of the whole signal");
    case Became::summary:
      refuse("it needs the signal to its end, and earlier steps then depend on it", {}, followed.origin);
    case Became::refused:
      refuse("its result needs steps that have not arrived when a block ends", {}, followed.origin);
    case Became::pending:
      refuse("it relates each step to every other, and not as attention with a bounded past does", {}, followed.origin);
    default:
      refuse("only its data may follow the signal, and not its weights, indices or settings");
  }
}

bool mentions_time(const Node& node) {
  const auto holds_time = [](const Block& region) { return any_node(region, mentions_time); };
  return is_timed(node.attributes) || std::ranges::any_of(node.regions, holds_time);
}

// Whether a Pattern may stand for what it makes of positions. These can take any number of steps to repeat, if they
// ever do, so whatever mixes their steps runs as it would on a signal.
bool may_settle(const Node& node) {
  if (node.op == Op::window || node.op == Op::conv || node.op == Op::cumulative) return is_local(node);
  return !reads_table(node) && node.output().map_if(Fn::sin) == nullptr && node.output().map_if(Fn::cos) == nullptr;
}

// As position - floor(position) does.
bool takes_fraction(const Node& node) {
  const Value y = node.output();
  if (node.op != Op::map || !is_float(y.dtype()) || time_axes(y).size() != 1) return false;
  if (node.function() != Fn::subtract) return node.function() == Fn::remainder;
  const auto is_whole = [](Value x) {
    const Node* cast = x.map_if(Fn::cast);
    return x.map_if(Fn::floor) != nullptr || x.map_if(Fn::ceil) != nullptr || x.map_if(Fn::trunc) != nullptr ||
           (cast != nullptr && !is_float(cast->inputs[0].dtype()));
  };
  return std::ranges::any_of(node.inputs, is_whole) &&
         std::ranges::none_of(node.inputs, [](Value x) { return time_axes(x).empty(); });
}

}  // namespace

Value Follower::fixed(Value old_value) {
  if ((*this)[old_value].kind != Became::fixed) refuse_kind((*this)[old_value]);
  return (*this)[old_value].value;
}

Value Follower::untimed(Value old_value) {
  if ((*this)[old_value].kind > Became::summary) refuse_kind((*this)[old_value]);
  return (*this)[old_value].value;
}

Stream Follower::stream(Value old_value) {
  const Followed& followed = (*this)[old_value];
  if (followed.kind == Became::stream) {
    if (followed.stream.fold > 1) refuse("it mixes steps along an axis that holds several signals");
    return followed.stream;
  }
  if (followed.kind != Became::generated || time_axes(old_value).size() != 1) refuse_kind(followed);
  const int axis = static_cast<int>(time_axes(old_value)[0]);
  const std::int64_t delay = std::max<std::int64_t>(least_delay(old_value).value_or(0), 0);
  return {along(old_value, {delay}), axis, extent_of(old_value.shape()[axis]).rate, delay};
}

Stream Follower::stream_within_length(Value old_value) {
  const Stream found = stream(old_value);
  return clock.delayed(found, -extent_of(old_value.shape()[found.axis]).offset);
}

const Pattern& Follower::pattern(Value old_value) {
  if ((*this)[old_value].kind != Became::generated) refuse("the steps that it reads depend on data");
  std::optional<Pattern>& known = patterns_[old_value];
  if (!known) known = Pattern::of(old_value);
  if (!known) refuse("it uses positions that do not repeat evenly, or that depend on the length of the whole signal");
  return *known;
}

std::optional<std::int64_t> Follower::least_delay(Value old_value) {
  const Followed& followed = (*this)[old_value];
  if (followed.kind == Became::stream) return followed.stream.delay;
  if (followed.kind != Became::generated) return std::nullopt;
  if (followed.is_tabled) return pattern(old_value).least_delay;
  return std::nullopt;
}

void Follower::give(const Node& node, const Stream& stream) {
  const Value y = node.output();
  if (time_axes(y) != Ints{stream.axis} || extent_of(y.shape()[stream.axis]).rate != stream.rate * stream.fold)
    refuse("it takes a part of the signal that depends on its whole length");
  Stream named = stream;
  named.value = backward::reshaped(builder, stream.value, shape_at(y, Spans(y.rank())));
  if (stream.prefix) named.prefix = clock.folded(stream.prefix);
  (*this)[y] = {.kind = Became::stream, .stream = named};
}

void Follower::give_summary(const Node& node, Value value) {
  (*this)[node.output()] = {
      Became::summary, backward::reshaped(builder, value, node.output().shape()), {}, node.location};
}

// Its inputs are brought to the same delay.
void Follower::follow_local(const Node& node) {
  const Value y = node.output();
  std::int64_t delay = std::numeric_limits<std::int64_t>::min(), fold = 0;
  for (const Value input : node.inputs) {
    delay = std::max(delay, least_delay(input).value_or(delay));
    if (time_axes(input).empty()) continue;
    const std::int64_t own = (*this)[input].kind == Became::stream ? (*this)[input].stream.fold : 1;
    if (fold != 0 && own != fold) refuse("it joins an axis that holds several signals with one that does not");
    fold = own;
  }
  const int axis = static_cast<int>(time_axes(y)[0]);
  Stream result{{}, axis, extent_of(y.shape()[axis]).rate / fold, delay, {}, fold};
  const auto build = [&](const Span& span) {
    Values inputs = mapped(node.inputs, [&](Value input) { return along(input, span); });
    // Steps before 0 may hold indices that are out of range.
    for (std::size_t i = 1; node.op == Op::gather && i < inputs.size(); ++i) {
      if (time_axes(node.inputs[i]).empty() || span.kind == Span::Kind::first) continue;
      const Stream indices{inputs[i], static_cast<int>(time_axes(node.inputs[i])[0]), result.rate, delay, {}, fold};
      inputs[i] = clock.cleaned(indices, builder.scalar(inputs[i].dtype(), 0)).value;
    }
    return rebuild(builder, node, inputs, shape_at(y, Spans(y.rank(), span), fold));
  };
  result.value = build({delay});
  if (delay < 0) result.prefix = build({0, -delay, Span::Kind::first});
  give(node, result);
}

void Follower::follow_untimed(const Node& node) {
  Followed result{.is_constant = primitive(node.op).evaluate != nullptr};
  Rewriter rewriter(builder, nullptr);
  for (const Value operand : operands_of(node)) {
    const Followed& own = (*this)[operand];
    rewriter.set(operand, untimed(operand));
    if (own.kind > result.kind) std::tie(result.kind, result.origin) = std::tie(own.kind, own.origin);
    result.is_constant = result.is_constant && own.is_constant;
  }
  const Values outputs = rewriter.copy(node, rewriter[node.inputs]);
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    result.value = outputs[i];
    (*this)[node.outputs[i]] = result;
  }
}

void Follower::follow_mixing(const Node& node) {
  static const std::map<Op, void (*)(Follower&, const Node&)> rules = {
      {Op::conv, follow_conv},     {Op::window, follow_pool},          {Op::slice, follow_slice},
      {Op::pad, follow_pad},       {Op::concat, follow_concat},        {Op::reshape, follow_regrouping},
      {Op::gather, follow_gather}, {Op::scatter, follow_scatter},      {Op::reduce, follow_reduction},
      {Op::dot, follow_attention}, {Op::cumulative, follow_cumulative}};
  const auto rule = rules.find(node.op);
  if (rule == rules.end()) refuse(fmt::format("{} along time needs the whole signal", operator_name(node)));
  rule->second(*this, node);
}

void Follower::follow(const Node& node) {
  const Values operands = operands_of(node);
  const auto has = [&](Became kind) {
    return std::ranges::any_of(operands, [&](Value operand) { return (*this)[operand].kind == kind; });
  };
  if (node.op == Op::require && is_timed(node.attributes)) {
    // What holds of any long signal needs no check, and a limit on its length is checked where a table is read.
    const auto [zero, message] = node.as<op::Require>();
    if (symbols_of(zero).size() == 1) return;
    refuse(message, "give the time axes of all inputs one name, with " + option(Option::shape));
  }
  if (node.outputs.size() == 1 && node.output().known() &&
      (node.op == Op::sizes || is_static(*node.output().known()))) {
    const Value y = node.output();
    const bool is_length = std::ranges::any_of(*y.known(), [](const Dim& size) { return is_timed(size); });
    const auto so_far = [&](const Dim& size) {
      if (!is_timed(size)) return builder.size(size);
      const auto [rate, offset] = extent_of(size);
      const Value steps = builder.map(Fn::add, {clock.start(rate, {-offset}), builder.size(clock.units * rate)});
      return ops::maximum(builder, steps, 0);  // See short_signals.h.
    };
    const Value sizes =
        is_length ? ops::stack(builder, mapped(*y.known(), so_far), 0) : builder.sizes(*y.known(), evaluate(y.shape()));
    (*this)[y] = {is_length ? Became::length : Became::fixed,
                  builder.cast(builder.reshape(sizes, y.shape()), y.dtype()),
                  {},
                  {},
                  is_length || is_static(*y.known())};
    return;
  }
  if (!mentions_time(node) && !has(Became::generated) && !has(Became::stream) && !has(Became::pending))
    return follow_untimed(node);
  if (node.op == Op::while_) return follow_loop(*this, node);
  if (node.op == Op::if_ && node.inputs[0].known() && is_static(*node.inputs[0].known())) {
    const Block& taken = node.regions[node.inputs[0].known()->front() != 0 ? 0 : 1];
    for (const auto& inner : taken.nodes) visit(*inner);
    for (std::size_t i = 0; i < node.outputs.size(); ++i) {
      const Value result = taken.results[i];
      if (!time_axes(result).empty() && result.shape() != node.outputs[i].shape())
        refuse("its branches give signals of different lengths");
      (*this)[node.outputs[i]] =
          time_axes(result).empty() ? (*this)[result] : Followed{Became::stream, {}, stream(result)};
    }
    return;
  }
  if (node.op == Op::if_)
    refuse("it chooses between paths for the whole signal", "fix its condition, as with " + option(Option::bind));
  if (primitive(node.op).evaluate == nullptr) refuse(fmt::format("{} takes the whole signal", operator_name(node)));
  for (const Value operand : operands) {
    const Became kind = (*this)[operand].kind;
    if (kind == Became::summary || kind == Became::refused) fixed(operand);
  }

  const Value y = node.output();
  const std::size_t axes = time_axes(y).size();
  const bool local = is_local(node), has_data = has(Became::stream) || has(Became::pending);
  const auto all_are = [&](bool Followed::* flag, bool wanted) {
    return std::ranges::all_of(operands, [&](Value operand) { return (*this)[operand].*flag == wanted; });
  };
  const bool is_constant = may_settle(node) && all_are(&Followed::is_constant, true);
  const bool is_plain = local && !has(Became::length) && all_are(&Followed::is_tabled, false);
  if (!has_data && axes > 0 && (is_plain || is_constant)) {
    (*this)[y] = {.kind = Became::generated, .is_constant = is_constant, .is_tabled = !is_plain};
    // The whole part of such a position comes from a table. Far into a signal, its formula would round differently.
    if (is_plain && is_constant && takes_fraction(node)) {
      const std::optional<Pattern>& table = patterns_[y] = Pattern::of(y);
      (*this)[y].is_tabled = table && table->step == 0;
    }
  } else if (axes > 0 && (local || node.op == Op::reduce) && (has(Became::pending) || axes > 1)) {
    const auto earlier =
        std::ranges::find(operands, Became::pending, [&](Value operand) { return (*this)[operand].kind; });
    (*this)[y] = {.kind = Became::pending,
                  .origin = earlier != operands.end() ? (*this)[*earlier].origin : node.location};
  } else if (local && axes == 1) {
    // With no stream among its inputs, one that is generated takes the lead.
    for (const Value input : has_data ? Values() : node.inputs) {
      if ((*this)[input].kind == Became::generated) (*this)[input] = {.kind = Became::stream, .stream = stream(input)};
    }
    for (const Value input : node.inputs) {
      if (time_axes(input).empty()) fixed(input);
    }
    follow_local(node);
  } else {
    follow_mixing(node);
  }
}

void Follower::visit(const Node& node) try {
  builder.set_location(node.location);
  follow(node);
} catch (const Error& error) {
  throw error.at(node.location);
}

}  // namespace ingot::stream
