// Evaluates a constant that a model declares as one, which is worth more time than an operator's argument.
#pragma once

#include "compiler/ir/graph.h"

namespace ingot {

// As evaluate_constant, but throws an Error where even a few seconds would not be enough.
std::optional<Array> evaluate_declared_constant(Value value);

// Throws that Error unless the interpreter could run the block, which has no loop, in some seconds.
void require_affordable(const Block& block);

// An array with `element` in every place. Throws an Error if it is too large to hold.
Array repeat_element(const Array& element, const Ints& shape);

}  // namespace ingot
