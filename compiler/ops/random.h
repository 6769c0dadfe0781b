// Random numbers, as maps over a counter: an element's bits follow from the state and its own position alone, so they
// are the same on every engine and for any number of threads. Each draw reads a variable and advances it, which is
// all that keeps the passes from folding, merging or hoisting it.
#pragma once

#include "compiler/ir/builder.h"

namespace ingot::ops {

// A u64[2]: the seed, and the number of draws so far.
inline constexpr std::string_view kRandomState = "random_state";

// A draw with a seed counts in a variable of its own, named after the builder's location, so no other draw affects it.
using Seed = std::optional<std::int64_t>;

bool is_random_variable(const std::string& name);
// Adds the variables that the module's draws use and that it does not have. Call it once its graphs are built.
void declare_random_variables(Module& module);

// The bounds and moments are of the result's type, and broadcast to `shape`.
Value uniform(Builder& builder, Value low, Value high, const Shape& shape, Seed seed);
Value normal(Builder& builder, Value mean, Value deviation, const Shape& shape, Seed seed);
Value bernoulli(Builder& builder, Value probability, Seed seed);  // A bool for each element.
// i64[..., count] positions along the last axis, whose elements are the logarithms of their weights.
Value categorical(Builder& builder, Value logits, const Dim& count, Seed seed);
// The result, and the bool mask of what it kept. The ratio and the flag are scalars.
Values dropout(Builder& builder, Value x, Value ratio, Value training, Seed seed);

}  // namespace ingot::ops
