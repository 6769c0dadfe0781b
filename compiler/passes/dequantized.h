// Finds the integers behind a tensor of reals, however a model spells its dequantisation. Views that lie between move
// onto the integers, so these functions add nodes, which are pruned if nothing uses them.
#pragma once

#include "compiler/ir/builder.h"

namespace ingot {

// (f32(values) - zero) * scale. The last two are f32 that broadcast against the values, or null. The values are u8, i8
// or i32, and `zero` holds integers of the same type.
struct Dequantized {
  Value values, zero, scale;

  Value centred(Builder& builder) const;  // f32(values) - zero
  bool is_bytes() const { return size_of(values.dtype()) == 1; }
};

std::optional<Dequantized> find_dequantized(Builder& builder, Value x);

// The u8 tensor that is the i8 tensor x plus 128, if that is there already. Otherwise null.
Value find_unsigned(Builder& builder, Value x);

// Whether the value follows from constants in a few steps; and if so its elements, and its one element.
bool is_fixed(Value value);
std::optional<Array> fixed_array(Value value);
std::optional<double> fixed_number(Value value);

// Whether this f32 value holds only integers of that type.
bool holds_integers(Value value, DType dtype);

}  // namespace ingot
