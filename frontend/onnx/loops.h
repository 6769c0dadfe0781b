// What ONNX's Loop, Scan and SequenceMap have in common: finding types that hold on every trip, and room for what
// grows.
#pragma once

#include "frontend/onnx/call.h"

namespace ingot::onnx {

struct Loop {
  Value limit;      // The most trips, an i64 scalar. It may be null.
  Value condition;  // Whether to make the first trip. Null if nothing but the limit ends the loop.
  Data states;
  // From the trip's number and the states, makes the next condition, the next states, and then the tensors that are
  // stacked.
  std::function<Data(Value trip, const Data& states)> body;
  Data captured = {};  // What the body uses from outside.
};

// Returns the final states, then the stacked outputs. A short loop over sequences of unlike tensors is unrolled.
Data run_loop(Call& call, const Loop& loop);

}  // namespace ingot::onnx
