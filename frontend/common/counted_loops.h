// TensorFlow and Paddle write `for i in range(n)` as a loop on a condition. Read as a count, its sizes are exact, and
// it can be differentiated, streamed and run on a GPU as any other counted loop can.
#pragma once

#include "frontend/common/loops.h"

namespace ingot::reader {

// As run_loop, for a loop with a condition and neither a limit nor stacked outputs.
Data run_while(Context& context, const std::string& operation, const std::string& name, const Loop& loop);

// The states with a new parameter of the open block in place of each tensor, for a trial of a loop's body.
Data stand_ins(Builder& builder, Data states);

// An integer scalar as an i64, without the narrowing that a loop's counter has been through.
Value as_position(Builder& builder, Value index);

}  // namespace ingot::reader
