// The exact scalar functions, each for scalars and vectors alike. Integers wrap, dividing one by zero gives 0, and no
// input is undefined behaviour.
#pragma once

#include "../core/scalar.h"
#if !INGOT_ON_DEVICE
#include "vector.h"
#endif

namespace ingot_runtime {
namespace {

#define INGOT_OVER(Result) \
  template <typename V>    \
  INGOT_FUNCTION Result
#define INGOT_UNARY(name) INGOT_OVER(V) name(V a)
#define INGOT_BINARY(name) INGOT_OVER(V) name(V a, V b)
#define INGOT_PROPERTY(name) INGOT_OVER(Bool<V>) name(V a)
#define INGOT_RELATION(name) INGOT_OVER(Bool<V>) name(V a, V b)
#define INGOT_CONVERSION(name, T) \
  template <typename V>           \
  INGOT_FUNCTION With<V, T> name(V a)

#ifdef __CUDACC_RTC__
constexpr float kInfinity = __builtin_bit_cast(float, 0x7f800000);
constexpr float kNan = __builtin_bit_cast(float, 0x7fc00000);
#else
constexpr float kInfinity = __builtin_inff();
constexpr float kNan = __builtin_nanf("");
#endif

// The same bits in a type where + - and * wrap. A narrow scalar is widened, since C++ would promote it to int.
template <typename V>
INGOT_FUNCTION Either<kIsFloat<V>, V, Either<!kIsVector<V> && (sizeof(V) < 4), uint32_t, Bits<V>>> wrapping(V a) {
  if constexpr (kIsFloat<V>) {
    return a;
  } else if constexpr (!kIsVector<V> && sizeof(V) < 4) {
    return static_cast<uint32_t>(static_cast<Bits<V>>(a));
  } else {
    return reinterpret<Bits<V>>(a);
  }
}

INGOT_BINARY(add) { return convert<Element<V>>(wrapping(a) + wrapping(b)); }
INGOT_BINARY(subtract) { return convert<Element<V>>(wrapping(a) - wrapping(b)); }
INGOT_BINARY(multiply) { return convert<Element<V>>(wrapping(a) * wrapping(b)); }
INGOT_BINARY(divide) { return a / b; }
INGOT_UNARY(negative) { return convert<Element<V>>(-wrapping(a)); }

INGOT_UNARY(stop_gradient) { return a; }
INGOT_UNARY(jacobian_seed) { return a; }

INGOT_RELATION(equal) { return truth(a == b); }
INGOT_RELATION(not_equal) { return truth(a != b); }
INGOT_RELATION(less) { return truth(a < b); }
INGOT_RELATION(less_equal) { return truth(a <= b); }
INGOT_RELATION(greater) { return truth(a > b); }
INGOT_RELATION(greater_equal) { return truth(a >= b); }
INGOT_PROPERTY(isnan) { return not_equal(a, a); }

INGOT_BINARY(logical_and) { return static_cast<V>(a & b); }
INGOT_BINARY(logical_or) { return static_cast<V>(a | b); }
INGOT_BINARY(logical_xor) { return static_cast<V>(a ^ b); }
INGOT_PROPERTY(logical_not) { return equal(a, V{}); }
INGOT_BINARY(bitwise_and) { return static_cast<V>(a & b); }
INGOT_BINARY(bitwise_or) { return static_cast<V>(a | b); }
INGOT_BINARY(bitwise_xor) { return static_cast<V>(a ^ b); }
INGOT_UNARY(invert) { return static_cast<V>(~a); }

// `limit` if it is above (or below) a, and otherwise a, so NaN and -0 stay. GCC would make a comparison and a select of
// what is one instruction on x86.
template <typename V>
INGOT_FUNCTION V at_least(V a, V limit) {
#ifdef INGOT_X86
  if constexpr (kSame<V, Vector<float>>) return INGOT_X86(max, limit, a);
#endif
  return limit > a ? limit : a;
}
template <typename V>
INGOT_FUNCTION V at_most(V a, V limit) {
#ifdef INGOT_X86
  if constexpr (kSame<V, Vector<float>>) return INGOT_X86(min, limit, a);
#endif
  return limit < a ? limit : a;
}

INGOT_BINARY(maximum) {
  if constexpr (kIsFloat<V>) return where(isnan(a), a, at_least(b, a));
  return at_least(b, a);
}

INGOT_BINARY(minimum) {
  if constexpr (kIsFloat<V>) return where(isnan(a), a, at_most(b, a));
  return at_most(b, a);
}

INGOT_UNARY(relu) { return at_least(a, V{}); }

// The magnitude of a, with the sign of b.
INGOT_BINARY(copy_sign) {
  const auto sign = reinterpret<Bits<V>>(filled<V>(-0.0F));
  return reinterpret<V>((reinterpret<Bits<V>>(a) & ~sign) | (reinterpret<Bits<V>>(b) & sign));
}

INGOT_UNARY(abs) {
  if constexpr (kIsFloat<V>) {
    return copy_sign(a, V{});
  } else {
    return where(less(a, V{}), negative(a), a);
  }
}

INGOT_PROPERTY(isinf) { return equal(abs(a), filled<V>(kInfinity)); }

INGOT_UNARY(sign) {
  const V rest = where(less(a, V{}), filled<V>(static_cast<Element<V>>(-1)), where(isnan(a), a, V{}));
  return where(greater(a, V{}), filled<V>(1), rest);
}

INGOT_UNARY(round) {
#ifdef INGOT_ROUNDS_VECTORS
  if constexpr (kSame<V, Vector<float>>) return round_vector<true>(a);
#endif
  // From this magnitude on every float is whole, so adding it rounds the fraction away.
  const V whole = filled<V>(sizeof(Element<V>) == 4 ? 0x1p23F : 0x1p52F);
  return where(less(abs(a), whole), copy_sign(abs(a) + whole - whole, a), a);
}

INGOT_UNARY(floor) { return where(greater(round(a), a), round(a) - 1, round(a)); }
INGOT_UNARY(ceil) { return -floor(-a); }
INGOT_UNARY(trunc) {
#ifdef INGOT_ROUNDS_VECTORS
  if constexpr (kSame<V, Vector<float>>) return round_vector<false>(a);
#endif
  return copy_sign(floor(abs(a)), a);
}

INGOT_BINARY(left_shift) {
  const Bits<V> width = filled<Bits<V>>(8 * sizeof(Element<V>)), count = reinterpret<Bits<V>>(b);
  return where(less(count, width), convert<Element<V>>(wrapping(a) << (count & (width - 1))), V{});
}

INGOT_BINARY(right_shift) {
  const Bits<V> last = filled<Bits<V>>(8 * sizeof(Element<V>) - 1), count = reinterpret<Bits<V>>(b);
  const V shifted = static_cast<V>(a >> reinterpret<V>(minimum(count, last)));
  return kIsSigned<V> ? shifted : where(greater(count, last), V{}, shifted);
}

// For a count that is known to be in range.
INGOT_BINARY(shift_down) { return static_cast<V>(a >> b); }

INGOT_BINARY(multiply_high) {
  return each_lane(a, b, [](int32_t x, int32_t y) INGOT_INLINE {
#ifdef INGOT_DSP
    __asm__("smmulr %0, %1, %2" : "=r"(x) : "r"(x), "r"(y));
    return x;
#else
    return static_cast<int32_t>((int64_t{x} * y + (int64_t{1} << 31)) >> 32);
#endif
  });
}

// C's / and % trap on a divisor of 0, and on the lowest integer over -1.
template <typename T>
INGOT_FUNCTION T quotient_of(T a, T b) {
  if (b == 0) return 0;
  return kIsSigned<T> && b == static_cast<T>(-1) ? negative(a) : static_cast<T>(a / b);
}

template <typename T>
INGOT_FUNCTION T rest_of(T a, T b) {
  if constexpr (kIsFloat<T>) {
    return static_cast<T>(INGOT_LIBM(fmod)(static_cast<double>(a), static_cast<double>(b)));
  } else {
    return b == 0 || (kIsSigned<T> && b == static_cast<T>(-1)) ? T{} : static_cast<T>(a % b);
  }
}

template <typename T>
INGOT_FUNCTION bool rounded_up(T rest, T divisor) {
  return rest != 0 && less(rest, T{}) != less(divisor, T{});
}

INGOT_BINARY(truncate_divide) {
  return each_lane(a, b, [](Element<V> x, Element<V> y) INGOT_INLINE { return quotient_of(x, y); });
}
INGOT_BINARY(fmod) {
  return each_lane(a, b, [](Element<V> x, Element<V> y) INGOT_INLINE { return rest_of(x, y); });
}

INGOT_BINARY(remainder) {
  using T = Element<V>;
  return each_lane(a, b, [](T x, T y) INGOT_INLINE {
    const T rest = rest_of(x, y);
    if constexpr (kIsFloat<T>) {
      if (rest == 0) return copy_sign(rest, y);
    }
    return rounded_up(rest, y) ? add(rest, y) : rest;
  });
}

INGOT_BINARY(floor_divide) {
  using T = Element<V>;
  return each_lane(a, b, [](T x, T y) INGOT_INLINE {
    const T rest = rest_of(x, y), excess = rounded_up(rest, y) ? 1 : 0;
    if constexpr (kIsFloat<T>) {
      if (y == 0) return x / y;
      const auto quotient = static_cast<T>(round((static_cast<double>(x) - rest) / y) - excess);
      return quotient == 0 ? copy_sign(quotient, x / y) : quotient;
    } else {
      return subtract(quotient_of(x, y), excess);
    }
  });
}

// A float becomes an integer by truncating and saturating, with NaN as 0.
template <typename T, typename V>
INGOT_FUNCTION With<V, T> cast(V a) {
  if constexpr (kIsFloat<V> && !kIsFloat<T>) {
    using Result = With<V, T>;
    constexpr T kHighest = static_cast<T>(~uint64_t{0} >> (64 - 8 * sizeof(T) + (kIsSigned<T> ? 1 : 0)));
    constexpr T kLowest = static_cast<T>(~kHighest);
    if constexpr (sizeof(T) < 4) {
      // A float holds both bounds, and every select stays as wide as it is.
      const V raised = kIsSigned<T> ? at_least(where(isnan(a), V{}, a), filled<V>(kLowest)) : at_least(V{}, a);
      return convert<T>(at_most(raised, filled<V>(kHighest)));
    }
    // Both bounds are zero or a power of two, so a float holds them exactly.
    constexpr T kHalf = kHighest / 2 + 1;
    const V low = filled<V>(static_cast<Element<V>>(kLowest)), past = filled<V>(static_cast<Element<V>>(kHalf) * 2);
    const Result inside = convert<T>(where(logical_and(greater(a, low), less(a, past)), a, V{}));
    return where(greater_equal(a, past), filled<Result>(kHighest),
                 where(less_equal(a, low), filled<Result>(kLowest), inside));
  } else {
    return convert<T>(a);
  }
}

// The nearest byte to an i32.
INGOT_CONVERSION(saturate_u8, uint8_t) { return convert<uint8_t>(at_most(relu(a), filled<V>(255))); }

template <typename T, typename V>
INGOT_FUNCTION With<V, T> bitcast(V a) {
  return reinterpret<With<V, T>>(a);
}

// 16-bit floats are stored as their bits and computed as f32. Narrowing rounds to nearest, ties to even, and leaves a
// NaN that was widened with the bits that it had.
INGOT_CONVERSION(from_bf16, float) { return reinterpret<With<V, float>>(convert<uint32_t>(a) << 16); }

INGOT_CONVERSION(to_bf16, uint16_t) {
  const auto bits = reinterpret<Bits<V>>(a);
  const Bits<V> nan = where(equal(bits & 0x7f0000U, Bits<V>{}), bits | 0x400000U, bits);
  return convert<uint16_t>(where(isnan(a), nan, bits + 0x7fffU + ((bits >> 16) & 1U)) >> 16);
}

INGOT_CONVERSION(from_f16, float) {
  using Floats = With<V, float>;
  using Words = With<V, uint32_t>;
  const Words bits = convert<uint32_t>(a), magnitude = bits & 0x7fffU;
  const Words special = (magnitude << 13) | 0x7f800000U, normal = (magnitude << 13) + (112U << 23);
  const Words tiny = reinterpret<Words>(convert<float>(convert<int32_t>(magnitude)) * (1 / 0x1p24F));
  const Words finite = where(less(magnitude, filled<Words>(0x400)), tiny, normal);
  return reinterpret<Floats>(where(less(magnitude, filled<Words>(0x7c00)), finite, special) | ((bits & 0x8000U) << 16));
}

INGOT_CONVERSION(to_f16, uint16_t) {
  using Words = Bits<V>;
  const Words magnitude = reinterpret<Words>(abs(a));
  // Adding a half leaves a subnormal's rounded fraction in the low bits.
  const Words tiny = reinterpret<Words>(abs(a) + 0.5F) - 0x3f000000U;
  const Words normal = (magnitude - (112U << 23) + 0xfffU + ((magnitude >> 13) & 1U)) >> 13;
  const Words finite = where(less(abs(a), filled<V>(1 / 0x1p14F)), tiny, minimum(normal, filled<Words>(0x7c00)));
  const Words nan = maximum((magnitude >> 13) & 0x7fffU, filled<Words>(0x7c01));
  return convert<uint16_t>(where(isnan(a), nan, finite) | ((reinterpret<Words>(a) >> 16) & 0x8000U));
}

}  // namespace
}  // namespace ingot_runtime
