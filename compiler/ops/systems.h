// Linear systems, as in numpy.linalg. Each fails the call if a matrix is singular or, for cholesky, not positive
// definite.
#pragma once

#include "compiler/ir/builder.h"

namespace ingot::ops {

// `b` is one vector, or matrices whose leading axes broadcast with those of `a`.
Value solve(Builder& builder, Value a, Value b);
Value inverse(Builder& builder, Value a);
Value cholesky(Builder& builder, Value a);

}  // namespace ingot::ops
