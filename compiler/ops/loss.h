// Losses for classification.
#pragma once

#include "compiler/ir/builder.h"

namespace ingot::ops {

// Minus the log-probability of each target. The first is [batch, classes, ...], and `target` lacks the classes.
// `weight` has one element a class, and may be null. `reduction` is none, sum, or mean, which divides by the sum of the
// weights. A target that is neither a class nor `ignored` fails the call. With `from_logits`, the first goes through a
// log-softmax.
Value nll_loss(Builder& builder, Value log_probabilities, Value target, Value weight,
               std::optional<std::int64_t> ignored, std::string_view reduction, bool from_logits = false);

}  // namespace ingot::ops
