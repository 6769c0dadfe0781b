#include "compiler/primitives/scalar.h"

#include <cmath>
#include <numbers>
#include <unordered_map>

#include "compiler/ir/dim_detail.h"
#include "compiler/ir/error.h"
#include "compiler/primitives/formula.h"

namespace ingot {
namespace {

using Signed = std::int64_t;
using Unsigned = std::uint64_t;

// Floats are computed in f64 and rounded once, which for + - * / and sqrt is exactly the narrower operation.
// Integers are computed in 64 bits and cut to size.
#define INGOT_AS(T, result) (+[]([[maybe_unused]] T a, [[maybe_unused]] T b) -> T { return result; })
#define INGOT_REAL(result) .real = INGOT_AS(double, result)
#define INGOT_SIGNED(result) .integer = INGOT_AS(Signed, result)
#define INGOT_UNSIGNED(result) .natural = INGOT_AS(Unsigned, result)
#define INGOT_LOGICAL(result) .logical = INGOT_AS(bool, result)
#define INGOT_WRAPPING(result) INGOT_SIGNED((INGOT_AS(Unsigned, result))(a, b)), INGOT_UNSIGNED(result)
#define INGOT_INTEGER(result) INGOT_SIGNED(result), INGOT_UNSIGNED(result)
#define INGOT_COMPARISON(result) INGOT_REAL(result), INGOT_INTEGER(result), INGOT_LOGICAL(result), .gives_bool = true
#define INGOT_LIBRARY(call) INGOT_REAL(std::call), .expensive = true

#define INGOT_SHARE(share)                                                                                 \
  (+[]([[maybe_unused]] Given a, [[maybe_unused]] Given b, [[maybe_unused]] Given y, Given g) -> Formula { \
    return share;                                                                                          \
  })
#define INGOT_SLOPE(share) .by_a = INGOT_SHARE(share)
#define INGOT_SLOPES(first, second) .by_a = INGOT_SHARE(first), .by_b = INGOT_SHARE(second)

using Given = const Formula&;

Formula of(std::string_view function, Given x) { return map_of(function, {x}); }

// Equal operands share evenly.
Formula share_if_chosen(Given own, Given other, Given y, Given g) {
  return choose(equals(own, other), g * 0.5, choose(equals(own, y), g, 0));
}

// These two keep 0 * infinity out of the cases where the power does not change: a ** 0, and 0 ** b.
Formula power_by_base(Given a, Given b) {
  return b * map_of("power", {a, choose(equals(b, 0) & equals(a, 0), 1, b - 1)});
}
Formula power_by_exponent(Given a, Given y) { return y * of("log", choose(equals(a, 0), 1, a)); }

Unsigned wrapping_power(Unsigned base, Unsigned exponent) {
  Unsigned result = 1;
  for (; exponent != 0; exponent /= 2, base *= base) {
    if (exponent % 2 != 0) result *= base;
  }
  return result;
}

Signed signed_power(Signed base, Signed exponent) {
  if (exponent < 0 && base != 1 && base != -1) return 0;
  return static_cast<Signed>(wrapping_power(base, exponent));
}

Signed signed_fmod(Signed a, Signed b) { return b == 0 || b == -1 ? 0 : a % b; }

Signed signed_remainder(Signed a, Signed b) {
  const Signed rest = signed_fmod(a, b);
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

double real_remainder(double a, double b) {
  const double rest = std::fmod(a, b);
  if (rest == 0) return std::copysign(0.0, b);
  return (rest < 0) != (b < 0) ? rest + b : rest;
}

// As NumPy has it: consistent with the remainder, so that 1 // 0.1 is 9.
double real_floor_divide(double a, double b) {
  if (b == 0) return a / b;
  const double rest = std::fmod(a, b);
  const double quotient = std::nearbyint((a - rest) / b) - (rest != 0 && (rest < 0) != (b < 0) ? 1 : 0);
  return quotient == 0 ? std::copysign(0.0, a / b) : quotient;
}

// clang-format off
constexpr ScalarFunction kFunctions[] = {
  {.name = "add", .arity = 2, INGOT_REAL(a + b), INGOT_WRAPPING(a + b), .commutative = true, .summary = "a + b",
   INGOT_SLOPES(g, g)},
  {.name = "subtract", .arity = 2, INGOT_REAL(a - b), INGOT_WRAPPING(a - b), .summary = "a - b", INGOT_SLOPES(g, -g)},
  {.name = "multiply", .arity = 2, INGOT_REAL(a * b), INGOT_WRAPPING(a * b), .commutative = true, .summary = "a * b",
   INGOT_SLOPES(g * b, g * a)},
  {.name = "divide", .arity = 2, INGOT_REAL(a / b), .summary = "a / b, for floats",
   INGOT_SLOPES(g / b, -(g / b) * y)},
  {.name = "floor_divide", .arity = 2, INGOT_REAL(real_floor_divide(a, b)), INGOT_SIGNED(floor_quotient(a, b)),
   INGOT_UNSIGNED(b == 0 ? 0 : a / b), .expensive = true, .summary = "a // b, rounded down"},
  {.name = "truncate_divide", .arity = 2, INGOT_SIGNED(b == 0 || b == -1 ? floor_quotient(a, b) : a / b),
   INGOT_UNSIGNED(b == 0 ? 0 : a / b), .expensive = true, .summary = "Integer division rounded toward zero, as in C"},
  {.name = "remainder", .arity = 2, INGOT_REAL(real_remainder(a, b)), INGOT_SIGNED(signed_remainder(a, b)),
   INGOT_UNSIGNED(b == 0 ? 0 : a % b), .expensive = true, .summary = "a % b, with the sign of b",
   INGOT_SLOPES(g, -g * of("round", (a - y) / b))},
  {.name = "fmod", .arity = 2, INGOT_REAL(std::fmod(a, b)), INGOT_SIGNED(signed_fmod(a, b)),
   INGOT_UNSIGNED(b == 0 ? 0 : a % b), .expensive = true, .summary = "The remainder with the sign of a, as in C",
   INGOT_SLOPES(g, -g * of("round", (a - y) / b))},
  {.name = "power", .arity = 2, INGOT_REAL(std::pow(a, b)), INGOT_SIGNED(signed_power(a, b)),
   INGOT_UNSIGNED(wrapping_power(a, b)), .expensive = true, .summary = "a to the power b",
   INGOT_SLOPES(g * power_by_base(a, b), g * power_by_exponent(a, y))},
  {.name = "maximum", .arity = 2, INGOT_REAL(a > b || std::isnan(a) ? a : b), INGOT_INTEGER(a > b ? a : b),
   .commutative = true, .summary = "The larger, or NaN if either is",
   INGOT_SLOPES(share_if_chosen(a, b, y, g), share_if_chosen(b, a, y, g))},
  {.name = "minimum", .arity = 2, INGOT_REAL(a < b || std::isnan(a) ? a : b), INGOT_INTEGER(a < b ? a : b),
   .commutative = true, .summary = "The smaller, or NaN if either is",
   INGOT_SLOPES(share_if_chosen(a, b, y, g), share_if_chosen(b, a, y, g))},
  {.name = "negative", .arity = 1, INGOT_REAL(-a), INGOT_WRAPPING(-a), .summary = "-a", INGOT_SLOPE(-g)},
  {.name = "abs", .arity = 1, INGOT_REAL(std::abs(a)), INGOT_SIGNED(a < 0 ? floor_quotient(a, -1) : a),
   INGOT_UNSIGNED(a), .summary = "The absolute value", INGOT_SLOPE(g * of("sign", a))},
  {.name = "sign", .arity = 1, INGOT_REAL(a > 0 ? 1 : a < 0 ? -1 : a == 0 ? 0 : a), INGOT_SIGNED((a > 0) - (a < 0)),
   INGOT_UNSIGNED(a > 0), .summary = "-1, 0 or 1"},
  {.name = "floor", .arity = 1, INGOT_REAL(std::floor(a)), .summary = "Rounds down"},
  {.name = "ceil", .arity = 1, INGOT_REAL(std::ceil(a)), .summary = "Rounds up"},
  {.name = "round", .arity = 1, INGOT_REAL(std::nearbyint(a)), .summary = "Rounds to nearest, halves to even"},
  {.name = "trunc", .arity = 1, INGOT_REAL(std::trunc(a)), .summary = "Rounds toward zero"},

  {.name = "sqrt", .arity = 1, INGOT_LIBRARY(sqrt(a)), .summary = "The square root", INGOT_SLOPE(g * 0.5 / y)},
  {.name = "exp", .arity = 1, INGOT_LIBRARY(exp(a)), .summary = "e to the power a", INGOT_SLOPE(g * y)},
  {.name = "expm1", .arity = 1, INGOT_LIBRARY(expm1(a)), .summary = "exp(a) - 1, accurate near 0",
   INGOT_SLOPE(g * of("exp", a))},
  {.name = "log", .arity = 1, INGOT_LIBRARY(log(a)), .summary = "The natural logarithm", INGOT_SLOPE(g / a)},
  {.name = "log1p", .arity = 1, INGOT_LIBRARY(log1p(a)), .summary = "log(1 + a), accurate near 0",
   INGOT_SLOPE(g / (a + 1))},
  {.name = "sin", .arity = 1, INGOT_LIBRARY(sin(a)), .summary = "The sine", INGOT_SLOPE(g * of("cos", a))},
  {.name = "cos", .arity = 1, INGOT_LIBRARY(cos(a)), .summary = "The cosine", INGOT_SLOPE(-g * of("sin", a))},
  {.name = "tan", .arity = 1, INGOT_LIBRARY(tan(a)), .summary = "The tangent", INGOT_SLOPE(g * (y * y + 1))},
  {.name = "arcsin", .arity = 1, INGOT_LIBRARY(asin(a)), .summary = "The inverse sine",
   INGOT_SLOPE(g / of("sqrt", (1 - a) * (1 + a)))},
  {.name = "arccos", .arity = 1, INGOT_LIBRARY(acos(a)), .summary = "The inverse cosine",
   INGOT_SLOPE(-g / of("sqrt", (1 - a) * (1 + a)))},
  {.name = "arctan", .arity = 1, INGOT_LIBRARY(atan(a)), .summary = "The inverse tangent",
   INGOT_SLOPE(g / (a * a + 1))},
  {.name = "arctan2", .arity = 2, INGOT_LIBRARY(atan2(a, b)), .summary = "The angle of the point (b, a)",
   INGOT_SLOPES(g * b / (a * a + b * b), -g * a / (a * a + b * b))},
  {.name = "sinh", .arity = 1, INGOT_LIBRARY(sinh(a)), .summary = "The hyperbolic sine",
   INGOT_SLOPE(g * of("cosh", a))},
  {.name = "cosh", .arity = 1, INGOT_LIBRARY(cosh(a)), .summary = "The hyperbolic cosine",
   INGOT_SLOPE(g * of("sinh", a))},
  {.name = "tanh", .arity = 1, INGOT_LIBRARY(tanh(a)), .summary = "The hyperbolic tangent",
   INGOT_SLOPE(g * (1 - y * y))},
  {.name = "arcsinh", .arity = 1, INGOT_LIBRARY(asinh(a)), .summary = "The inverse hyperbolic sine",
   INGOT_SLOPE(g / of("sqrt", a * a + 1))},
  {.name = "arccosh", .arity = 1, INGOT_LIBRARY(acosh(a)), .summary = "The inverse hyperbolic cosine",
   INGOT_SLOPE(g / of("sqrt", (a - 1) * (a + 1)))},
  {.name = "arctanh", .arity = 1, INGOT_LIBRARY(atanh(a)), .summary = "The inverse hyperbolic tangent",
   INGOT_SLOPE(g / ((1 - a) * (1 + a)))},
  {.name = "erf", .arity = 1, INGOT_LIBRARY(erf(a)), .summary = "The error function",
   INGOT_SLOPE(g * of("exp", -(a * a)) * (2 * std::numbers::inv_sqrtpi))},

  {.name = "relu", .arity = 1, INGOT_REAL(a < 0 ? 0 : a), INGOT_SIGNED(a < 0 ? 0 : a), INGOT_UNSIGNED(a),
   .summary = "0 where a is negative, else a", INGOT_SLOPE(choose(y > 0, g, 0))},
  {.name = "sigmoid", .arity = 1, INGOT_REAL(1 / (1 + std::exp(-a))), .expensive = true,
   .summary = "1 / (1 + exp(-a))", INGOT_SLOPE(g * (y * (1 - y)))},
  {.name = "softplus", .arity = 1, INGOT_REAL((a > 0 ? a : 0) + std::log1p(std::exp(-std::abs(a)))), .expensive = true,
   .summary = "log(1 + exp(a)), without overflow", INGOT_SLOPE(g * of("sigmoid", a))},
  {.name = "elu", .arity = 1, INGOT_REAL(a < 0 ? std::expm1(a) : a), .expensive = true,
   .summary = "exp(a) - 1 where a is negative, else a", INGOT_SLOPE(choose(a < 0, g * (y + 1), g))},

  {.name = "isnan", .arity = 1, INGOT_REAL(std::isnan(a)), .gives_bool = true, .summary = "Whether a is NaN"},
  {.name = "isinf", .arity = 1, INGOT_REAL(std::isinf(a)), .gives_bool = true, .summary = "Whether a is infinite"},
  {.name = "equal", .arity = 2, INGOT_COMPARISON(a == b), .commutative = true, .summary = "a == b"},
  {.name = "not_equal", .arity = 2, INGOT_COMPARISON(a != b), .commutative = true, .summary = "a != b"},
  {.name = "less", .arity = 2, INGOT_COMPARISON(a < b), .summary = "a < b"},
  {.name = "less_equal", .arity = 2, INGOT_COMPARISON(a <= b), .summary = "a <= b"},
  {.name = "greater", .arity = 2, INGOT_COMPARISON(a > b), .summary = "a > b"},
  {.name = "greater_equal", .arity = 2, INGOT_COMPARISON(a >= b), .summary = "a >= b"},

  {.name = "logical_and", .arity = 2, INGOT_LOGICAL(a && b), .commutative = true, .summary = "a and b"},
  {.name = "logical_or", .arity = 2, INGOT_LOGICAL(a || b), .commutative = true, .summary = "a or b"},
  {.name = "logical_xor", .arity = 2, INGOT_LOGICAL(a != b), .commutative = true, .summary = "Exactly one of a and b"},
  {.name = "logical_not", .arity = 1, INGOT_LOGICAL(!a), .summary = "not a"},
  {.name = "bitwise_and", .arity = 2, INGOT_INTEGER(a & b), .commutative = true, .summary = "The bits set in both"},
  {.name = "bitwise_or", .arity = 2, INGOT_INTEGER(a | b), .commutative = true, .summary = "The bits set in either"},
  {.name = "bitwise_xor", .arity = 2, INGOT_INTEGER(a ^ b), .commutative = true, .summary = "The bits set in one"},
  {.name = "invert", .arity = 1, INGOT_INTEGER(~a), .summary = "Flips every bit"},
  {.name = "left_shift", .arity = 2, INGOT_WRAPPING(b < 64 ? a << b : 0),
   .summary = "a << b; a negative or too large b shifts everything out"},
  {.name = "right_shift", .arity = 2, INGOT_SIGNED(a >> (b >= 0 && b < 64 ? b : 63)),
   INGOT_UNSIGNED(b < 64 ? a >> b : 0), .summary = "a >> b; a negative or too large b shifts everything out"},

  {.name = "stop_gradient", .arity = 1, INGOT_REAL(a), INGOT_INTEGER(a), INGOT_LOGICAL(a),
   .summary = "a itself, but a constant to grad and minimize"},
  {.name = "where", .arity = 3, .summary = "b where a is true, else c"},
  {.name = "cast", .arity = 1, .summary = "Converts to another element type"},
  {.name = "bitcast", .arity = 1, .summary = "The same bits, as another element type of the same width"},
};
// clang-format on

}  // namespace

bool ScalarFunction::accepts(DType dtype) const {
  if (name == "where" || name == "cast") return true;
  if (is_storage_type(dtype)) return false;
  if (is_float(dtype)) return real != nullptr;
  return dtype == DType::boolean ? logical != nullptr : integer != nullptr;
}

std::span<const ScalarFunction> scalar_functions() { return kFunctions; }

const ScalarFunction* find_scalar_function(std::string_view name) {
  static const auto by_name = [] {
    std::unordered_map<std::string_view, const ScalarFunction*> table;
    for (const ScalarFunction& function : kFunctions) table.emplace(function.name, &function);
    return table;
  }();
  const auto found = by_name.find(name);
  return found != by_name.end() ? found->second : nullptr;
}

const ScalarFunction& scalar_function(std::string_view name) {
  const ScalarFunction* function = find_scalar_function(name);
  if (function == nullptr) fail("there is no scalar function '{}'", name);
  return *function;
}

void apply(const ScalarFunction& function, const Array& a, std::int64_t i, const Array& b, std::int64_t j,
           Array& result, std::int64_t at) {
  if (is_float(a.dtype())) {
    result.set_real(at, function.real(a.real(i), b.real(j)));
  } else if (is_signed(a.dtype())) {
    result.set_integer(at, function.integer(a.integer(i), b.integer(j)));
  } else if (is_unsigned(a.dtype())) {
    result.set_integer(at, static_cast<Signed>(function.natural(a.integer(i), b.integer(j))));
  } else {
    result.set_integer(at, function.logical(a.integer(i) != 0, b.integer(j) != 0) ? 1 : 0);
  }
}

Array reducer_identity(std::string_view function, DType dtype) {
  if (scalar_function(function).accepts(dtype)) {
    if (function == "add" || function == "logical_or") return Array::scalar(dtype, 0);
    if (function == "multiply" || function == "logical_and") return Array::scalar(dtype, 1);
    // For an integer type, these saturate to its ends.
    if (function == "maximum") return Array::scalar(dtype, -HUGE_VAL);
    if (function == "minimum") return Array::scalar(dtype, HUGE_VAL);
  }
  throw Error(fmt::format("cannot reduce {} with {}", name_of(dtype), function),
              "numbers reduce with add, multiply, maximum or minimum, and bool with logical_and or logical_or");
}

}  // namespace ingot
