// Scalar functions with NumPy's broadcasting, which is also what makes two open sizes agree.
#pragma once

#include "compiler/ir/builder.h"

namespace ingot::ops {

// A tensor, or a number that takes the element type of the tensors beside it.
struct Operand {
  Operand(Value tensor) : tensor(tensor) {}
  Operand(double number) : number(number) {}

  Value tensor;
  double number = 0;
};

// Any row of the scalar table but `cast`.
Value elementwise(Builder& builder, Fn function, const std::vector<Operand>& operands);

Value add(Builder& builder, Operand a, Operand b);
Value subtract(Builder& builder, Operand a, Operand b);
Value multiply(Builder& builder, Operand a, Operand b);
Value divide(Builder& builder, Operand a, Operand b);
Value maximum(Builder& builder, Operand a, Operand b);
Value minimum(Builder& builder, Operand a, Operand b);
Value less(Builder& builder, Operand a, Operand b);
Value equal(Builder& builder, Operand a, Operand b);
Value where(Builder& builder, Value condition, Operand a, Operand b);
Value clip(Builder& builder, Value x, Value low, Value high);  // Either bound may be null.

Shape broadcast_shapes(const std::vector<Shape>& shapes);  // Throws an Error if they provably do not broadcast.
Value broadcast_to(Builder& builder, Value x, const Shape& shape);
Values broadcast_arrays(Builder& builder, const Values& values);
// x ready to be an input of a map whose result has this shape: axes that are the constant 1 are left as they are.
Value align_to(Builder& builder, Value x, const Shape& shape);

// f16 and bf16 as f32, and any other type as it is. Composites round once, at their end.
Value widen(Builder& builder, Value x);

Value round_away(Builder& builder, Value x);  // To the nearest whole number, with halves away from zero.
Value complementary_erf(Builder& builder, Value x);

}  // namespace ingot::ops
