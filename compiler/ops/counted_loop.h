// A loop that makes a known number of steps, for operators that cannot be written without one.
#pragma once

#include "compiler/ir/builder.h"

namespace ingot::ops {

// From the step's number, an i64 scalar, and the carried values, makes the next ones, of the same types.
using LoopStep = std::function<Values(Value step, const Values& carried)>;

// The carried values after `count` steps. No loop is built for none or one.
Values counted_loop(Builder& builder, const Dim& count, Values initial, const LoopStep& step);

}  // namespace ingot::ops
