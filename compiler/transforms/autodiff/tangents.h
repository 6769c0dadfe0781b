// Forward-mode differentiation of a graph that is being built. As with gradients.h, the result is ordinary nodes, and
// an input that is a `read` stands for its variable. It keeps no tape, so a loop needs no bound on its passes.
#pragma once

#include "compiler/ir/builder.h"

namespace ingot {

// The derivative of y as x moves along `tangent`, which has the type of x.
Value tangent_of(Builder& builder, Value y, Value x, Value tangent);

}  // namespace ingot
