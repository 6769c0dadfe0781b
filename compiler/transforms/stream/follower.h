// Goes through a graph of whole signals, and adds the nodes that compute one piece of it.
#pragma once

#include "compiler/transforms/stream/clock.h"
#include "compiler/transforms/stream/patterns.h"

namespace ingot::stream {

// What a value of the whole graph has become.
struct Followed {
  enum class Kind : std::uint8_t {
    fixed,      // `value` owes nothing to the signal.
    length,     // It follows from the signal's length, and `value` is for the length so far.
    summary,    // `value` is what the whole graph would give for the signal so far.
    generated,  // It has time axes, but follows from positions alone, so any span of it can be made.
    stream,     //
    pending,    // It relates steps to other steps, and waits for attention to say which are needed.
    refused,    // It cannot be had, but may not be needed.
  };
  Kind kind = Kind::fixed;
  Value value;
  Stream stream{};
  Location origin;           // Of the node that made a summary, or that is refused.
  bool is_constant = false;  // No input or variable goes into it, and a Pattern may be sought in it.
  bool is_tabled = false;    // It is generated, but only its Pattern can be had.
};

using Spans = std::vector<Span>;  // One for each axis. Only those of time axes count.

class Follower {
 public:
  explicit Follower(Clock& clock) : clock(clock), builder(clock.builder) {}

  Clock& clock;
  Builder& builder;

  Followed& operator[](Value old_value) { return followed_[old_value]; }
  void visit(const Node& node);

  // Each throws a refusal for a value of another kind.
  Value fixed(Value old_value);
  Value untimed(Value old_value);  // A length or a summary will do too.
  Stream stream(Value old_value);  // Or one that is generated.
  // The same, and no step of it is given before the whole graph would have it.
  Stream stream_within_length(Value old_value);

  const Pattern& pattern(Value old_value);
  std::optional<std::int64_t> least_delay(Value old_value);
  Value at(Value old_value, const Spans& spans);
  Value along(Value old_value, const Span& span) { return at(old_value, Spans(old_value.rank(), span)); }
  // Of a node's input, for those of its result. An axis that it reduces takes `keys`.
  Spans input_spans(const Node& node, std::size_t input, const Spans& spans) const;

  void give(const Node& node, const Stream& stream);
  void give_summary(const Node& node, Value value);

  // While attention is being built: the span of its keys, and the values that depend only on distances in time.
  Span keys;
  ValueSet relative;
  // Where a mask is added or multiplied in, what that must give for keys before the signal's start. The other operand
  // may be NaN there.
  ValueMap<double> hidden;

 private:
  void follow(const Node& node);
  void follow_untimed(const Node& node);
  void follow_local(const Node& node);
  void follow_mixing(const Node& node);
  Value generate(const Node& node, const Spans& spans);
  Value steps_along(Value old_value, int axis, const Span& span);
  Shape shape_at(Value old_value, const Spans& spans, std::int64_t fold = 1) const;

  ValueMap<Followed> followed_;
  ValueMap<std::optional<Pattern>> patterns_;
  ValueMap<std::map<std::pair<Spans, bool>, Value>> spans_;
  bool is_relative_ = false;
};

// The rules for nodes that mix steps. Each is in the file that is named before it.
// windows.cpp
void follow_conv(Follower& follower, const Node& node);
void follow_pool(Follower& follower, const Node& node);
void follow_slice(Follower& follower, const Node& node);
void follow_pad(Follower& follower, const Node& node);
void follow_concat(Follower& follower, const Node& node);
void follow_regrouping(Follower& follower, const Node& node);
// A fixed number of steps from a fixed distance after the start or before the end. It is fixed, or else a summary.
Followed cut(Follower& follower, Value old_value, const Dim& start, std::int64_t count);
// frames.cpp
void follow_gather(Follower& follower, const Node& node);
void follow_scatter(Follower& follower, const Node& node);
// recurrences.cpp
void follow_reduction(Follower& follower, const Node& node);
void follow_cumulative(Follower& follower, const Node& node);
void follow_loop(Follower& follower, const Node& node);
// bands.cpp
void follow_attention(Follower& follower, const Node& node);

}  // namespace ingot::stream
