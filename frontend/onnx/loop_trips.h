// Bounds a loop's trips by its condition. TorchScript writes `for i in range(n)` with a `break` as an endless loop that
// carries a counter, and a decoder often runs while its tokens are fewer than some number.
#pragma once

#include "compiler/ir/graph.h"

namespace ingot::onnx {

struct TripBounds {
  Shape known;    // The loop makes no more trips than any of these. They may mention sizes made in the body.
  Values limits;  // Values from outside the loop that would give such a bound if they were known.
};

// The body takes the trip's number and the states, and gives whether to go on and the next states.
TripBounds find_trip_bounds(const Block& body, const Values& initial_states);

}  // namespace ingot::onnx
