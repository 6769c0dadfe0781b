// The table of scalar functions that `map` applies. runtime/ has a function of the same name for each row.
//
// Integer arithmetic wraps, and dividing an integer by zero gives 0. maximum and minimum propagate NaN.
// A cast from a real to an integer truncates and saturates, with NaN as 0.
#pragma once

#include <span>

#include "compiler/ir/array.h"
#include "compiler/ir/function.h"

namespace ingot {

struct Formula;

// An operand's share of g, the cotangent of y = function(a, b).
using Derivative = Formula (*)(const Formula& a, const Formula& b, const Formula& y, const Formula& g);

struct ScalarFunction {
  Fn id;
  std::string_view name;
  int arity;
  // Reference results, each null if the function does not take that kind of element. Unused arguments are ignored.
  // `where` and `cast` mix element types, so the map primitive evaluates them itself.
  double (*real)(double, double);
  std::int64_t (*integer)(std::int64_t, std::int64_t);
  std::uint64_t (*natural)(std::uint64_t, std::uint64_t);
  bool (*logical)(bool, bool);
  bool gives_bool = false;
  bool commutative = false;
  bool expensive = false;  // Worth storing rather than computing twice.
  std::string_view summary;
  // Null where it is zero. The map primitive has those of `where` and `cast`.
  Derivative by_a = nullptr;
  Derivative by_b = nullptr;

  bool accepts(DType dtype) const;
};

std::span<const ScalarFunction> scalar_functions();
const ScalarFunction* find_scalar_function(std::string_view name);
const ScalarFunction& scalar_function(Fn function);

// result[at] = function(a[i], b[j]). A function of one argument ignores b.
void apply(const ScalarFunction& function, const Array& a, std::int64_t i, const Array& b, std::int64_t j,
           Array& result, std::int64_t at);

// The scalar that a reduction with this function starts from. Throws an Error if it is no reducer for the type.
Array reducer_identity(Fn function, DType dtype);

}  // namespace ingot
