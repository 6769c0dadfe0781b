// The inexact scalar functions. For f32, those that networks lean on are computed in vectors, within 4 ulp and right
// at NaN and infinity. The others, and all of f64, call the C library for each element. On a GPU, all call CUDA's.
#pragma once

#include "arithmetic.h"

namespace ingot_runtime {
namespace {

template <typename V>
constexpr bool kHasOwnForm = kSame<Element<V>, float> && !INGOT_ON_DEVICE;

#define INGOT_LIBRARY(name, function, ...)                                   \
  template <typename V>                                                      \
  INGOT_DEVICE inline V name(V a, V b = V{}) {                               \
    return each_lane(a, b, [](Element<V> x, [[maybe_unused]] Element<V> y) { \
      if constexpr (kSame<Element<V>, float>) {                              \
        return INGOT_LIBM(function##f)(__VA_ARGS__);                         \
      } else {                                                               \
        return INGOT_LIBM(function)(__VA_ARGS__);                            \
      }                                                                      \
    });                                                                      \
  }

INGOT_LIBRARY(sin, sin, x)
INGOT_LIBRARY(cos, cos, x)
INGOT_LIBRARY(tan, tan, x)
INGOT_LIBRARY(arcsin, asin, x)
INGOT_LIBRARY(arccos, acos, x)
INGOT_LIBRARY(arctan, atan, x)
INGOT_LIBRARY(arctan2, atan2, x, y)
INGOT_LIBRARY(sinh, sinh, x)
INGOT_LIBRARY(cosh, cosh, x)
INGOT_LIBRARY(arcsinh, asinh, x)
INGOT_LIBRARY(arccosh, acosh, x)
INGOT_LIBRARY(arctanh, atanh, x)
INGOT_LIBRARY(library_sqrt, sqrt, x)
INGOT_LIBRARY(library_power, pow, x, y)
INGOT_LIBRARY(library_exp, exp, x)
INGOT_LIBRARY(library_expm1, expm1, x)
INGOT_LIBRARY(library_log, log, x)
INGOT_LIBRARY(library_log1p, log1p, x)
INGOT_LIBRARY(library_tanh, tanh, x)
INGOT_LIBRARY(library_erf, erf, x)

INGOT_UNARY(sqrt) {
#if defined(INGOT_AVX) && !defined(__clang__)
  if constexpr (kSame<V, Vector<float>> && kLanes == 8) return __builtin_ia32_sqrtps256(a);
#endif
  return library_sqrt(a);
}

// CUDA's pow may be 2 ulp out, so that 3 ** 2 would become 8 as an integer. A whole power is therefore first tried by
// squaring, for as long as no product is rounded.
template <typename T>
INGOT_DEVICE inline T device_power(T base, T exponent) {
  const auto is_product = [](T a, T b, T product) {
    if constexpr (kSame<T, float>) {
      return INGOT_LIBM(fmaf)(a, b, -product) == 0;
    } else {
      return INGOT_LIBM(fma)(a, b, -product) == 0;
    }
  };
  constexpr T kLongest = 1074;  // The smallest f64 is a half to this power.
  if (abs(exponent) <= kLongest && round(exponent) == exponent) {
    T result = 1, factor = exponent < 0 ? 1 / base : base;
    bool is_exact = exponent >= 0 || is_product(base, factor, 1);
    for (auto rest = static_cast<int>(abs(exponent)); is_exact; rest /= 2) {
      const T used = rest % 2 != 0 ? factor : 1;
      if (!is_product(result, used, result * used)) break;
      result *= used;
      if (rest <= 1) return result;
      is_exact = is_product(factor, factor, factor * factor);
      factor *= factor;
    }
  }
  return library_power(base, exponent);
}

INGOT_BINARY(power) {
  using T = Element<V>;
  if constexpr (kIsFloat<V> && INGOT_ON_DEVICE) {
    return device_power(a, b);
  } else if constexpr (kIsFloat<V>) {
    return library_power(a, b);
  } else {
    return each_lane(a, b, [](T base, T exponent) {
      T result = less(exponent, T{}) && abs(base) != 1 ? 0 : 1;
      for (auto rest = static_cast<Bits<T>>(exponent); rest != 0; rest /= 2, base = multiply(base, base)) {
        if (rest % 2 != 0) result = multiply(result, base);
      }
      return result;
    });
  }
}

// c0 + c1 x + c2 x^2 and so on. The coefficients below are minimax fits, weighted by the result's relative error.
template <typename V, typename... Rest>
INGOT_FUNCTION V polynomial([[maybe_unused]] V x, float first, Rest... rest) {
  if constexpr (sizeof...(rest) == 0) {
    return filled<V>(first);
  } else {
    return fma(polynomial(x, rest...), x, filled<V>(first));
  }
}

// Adding this rounds a small number to an integer, and leaves it in the low bits, biased as an exponent is.
constexpr float kRounder = 0x1.8p23F + 127;

// 2^n for n + kRounder, with n from -126 to 128, which is infinity.
template <typename V>
INGOT_FUNCTION V power_of_two(V shifted) {
  return reinterpret<V>(reinterpret<Bits<V>>(shifted) << 23);
}

// ln 2 in two parts, the first short enough for its product with any exponent to be exact.
constexpr float kLn2High = 0.693359375F;
constexpr float kLn2Low = -2.12194440e-4F;

constexpr float kLog2E = 1.44269504F;

// e^x = 2^n * (1 + fraction)
template <typename V>
struct Exponential {
  V shifted;  // n + kRounder
  V fraction;
};

template <typename V>
INGOT_FUNCTION Exponential<V> split_exponential(V x) {
  const V shifted = fma(x, filled<V>(kLog2E), filled<V>(kRounder)), n = shifted - kRounder;
  const V r = fma(n, filled<V>(-kLn2Low), fma(n, filled<V>(-kLn2High), x));
  return {shifted,
          fma(r * r, polynomial(r, 0.49999997F, 0.166665435F, 0.0416672006F, 0.00836653821F, 0.00138825178F), r)};
}

// For |x| up to 87, or NaN.
template <typename V>
INGOT_FUNCTION V moderate_expm1(V x) {
  const Exponential<V> parts = split_exponential(x);
  const V scale = power_of_two(parts.shifted);
  return fma(scale, parts.fraction, scale - 1.0F);
}

INGOT_UNARY(exp) {
  if constexpr (kHasOwnForm<V>) {
    // Masked softmax rows are full of such inputs, and underflowing to zero is slow on Intel's cores.
    const auto vanishes = less(a, filled<V>(-103.98F));
    const Exponential<V> parts = split_exponential(at_most(where(vanishes, V{}, a), filled<V>(89.0F)));
    // Two factors reach the subnormals and infinity, which one cannot.
    const Bits<V> both = (reinterpret<Bits<V>>(parts.shifted) + 127U) & 0x1ffU, half = both >> 1;
    const V first = reinterpret<V>(half << 23), second = reinterpret<V>((both - half) << 23);
    return where(vanishes, V{}, fma(first, parts.fraction, first) * second);
  } else {
    return library_exp(a);
  }
}

INGOT_UNARY(expm1) {
  if constexpr (kHasOwnForm<V>) {
    const V large = exp(a) - 1.0F;
    return where(less(abs(a), filled<V>(20.0F)), copy_sign(moderate_expm1(a), a), large);
  } else {
    return library_expm1(a);
  }
}

INGOT_UNARY(tanh) {
  if constexpr (kHasOwnForm<V>) {
    const V grown = moderate_expm1(at_most(abs(a), filled<V>(10.0F)) * 2.0F);
    return copy_sign(grown / (grown + 2.0F), a);
  } else {
    return library_tanh(a);
  }
}

// 1 - 2^(x q(x)), where q fits log2(erfc(x)) / x. It is exactly 1 from 4 on, so GELU's tail is exactly 0.
INGOT_UNARY(erf) {
  if constexpr (kHasOwnForm<V>) {
    const V x = at_most(abs(a), filled<V>(4.0F));
    const V q = polynomial(x, -1.62790712F, -0.918443421F, -0.148329845F, 0.0278753619F, -0.000296811677F,
                           -0.00180587041F, 0.000549661465F, -5.87282859e-05F);
    const V shifted = fma(x, q, filled<V>(kRounder)), r = fma(x, q, kRounder - shifted), scale = power_of_two(shifted);
    const V growth =
        polynomial(r, 0.693147182F, 0.240226492F, 0.0555035733F, 0.00961823761F, 0.0013390762F, 0.000154035195F);
    return copy_sign(fma(scale * r, growth, scale - 1.0F), a);
  } else {
    return library_erf(a);
  }
}

INGOT_UNARY(log) {
  if constexpr (kHasOwnForm<V>) {
    const auto subnormal = less(a, filled<V>(1 / 0x1p126F));
    const auto bits = reinterpret<Bits<V>>(where(subnormal, a * 0x1p23F, a));
    // a = 2^n * m, with m between the square roots of a half and of two.
    const auto exponent = convert<int32_t>(bits - 0x3f3504f3U) >> 23;
    const V f = reinterpret<V>(bits - (convert<uint32_t>(exponent) << 23)) - 1.0F;
    const V n = convert<float>(exponent) - where(subnormal, filled<V>(23.0F), V{});
    // log(m) = 2 artanh(s), and 2 s = f - s f.
    const V s = f / (f + 2.0F), z = s * s;
    const V log_m = fma(s, fma(z, polynomial(z, 0.666667759F, 0.399775386F, 0.298718542F), -f), f);
    const V result = fma(n, filled<V>(kLn2High), fma(n, filled<V>(kLn2Low), log_m));
    const V special = where(equal(a, V{}), filled<V>(-kInfinity), where(greater(a, V{}), a, filled<V>(kNan)));
    return where(logical_and(greater(a, V{}), less(a, filled<V>(kInfinity))), result, special);
  } else {
    return library_log(a);
  }
}

INGOT_UNARY(log1p) {
  if constexpr (kHasOwnForm<V>) {
    // The quotient makes up for what rounding the sum lost.
    const V sum = a + 1.0F;
    const auto itself = logical_or(equal(sum, filled<V>(1.0F)), equal(a, filled<V>(kInfinity)));
    return where(itself, a, log(sum) * (a / (sum - 1.0F)));
  } else {
    return library_log1p(a);
  }
}

// For f32, a result that would be subnormal may be 0.
INGOT_UNARY(sigmoid) {
  if constexpr (kHasOwnForm<V>) {
    // At the lower limit the scale is infinite, which makes the result exactly 0.
    const V x = at_most(at_least(a, filled<V>(-88.7F)), filled<V>(20.0F));
    const V shifted = fma(x, filled<V>(-kLog2E), filled<V>(kRounder)), n = shifted - kRounder;
    const V r = fma(n, filled<V>(kLn2Low), fma(n, filled<V>(kLn2High), x));
    const V decay = polynomial(r, 1.0F, -0.999999702F, 0.499991477F, -0.166676372F, 0.0418981165F, -0.00829029083F);
    return 1.0F / fma(power_of_two(shifted), decay, filled<V>(1.0F));
  } else {
    const V decay = exp(-abs(a));
    return where(less(a, V{}), decay, filled<V>(1)) / (decay + 1);
  }
}

INGOT_UNARY(softplus) { return relu(a) + log1p(exp(-abs(a))); }

INGOT_UNARY(elu) {
  if constexpr (kHasOwnForm<V>) {
    return where(less(a, V{}), moderate_expm1(-at_most(abs(a), filled<V>(20.0F))), a);
  } else {
    return where(less(a, V{}), expm1(a), a);
  }
}

}  // namespace
}  // namespace ingot_runtime
