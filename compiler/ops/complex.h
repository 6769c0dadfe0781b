// Complex tensors: real ones with a last axis of 2, which the operators that make them mark as complex.
#pragma once

#include "compiler/ir/builder.h"

namespace ingot::ops {

inline bool is_complex(Value x) { return x && x.type().last_axis == LastAxis::complex; }

Value modulus(Builder& builder, Value z);
// The same elements, no longer marked as complex.
Value parts_of(Builder& builder, Value z);
// Throws an Error where the scalar function, applied to each part, is not what it means for complex numbers.
void require_meaning_for_parts(std::string_view name, const Values& operands);
// Throws an Error if an operator that works along axes, such as sum, has taken the two parts for one of them.
void require_parts_apart(std::string_view name, const Values& inputs, const Values& results);
// The axes of x.T. For a complex tensor it throws an Error.
Ints reversed_axes(Value x);

}  // namespace ingot::ops
