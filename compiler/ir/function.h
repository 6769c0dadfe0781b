// The scalar functions that maps apply and that reductions join with. compiler/primitives/scalar.cpp defines each.
#pragma once

#include <cstdint>
#include <string_view>

namespace ingot {

// clang-format off
enum class Fn : std::uint8_t {
  add, subtract, multiply, divide, floor_divide, truncate_divide, remainder, fmod, power, maximum, minimum,
  negative, abs, sign, floor, ceil, round, trunc,
  sqrt, exp, expm1, log, log1p, sin, cos, tan, arcsin, arccos, arctan, arctan2, sinh, cosh, tanh, arcsinh, arccosh,
  arctanh, erf,
  relu, sigmoid, softplus, elu,
  isnan, isinf, equal, not_equal, less, less_equal, greater, greater_equal,
  logical_and, logical_or, logical_xor, logical_not, bitwise_and, bitwise_or, bitwise_xor, invert, left_shift,
  right_shift, multiply_high,
  stop_gradient, jacobian_seed, where, cast, bitcast,
  replace,  // Only a scatter takes this.
};
// clang-format on

std::string_view name_of(Fn function);
Fn function_named(std::string_view name);  // Throws an Error if there is none.

inline bool is_quotient(Fn function) { return function >= Fn::divide && function <= Fn::truncate_divide; }
inline bool is_comparison(Fn function) { return function >= Fn::equal && function <= Fn::greater_equal; }
inline bool is_logical(Fn function) { return function >= Fn::logical_and && function <= Fn::logical_not; }

}  // namespace ingot
