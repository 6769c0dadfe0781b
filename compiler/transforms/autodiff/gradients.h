// Reverse-mode differentiation of a graph that is being built. The backward pass is ordinary nodes, added to the open
// block, so it goes through the same passes and can be differentiated again.
#pragma once

#include "compiler/ir/builder.h"

namespace ingot {

// For each of `inputs`, the sum of each output's cotangent times its derivative by that input. It is null if no output
// depends on the input.
//
// An input that is a `read` stands for every read of that variable between two writes: the writes around that read, or
// around the last output if that comes first. The parameters of a loop that is still open count as independent.
// Throws an Error that names the node if a path cannot be differentiated.
Values cotangents_of(Builder& builder, const Values& outputs, const Values& cotangents, const Values& inputs);

// The same, with zeros in place of null.
Values vector_jacobian(Builder& builder, const Values& outputs, const Values& cotangents, const Values& inputs);

// The same for the result that `forward` makes of the inputs. This is how another framework's gradient operators are
// read.
Values gradients_of(Builder& builder, Value cotangent, Values inputs,
                    const std::function<Value(const Values&)>& forward);

// The cotangent 1, for a float of one element. Throws an Error, which starts with `what`, for anything else.
Value unit_cotangent(Builder& builder, Value y, std::string_view what);

}  // namespace ingot
