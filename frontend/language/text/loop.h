// What the elaborator knows of a loop while it works out the types of the values that the loop carries.
#pragma once

#include "frontend/language/text/elaborator.h"

namespace ingot::text {

inline constexpr const char* kCounter = "\xff<counter>";

struct Carried {
  std::string name;
  Operand initial;
  Type type;  // Of the loop's parameter.
  std::shared_ptr<Pliable> pliable;
  bool owns_pliable = false;
  Shape initial_shape;
};

// The axes of carried tensors that change size in step, and so share a symbol.
struct Growth {
  std::vector<std::pair<std::size_t, int>> axes;  // Places in Loop::carried, and an axis of each.
  Dim initial;
  Dim symbol;
  std::string name;
  std::optional<Dim> declared_bound;
  std::optional<Dim> entry_limit;  // The most with which the loop's condition lets a pass begin.
  bool bounded = false;            // Until then the symbol is a stand-in, which shows how the size changes.
};

struct Elaborator::Loop {
  const Statement& statement;
  std::vector<Carried> carried;
  std::vector<Growth> growths;
  Names late;          // Needed after the loop, but with no value before it.
  bool runs = false;   // At least once.
  bool retry = false;  // The last attempt found a type to change.
  std::optional<Dim> most_trips;

  // Of a counted loop.
  Value stop, step;
  std::optional<std::int64_t> known_step;
  bool may_wrap = true;  // Whether a step past the end could overflow an i64.
  std::optional<ops::Interval> counts;
};

}  // namespace ingot::text
