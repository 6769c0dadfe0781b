// How many passes a loop makes, as far as its counters and its condition show.
#pragma once

#include "compiler/ops/intervals.h"

namespace ingot::autodiff {

struct Trips {
  std::optional<Dim> most;  // Unless it is exact, it is only what the loop is meant to do, and must be checked.
  bool is_exact = false;
};

// `counters` are those of the loops around it, and gain its own.
Trips count_trips(const Node& loop, ops::Counters& counters);

}  // namespace ingot::autodiff
