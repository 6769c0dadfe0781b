// Complex tensors: real ones with a last axis of 2, which the operators that make them mark as complex.
#pragma once

#include "compiler/ops/table.h"

namespace ingot::ops {

inline bool is_complex(Value x) { return x && x.type().last_axis == LastAxis::complex; }

Value modulus(Builder& builder, Value z);
// The same elements, no longer marked as complex.
Value parts_of(Builder& builder, Value z);
// Throws an Error where the scalar function, applied to each part, is not what it means for complex numbers.
void require_meaning_for_parts(std::string_view function, const Values& operands);

}  // namespace ingot::ops

namespace ingot::table {

void add_complex_operators(Table& table);

}  // namespace ingot::table
