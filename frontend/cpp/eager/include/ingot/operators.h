// C++'s operators on tensors, with NumPy's broadcasting. Integer / and % truncate, as C++'s do. && and || are not
// overloaded, so they still skip their right side; & and | work on each element.
#pragma once

#include "ingot/argument.h"

namespace INGOT_NAMESPACE {

// A tensor, a variable or a number.
struct Operand {
  template <typename T>
    requires Number<T> || std::convertible_to<T, Tensor>
  Operand(const T& value) : argument(value) {}
  template <typename T>
  Operand(const capture::Scalar<T>& value) : argument(value) {}

  Argument argument;
};

namespace detail {
// `symbol` is the operator as C++ writes it.
INGOT_API Tensor binary(std::string_view symbol, const Operand& a, const Operand& b);
}  // namespace detail

#define INGOT_COMPARISON(symbol) \
  inline Tensor operator symbol(const Operand& a, const Operand& b) { return detail::binary(#symbol, a, b); }
#define INGOT_ARITHMETIC(symbol, assigning) \
  INGOT_COMPARISON(symbol)                  \
  inline Tensor& operator assigning(Tensor & a, const Operand & b) { return a = a symbol b; }

INGOT_ARITHMETIC(+, +=)
INGOT_ARITHMETIC(-, -=)
INGOT_ARITHMETIC(*, *=)
INGOT_ARITHMETIC(/, /=)
INGOT_ARITHMETIC(%, %=)
INGOT_ARITHMETIC(&, &=)
INGOT_ARITHMETIC(|, |=)
INGOT_ARITHMETIC(^, ^=)
INGOT_ARITHMETIC(<<, <<=)
INGOT_ARITHMETIC(>>, >>=)
INGOT_COMPARISON(==)
INGOT_COMPARISON(!=)
INGOT_COMPARISON(<)
INGOT_COMPARISON(<=)
INGOT_COMPARISON(>)
INGOT_COMPARISON(>=)
#undef INGOT_ARITHMETIC
#undef INGOT_COMPARISON

inline Tensor operator+(const Tensor& a) { return a; }
inline Tensor operator-(const Tensor& a) { return detail::call("negative", a)[0]; }
inline Tensor operator!(const Tensor& a) { return detail::call("logical_not", a.astype(DType::boolean))[0]; }
inline Tensor operator~(const Tensor& a) { return a.dtype() == DType::boolean ? !a : detail::call("invert", a)[0]; }

inline Tensor& operator++(Tensor& a) { return a += 1; }
inline Tensor& operator--(Tensor& a) { return a -= 1; }
inline Tensor operator++(Tensor& a, int) {
  Tensor before = a;
  ++a;
  return before;
}
inline Tensor operator--(Tensor& a, int) {
  Tensor before = a;
  --a;
  return before;
}

}  // namespace INGOT_NAMESPACE
