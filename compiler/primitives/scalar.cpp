#include "compiler/primitives/scalar.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <unordered_map>

#include "compiler/ir/dim_detail.h"
#include "compiler/primitives/formula.h"
#include "compiler/support/error.h"

namespace ingot {
namespace {

using Signed = std::int64_t;
using Unsigned = std::uint64_t;

// Floats are computed in f64 and rounded once, which for + - * / and sqrt is exactly the narrower operation.
// Integers are computed in 64 bits and cut to size.
#define INGOT_NAMED(function) .id = Fn::function, .name = #function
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

Formula of(Fn function, Given x) { return map_of(function, {x}); }

// Equal operands share evenly.
Formula share_if_chosen(Given own, Given other, Given y, Given g) {
  return choose(equals(own, other), g * 0.5, choose(equals(own, y), g, 0));
}

// These two keep 0 * infinity out of the cases where the power does not change: a ** 0, and 0 ** b.
Formula power_by_base(Given a, Given b) {
  return b * map_of(Fn::power, {a, choose(equals(b, 0) & equals(a, 0), 1, b - 1)});
}
Formula power_by_exponent(Given a, Given y) { return y * of(Fn::log, choose(equals(a, 0), 1, a)); }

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
  {INGOT_NAMED(add), .arity = 2, INGOT_REAL(a + b), INGOT_WRAPPING(a + b), .commutative = true, .summary = "a + b",
   INGOT_SLOPES(g, g)},
  {INGOT_NAMED(subtract), .arity = 2, INGOT_REAL(a - b), INGOT_WRAPPING(a - b), .summary = "a - b", INGOT_SLOPES(g, -g)},
  {INGOT_NAMED(multiply), .arity = 2, INGOT_REAL(a * b), INGOT_WRAPPING(a * b), .commutative = true, .summary = "a * b",
   INGOT_SLOPES(g * b, g * a)},
  {INGOT_NAMED(divide), .arity = 2, INGOT_REAL(a / b), .summary = "a / b, for floats",
   INGOT_SLOPES(g / b, -(g / b) * y)},
  {INGOT_NAMED(floor_divide), .arity = 2, INGOT_REAL(real_floor_divide(a, b)), INGOT_SIGNED(floor_quotient(a, b)),
   INGOT_UNSIGNED(b == 0 ? 0 : a / b), .expensive = true, .summary = "a // b, rounded down"},
  {INGOT_NAMED(truncate_divide), .arity = 2, INGOT_SIGNED(b == 0 || b == -1 ? floor_quotient(a, b) : a / b),
   INGOT_UNSIGNED(b == 0 ? 0 : a / b), .expensive = true, .summary = "Integer division rounded toward zero, as in C"},
  {INGOT_NAMED(remainder), .arity = 2, INGOT_REAL(real_remainder(a, b)), INGOT_SIGNED(signed_remainder(a, b)),
   INGOT_UNSIGNED(b == 0 ? 0 : a % b), .expensive = true, .summary = "a % b, with the sign of b",
   INGOT_SLOPES(g, -g * of(Fn::round, (a - y) / b))},
  {INGOT_NAMED(fmod), .arity = 2, INGOT_REAL(std::fmod(a, b)), INGOT_SIGNED(signed_fmod(a, b)),
   INGOT_UNSIGNED(b == 0 ? 0 : a % b), .expensive = true, .summary = "The remainder with the sign of a, as in C",
   INGOT_SLOPES(g, -g * of(Fn::round, (a - y) / b))},
  {INGOT_NAMED(power), .arity = 2, INGOT_REAL(std::pow(a, b)), INGOT_SIGNED(signed_power(a, b)),
   INGOT_UNSIGNED(wrapping_power(a, b)), .expensive = true, .summary = "a to the power b",
   INGOT_SLOPES(g * power_by_base(a, b), g * power_by_exponent(a, y))},
  {INGOT_NAMED(maximum), .arity = 2, INGOT_REAL(a > b || std::isnan(a) ? a : b), INGOT_INTEGER(a > b ? a : b),
   .commutative = true, .summary = "The larger, or NaN if either is",
   INGOT_SLOPES(share_if_chosen(a, b, y, g), share_if_chosen(b, a, y, g))},
  {INGOT_NAMED(minimum), .arity = 2, INGOT_REAL(a < b || std::isnan(a) ? a : b), INGOT_INTEGER(a < b ? a : b),
   .commutative = true, .summary = "The smaller, or NaN if either is",
   INGOT_SLOPES(share_if_chosen(a, b, y, g), share_if_chosen(b, a, y, g))},
  {INGOT_NAMED(negative), .arity = 1, INGOT_REAL(-a), INGOT_WRAPPING(-a), .summary = "-a", INGOT_SLOPE(-g)},
  {INGOT_NAMED(abs), .arity = 1, INGOT_REAL(std::abs(a)), INGOT_SIGNED(a < 0 ? floor_quotient(a, -1) : a),
   INGOT_UNSIGNED(a), .summary = "The absolute value", INGOT_SLOPE(g * of(Fn::sign, a))},
  {INGOT_NAMED(sign), .arity = 1, INGOT_REAL(a > 0 ? 1 : a < 0 ? -1 : a == 0 ? 0 : a), INGOT_SIGNED((a > 0) - (a < 0)),
   INGOT_UNSIGNED(a > 0), .summary = "-1, 0 or 1"},
  {INGOT_NAMED(floor), .arity = 1, INGOT_REAL(std::floor(a)), .summary = "Rounds down"},
  {INGOT_NAMED(ceil), .arity = 1, INGOT_REAL(std::ceil(a)), .summary = "Rounds up"},
  {INGOT_NAMED(round), .arity = 1, INGOT_REAL(std::nearbyint(a)), .summary = "Rounds to nearest, halves to even"},
  {INGOT_NAMED(trunc), .arity = 1, INGOT_REAL(std::trunc(a)), .summary = "Rounds toward zero"},

  {INGOT_NAMED(sqrt), .arity = 1, INGOT_LIBRARY(sqrt(a)), .summary = "The square root", INGOT_SLOPE(g * 0.5 / y)},
  {INGOT_NAMED(exp), .arity = 1, INGOT_LIBRARY(exp(a)), .summary = "e to the power a", INGOT_SLOPE(g * y)},
  {INGOT_NAMED(expm1), .arity = 1, INGOT_LIBRARY(expm1(a)), .summary = "exp(a) - 1, accurate near 0",
   INGOT_SLOPE(g * of(Fn::exp, a))},
  {INGOT_NAMED(log), .arity = 1, INGOT_LIBRARY(log(a)), .summary = "The natural logarithm", INGOT_SLOPE(g / a)},
  {INGOT_NAMED(log1p), .arity = 1, INGOT_LIBRARY(log1p(a)), .summary = "log(1 + a), accurate near 0",
   INGOT_SLOPE(g / (a + 1))},
  {INGOT_NAMED(sin), .arity = 1, INGOT_LIBRARY(sin(a)), .summary = "The sine", INGOT_SLOPE(g * of(Fn::cos, a))},
  {INGOT_NAMED(cos), .arity = 1, INGOT_LIBRARY(cos(a)), .summary = "The cosine", INGOT_SLOPE(-g * of(Fn::sin, a))},
  {INGOT_NAMED(tan), .arity = 1, INGOT_LIBRARY(tan(a)), .summary = "The tangent", INGOT_SLOPE(g * (y * y + 1))},
  {INGOT_NAMED(arcsin), .arity = 1, INGOT_LIBRARY(asin(a)), .summary = "The inverse sine",
   INGOT_SLOPE(g / of(Fn::sqrt, (1 - a) * (1 + a)))},
  {INGOT_NAMED(arccos), .arity = 1, INGOT_LIBRARY(acos(a)), .summary = "The inverse cosine",
   INGOT_SLOPE(-g / of(Fn::sqrt, (1 - a) * (1 + a)))},
  {INGOT_NAMED(arctan), .arity = 1, INGOT_LIBRARY(atan(a)), .summary = "The inverse tangent",
   INGOT_SLOPE(g / (a * a + 1))},
  {INGOT_NAMED(arctan2), .arity = 2, INGOT_LIBRARY(atan2(a, b)), .summary = "The angle of the point (b, a)",
   INGOT_SLOPES(g * b / (a * a + b * b), -g * a / (a * a + b * b))},
  {INGOT_NAMED(sinh), .arity = 1, INGOT_LIBRARY(sinh(a)), .summary = "The hyperbolic sine",
   INGOT_SLOPE(g * of(Fn::cosh, a))},
  {INGOT_NAMED(cosh), .arity = 1, INGOT_LIBRARY(cosh(a)), .summary = "The hyperbolic cosine",
   INGOT_SLOPE(g * of(Fn::sinh, a))},
  {INGOT_NAMED(tanh), .arity = 1, INGOT_LIBRARY(tanh(a)), .summary = "The hyperbolic tangent",
   INGOT_SLOPE(g * (1 - y * y))},
  {INGOT_NAMED(arcsinh), .arity = 1, INGOT_LIBRARY(asinh(a)), .summary = "The inverse hyperbolic sine",
   INGOT_SLOPE(g / of(Fn::sqrt, a * a + 1))},
  {INGOT_NAMED(arccosh), .arity = 1, INGOT_LIBRARY(acosh(a)), .summary = "The inverse hyperbolic cosine",
   INGOT_SLOPE(g / of(Fn::sqrt, (a - 1) * (a + 1)))},
  {INGOT_NAMED(arctanh), .arity = 1, INGOT_LIBRARY(atanh(a)), .summary = "The inverse hyperbolic tangent",
   INGOT_SLOPE(g / ((1 - a) * (1 + a)))},
  {INGOT_NAMED(erf), .arity = 1, INGOT_LIBRARY(erf(a)), .summary = "The error function",
   INGOT_SLOPE(g * of(Fn::exp, -(a * a)) * (2 * std::numbers::inv_sqrtpi))},

  {INGOT_NAMED(relu), .arity = 1, INGOT_REAL(a < 0 ? 0 : a), INGOT_SIGNED(a < 0 ? 0 : a), INGOT_UNSIGNED(a),
   .summary = "0 where a is negative, else a", INGOT_SLOPE(choose(y > 0, g, 0))},
  {INGOT_NAMED(sigmoid), .arity = 1, INGOT_REAL(1 / (1 + std::exp(-a))), .expensive = true,
   .summary = "1 / (1 + exp(-a))", INGOT_SLOPE(g * (y * (1 - y)))},
  {INGOT_NAMED(softplus), .arity = 1, INGOT_REAL((a > 0 ? a : 0) + std::log1p(std::exp(-std::abs(a)))), .expensive = true,
   .summary = "log(1 + exp(a)), without overflow", INGOT_SLOPE(g * of(Fn::sigmoid, a))},
  {INGOT_NAMED(elu), .arity = 1, INGOT_REAL(a < 0 ? std::expm1(a) : a), .expensive = true,
   .summary = "exp(a) - 1 where a is negative, else a", INGOT_SLOPE(choose(a < 0, g * (y + 1), g))},

  {INGOT_NAMED(isnan), .arity = 1, INGOT_REAL(std::isnan(a)), .gives_bool = true, .summary = "Whether a is NaN"},
  {INGOT_NAMED(isinf), .arity = 1, INGOT_REAL(std::isinf(a)), .gives_bool = true, .summary = "Whether a is infinite"},
  {INGOT_NAMED(equal), .arity = 2, INGOT_COMPARISON(a == b), .commutative = true, .summary = "a == b"},
  {INGOT_NAMED(not_equal), .arity = 2, INGOT_COMPARISON(a != b), .commutative = true, .summary = "a != b"},
  {INGOT_NAMED(less), .arity = 2, INGOT_COMPARISON(a < b), .summary = "a < b"},
  {INGOT_NAMED(less_equal), .arity = 2, INGOT_COMPARISON(a <= b), .summary = "a <= b"},
  {INGOT_NAMED(greater), .arity = 2, INGOT_COMPARISON(a > b), .summary = "a > b"},
  {INGOT_NAMED(greater_equal), .arity = 2, INGOT_COMPARISON(a >= b), .summary = "a >= b"},

  {INGOT_NAMED(logical_and), .arity = 2, INGOT_LOGICAL(a && b), .commutative = true, .summary = "a and b"},
  {INGOT_NAMED(logical_or), .arity = 2, INGOT_LOGICAL(a || b), .commutative = true, .summary = "a or b"},
  {INGOT_NAMED(logical_xor), .arity = 2, INGOT_LOGICAL(a != b), .commutative = true, .summary = "Exactly one of a and b"},
  {INGOT_NAMED(logical_not), .arity = 1, INGOT_LOGICAL(!a), .summary = "not a"},
  {INGOT_NAMED(bitwise_and), .arity = 2, INGOT_INTEGER(a & b), .commutative = true, .summary = "The bits set in both"},
  {INGOT_NAMED(bitwise_or), .arity = 2, INGOT_INTEGER(a | b), .commutative = true, .summary = "The bits set in either"},
  {INGOT_NAMED(bitwise_xor), .arity = 2, INGOT_INTEGER(a ^ b), .commutative = true, .summary = "The bits set in one"},
  {INGOT_NAMED(invert), .arity = 1, INGOT_INTEGER(~a), .summary = "Flips every bit"},
  {INGOT_NAMED(left_shift), .arity = 2, INGOT_WRAPPING(b < 64 ? a << b : 0),
   .summary = "a << b; a negative or too large b shifts everything out"},
  {INGOT_NAMED(right_shift), .arity = 2, INGOT_SIGNED(a >> (b >= 0 && b < 64 ? b : 63)),
   INGOT_UNSIGNED(b < 64 ? a >> b : 0), .summary = "a >> b; a negative or too large b shifts everything out"},
  {INGOT_NAMED(multiply_high), .arity = 2, INGOT_SIGNED((a * b + (Signed{1} << 31)) >> 32), .commutative = true,
   .summary = "a * b / 2^32, for i32, rounded with halves up"},

  {INGOT_NAMED(stop_gradient), .arity = 1, INGOT_REAL(a), INGOT_INTEGER(a), INGOT_LOGICAL(a),
   .summary = "a itself, but a constant to grad and minimize"},
  {INGOT_NAMED(jacobian_seed), .arity = 1, INGOT_REAL(a),
   .summary = "a itself. Zeros that follow from its own may be taken to give 0, whatever they multiply", INGOT_SLOPE(g)},
  {INGOT_NAMED(where), .arity = 3, .summary = "b where a is true, else c"},
  {INGOT_NAMED(cast), .arity = 1, .summary = "Converts to another element type"},
  {INGOT_NAMED(bitcast), .arity = 1, .summary = "The same bits, as another element type of the same width"},
};
// clang-format on

}  // namespace

bool ScalarFunction::accepts(DType dtype) const {
  if (id == Fn::where || id == Fn::cast) return true;
  if (id == Fn::multiply_high) return dtype == DType::i32;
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

const ScalarFunction& scalar_function(Fn function) {
  static_assert(std::ranges::is_sorted(kFunctions, {}, &ScalarFunction::id) &&
                std::size(kFunctions) == static_cast<std::size_t>(Fn::replace));
  if (function == Fn::replace) fail("there is no scalar function 'replace'");
  return kFunctions[static_cast<std::size_t>(function)];
}

std::string_view name_of(Fn function) { return function == Fn::replace ? "replace" : scalar_function(function).name; }

Fn function_named(std::string_view name) {
  if (const ScalarFunction* function = find_scalar_function(name)) return function->id;
  if (name != name_of(Fn::replace)) fail("there is no scalar function '{}'", name);
  return Fn::replace;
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

Array reducer_identity(Fn function, DType dtype) {
  if (scalar_function(function).accepts(dtype)) {
    if (function == Fn::add || function == Fn::logical_or) return Array::scalar(dtype, 0);
    if (function == Fn::multiply || function == Fn::logical_and) return Array::scalar(dtype, 1);
    // For an integer type, these saturate to its ends.
    if (function == Fn::maximum) return Array::scalar(dtype, -HUGE_VAL);
    if (function == Fn::minimum) return Array::scalar(dtype, HUGE_VAL);
  }
  throw Error(fmt::format("cannot reduce {} with {}", name_of(dtype), name_of(function)),
              "numbers reduce with add, multiply, maximum or minimum, and bool with logical_and or logical_or");
}

}  // namespace ingot
