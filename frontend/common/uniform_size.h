// Follows arithmetic on a tensor that one number fills, such as the sum of a mask of ones, back to a size.
#pragma once

#include "compiler/ir/builder.h"

namespace ingot {

// The size that every element of an integer tensor equals, if there provably is one.
std::optional<Dim> uniform_size(Builder& builder, Value x);

}  // namespace ingot
