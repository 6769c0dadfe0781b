// Values with arithmetic, so that a derivative reads as it does on paper. Each operation adds one map.
#pragma once

#include "compiler/ir/builder.h"

namespace ingot {

// A tensor, or a number that takes the element type of the last tensor beside it.
struct Formula {
  Formula(Builder& builder, Value value) : builder(&builder), value(value) {}
  Formula(double number) : number(number) {}
  operator Value() const { return value; }

  Builder* builder = nullptr;
  Value value;
  double number = 0;
};

// A scalar function. At least one operand is a tensor.
Formula map_of(Fn function, const std::vector<Formula>& operands);

inline Formula operator+(const Formula& a, const Formula& b) { return map_of(Fn::add, {a, b}); }
inline Formula operator-(const Formula& a, const Formula& b) { return map_of(Fn::subtract, {a, b}); }
inline Formula operator*(const Formula& a, const Formula& b) { return map_of(Fn::multiply, {a, b}); }
inline Formula operator/(const Formula& a, const Formula& b) { return map_of(Fn::divide, {a, b}); }
inline Formula operator-(const Formula& a) { return map_of(Fn::negative, {a}); }
inline Formula operator<(const Formula& a, const Formula& b) { return map_of(Fn::less, {a, b}); }
inline Formula operator>(const Formula& a, const Formula& b) { return map_of(Fn::greater, {a, b}); }
inline Formula operator&(const Formula& a, const Formula& b) { return map_of(Fn::logical_and, {a, b}); }
inline Formula operator|(const Formula& a, const Formula& b) { return map_of(Fn::logical_or, {a, b}); }
inline Formula equals(const Formula& a, const Formula& b) { return map_of(Fn::equal, {a, b}); }
inline Formula choose(const Formula& condition, const Formula& a, const Formula& b) {
  return map_of(Fn::where, {condition, a, b});
}

}  // namespace ingot
