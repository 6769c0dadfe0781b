// What the operators that index tensors, variables and segments share. index_operators.cpp defines them.
#pragma once

#include "compiler/ops/subscript.h"
#include "frontend/tensorflow/call.h"

namespace ingot::tensorflow {

std::vector<ops::Index> slice_indices(Call& call);  // From the inputs 1 to 3 and the masks of a strided slice.
// A scatter along the first axes, which joins as the end of the operator's name says: Add, Sub, Mul, Max, Min or
// Update.
Value scatter_as_named(Call& call, Value x, const Values& indices, Value updates);
// One more than the largest of a vector of indices. If that depends on data, its bound is by default their number.
Dim count_after_largest(Call& call, Value indices);

}  // namespace ingot::tensorflow
