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
Formula map_of(std::string_view function, const std::vector<Formula>& operands);

inline Formula operator+(const Formula& a, const Formula& b) { return map_of("add", {a, b}); }
inline Formula operator-(const Formula& a, const Formula& b) { return map_of("subtract", {a, b}); }
inline Formula operator*(const Formula& a, const Formula& b) { return map_of("multiply", {a, b}); }
inline Formula operator/(const Formula& a, const Formula& b) { return map_of("divide", {a, b}); }
inline Formula operator-(const Formula& a) { return map_of("negative", {a}); }
inline Formula operator<(const Formula& a, const Formula& b) { return map_of("less", {a, b}); }
inline Formula operator>(const Formula& a, const Formula& b) { return map_of("greater", {a, b}); }
inline Formula operator&(const Formula& a, const Formula& b) { return map_of("logical_and", {a, b}); }
inline Formula operator|(const Formula& a, const Formula& b) { return map_of("logical_or", {a, b}); }
inline Formula equals(const Formula& a, const Formula& b) { return map_of("equal", {a, b}); }
inline Formula choose(const Formula& condition, const Formula& a, const Formula& b) {
  return map_of("where", {condition, a, b});
}

}  // namespace ingot
