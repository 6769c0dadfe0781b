// The few operations that let the same code serve a scalar, a vector of vector.h, and a thread of a GPU.
//
// Everything in this folder has internal linkage, so that the linker never mixes code built for different CPUs.
#pragma once

// Device code has included cuda/platform.h by now.
#ifdef INGOT_DEVICE
#define INGOT_ON_DEVICE 1
#else
#include "platform.h"
#define INGOT_ON_DEVICE 0
#define INGOT_DEVICE
#define INGOT_LIBM(function) __builtin_##function
#endif

#ifndef __CUDACC_RTC__
#pragma GCC diagnostic ignored "-Wunused-function"
#endif

#define INGOT_INLINE __attribute__((always_inline))
#define INGOT_NOINLINE __attribute__((noinline))
#define INGOT_FUNCTION INGOT_DEVICE INGOT_INLINE inline

namespace ingot_runtime {
namespace {

// GPUs and microcontrollers compute in 32 bits, so they use them where no position can be larger.
#ifdef INGOT_SHORT_INDEX
using Index = int32_t;
#else
using Index = int64_t;
#endif

template <typename A, typename B>
constexpr bool kSame = false;
template <typename A>
constexpr bool kSame<A, A> = true;

template <bool First, typename A, typename B>
struct Choice {
  using Type = A;
};
template <typename A, typename B>
struct Choice<false, A, B> {
  using Type = B;
};
template <bool First, typename A, typename B>
using Either = typename Choice<First, A, B>::Type;

template <typename V, typename = void>
struct Traits {
  static constexpr bool kVector = false;
  using Element = V;
  using Bool = bool;
  template <typename T>
  using With = T;

  template <typename T>
  INGOT_DEVICE INGOT_INLINE static T convert(V value) {
    return static_cast<T>(value);
  }
  template <typename Function>
  INGOT_DEVICE INGOT_INLINE static V each_lane(V a, V b, Function function) {
    return function(a, b);
  }
};

template <typename V>
using Element = typename Traits<V>::Element;
template <typename V>
using Bool = typename Traits<V>::Bool;
template <typename V, typename T>
using With = typename Traits<V>::template With<T>;  // As many elements as V, of type T.
template <typename V>
constexpr bool kIsVector = Traits<V>::kVector;
template <typename V>
constexpr bool kIsFloat = kSame<Element<V>, float> || kSame<Element<V>, double>;
template <typename V>
constexpr bool kIsSigned = Element<V>(-1) < Element<V>(0);

template <size_t Bytes>
struct UnsignedOf;
template <>
struct UnsignedOf<1> {
  using Type = uint8_t;
};
template <>
struct UnsignedOf<2> {
  using Type = uint16_t;
};
template <>
struct UnsignedOf<4> {
  using Type = uint32_t;
};
template <>
struct UnsignedOf<8> {
  using Type = uint64_t;
};
template <typename V>
using Bits = With<V, typename UnsignedOf<sizeof(Element<V>)>::Type>;

template <typename To, typename From>
INGOT_FUNCTION To reinterpret(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  INGOT_LIBM(memcpy)(&to, &from, sizeof to);
  return to;
}

// C's conversion of each element, so a float must be in the integer type's range.
template <typename T, typename V>
INGOT_FUNCTION With<V, T> convert(V value) {
  return Traits<V>::template convert<T>(value);
}

// Applies a scalar function to each element.
template <typename V, typename Function>
INGOT_FUNCTION V each_lane(V a, V b, Function function) {
  return Traits<V>::each_lane(a, b, function);
}

// Subtracting zero broadcasts, and keeps the sign of a zero.
template <typename V>
INGOT_FUNCTION V filled(Element<V> value) {
  return static_cast<V>(value - V{});
}

INGOT_FUNCTION bool truth(bool compared) { return compared; }

template <typename T>
INGOT_FUNCTION T where(bool condition, T a, T b) {
  return condition ? a : b;
}

// a * b + c, rounded once where the machine can. Nothing else is fused: the code is built with -ffp-contract=off.
INGOT_FUNCTION float fma(float a, float b, float c) {
#if defined(INGOT_FMA) || INGOT_ON_DEVICE
  return INGOT_LIBM(fmaf)(a, b, c);
#else
  return a * b + c;
#endif
}

// Many 32-bit processors fuse only f32.
INGOT_FUNCTION double fma(double a, double b, double c) {
#if (defined(INGOT_FMA) && (defined(__x86_64__) || defined(__aarch64__))) || INGOT_ON_DEVICE
  return INGOT_LIBM(fma)(a, b, c);
#else
  return a * b + c;
#endif
}

}  // namespace
}  // namespace ingot_runtime
