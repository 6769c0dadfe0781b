// Where a piece of the signal lies, and what is remembered of the pieces before it.
#pragma once

#include "compiler/transforms/stream/extents.h"

namespace ingot::stream {

// A tensor with one time axis, as the steps of it that a piece gives. After `passed` units, those start at step
// passed * rate - delay. Steps before 0 hold anything.
struct Stream {
  Value value;
  int axis;
  std::int64_t rate;
  std::int64_t delay = 0;
  Value prefix;  // With a negative delay, as after padding, the steps before those of the first piece.
  // Above 1, the axis holds that many signals one after another, as when a batch is flattened with time.
  std::int64_t fold = 1;
};

// The steps from passed * rate - back, as many as a piece has and `extra` more.
struct Span {
  enum class Kind : std::uint8_t {
    moving,
    first,   // Only `extra` steps, from -back, whatever has passed.
    keys,    // Moving, and what attention looks at.
    joined,  // Moving, and read in runs of several steps, which must therefore follow each other in memory.
  };
  std::int64_t back = 0, extra = 0;
  Kind kind = Kind::moving;

  friend auto operator<=>(const Span&, const Span&) = default;
};

class Clock {
 public:
  // A piece has from 1 to `most` units. Variables are added to the list, with names that start with `stem`.
  Clock(Builder& builder, Dim units, std::int64_t most, std::string stem, std::vector<Variable>& variables);
  void advance();  // At the end of a piece.

  Builder& builder;
  const Dim units;

  Dim count(std::int64_t rate, const Span& span) const;
  Value start(std::int64_t rate, const Span& span);  // An i64 scalar.
  Value positions(std::int64_t rate, const Span& span, int axis = 0, int rank = 1);

  // A value that lasts from piece to piece.
  struct State {
    std::string variable;
    Value value;
  };
  State remember(Value initial);  // `initial` need only be right in the first piece.
  void update(const State& state, Value next);

  // The span must not end after the piece does: back - extra is at least the delay.
  Value take(const Stream& stream, const Span& span);
  Value first_steps(const Stream& stream, std::int64_t count);  // At most rate - delay.
  Stream delayed(const Stream& stream, std::int64_t delay);     // To at least that.
  Stream cleaned(Stream stream, Value fill);                    // With that scalar in the steps before 0.
  Stream with_front(Stream stream, Value front);
  Stream padded(const Stream& stream, std::int64_t count, Value fill);
  Value folded(Value value);  // As a constant, if it is one.

 private:
  Value ring(const Stream& stream, Value history, const Span& span);
  Value filled_like(const Stream& stream, std::int64_t count, Value fill);

  std::int64_t most_;
  std::string stem_;
  std::vector<Variable>& variables_;
  State passed_;
  std::map<std::pair<std::int64_t, std::int64_t>, Dim> heads_;  // Of rings, by rate and capacity.
};

}  // namespace ingot::stream
