// Loops as other frameworks have them: a limit or a condition, states that may be sequences, and outputs that are
// stacked.
#pragma once

#include "frontend/common/context.h"
#include "frontend/common/datum.h"

namespace ingot::reader {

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
// Errors call it an `operation`, and its new sizes go by `name`.
Data run_loop(Context& context, const std::string& operation, const std::string& name, const Loop& loop);

}  // namespace ingot::reader
