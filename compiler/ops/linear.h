// Sums of products.
#pragma once

#include "compiler/ir/builder.h"

namespace ingot::ops {

Value matmul(Builder& builder, Value a, Value b);  // NumPy's a @ b.
Value einsum(Builder& builder, const std::string& equation, const Values& operands);

}  // namespace ingot::ops
