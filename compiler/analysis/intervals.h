// What the ranges of the enclosing `for` loops say about an integer, so that sizes made from it need no declared bound.
#pragma once

#include <unordered_map>

#include "compiler/ir/graph.h"

namespace ingot {

// The least and the most that an integer can be at run time.
struct Interval {
  Dim low, high;
};

using Counters = std::unordered_map<Value, Interval>;

// For an integer scalar that is built from counters and sizes. It takes no account of wrapping, so whatever relies on
// it must still be checked at run time.
std::optional<Interval> interval_of(Value scalar, const Counters& counters);

}  // namespace ingot
