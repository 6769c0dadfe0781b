// How many trips a loop makes, as far as its counters and its condition show. Front ends size what grows by it,
// differentiation sizes its tapes, and CUDA's host code counts a loop without waiting for the device.
#pragma once

#include "compiler/analysis/intervals.h"

namespace ingot {

struct Trips {
  std::optional<Dim> most;  // What the loop cannot pass, unless a counter wraps.
  bool is_exact = false;
  // The same, or what the loop seems meant to do, as when a counter is a float or stands still on some path.
  std::optional<Dim> likely;
  std::map<std::string, Dim> entry_limits;  // For a carried size, the most with which a trip can begin.
  Values limits;                            // What counters are compared with, where that is from outside the loop.
  Counters counters;                        // The ranges of the body's own.
};

// For the parts of a `while`, which need not have been added yet. `outer` are the counters of the loops around it.
Trips count_trips(const Values& initial, const Block& condition, const Block& body, const Counters& outer = {});

inline Trips count_trips(const Node& loop, const Counters& outer = {}) {
  return count_trips(loop.inputs, loop.regions[0], loop.regions[1], outer);
}

}  // namespace ingot
