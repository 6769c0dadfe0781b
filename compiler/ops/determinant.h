// The determinant, by Gaussian elimination with partial pivoting in f64.
#pragma once

#include "compiler/ir/builder.h"

namespace ingot::ops {

Value determinant(Builder& builder, Value x);  // Of each matrix of [..., n, n].

}  // namespace ingot::ops
