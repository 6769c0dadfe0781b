// Vectors as wide as the machine's f32 registers, on the GCC and Clang vector extensions, with the operations of
// scalar.h for them. A bool is `bool` as a scalar, and a Mask as a vector.
#pragma once

#include "../core/scalar.h"

// Vectors of 64-bit elements are wider than a register, but they never cross a library's boundary.
#pragma GCC diagnostic ignored "-Wpsabi"

namespace ingot_runtime {
namespace {

// Defining INGOT_WIDEST_VECTORS runs AVX-512's loops and tiles, slowly, on a machine without it. It is for tests.
#if defined(INGOT_AVX512) || defined(INGOT_WIDEST_VECTORS)
constexpr int kLanes = 16;
#elif defined(INGOT_AVX)
constexpr int kLanes = 8;
#else
constexpr int kLanes = 4;
#endif

// GCC's built-in for an x86 instruction on two vectors of f32.
#if defined(__clang__) || defined(INGOT_WIDEST_VECTORS)
#elif defined(INGOT_AVX512)
#define INGOT_X86(name, a, b) __builtin_ia32_##name##ps512_mask(a, b, a, static_cast<unsigned short>(0xffff), 4)
#elif defined(INGOT_AVX)
#define INGOT_X86(name, a, b) __builtin_ia32_##name##ps256(a, b)
#elif defined(__SSE__)
#define INGOT_X86(name, a, b) __builtin_ia32_##name##ps(a, b)
#endif

// For an operand of inline assembly. Given the choice, Clang would always go through memory.
#ifdef __clang__
#define INGOT_REGISTER_OR_MEMORY "v"
#else
#define INGOT_REGISTER_OR_MEMORY "vm"
#endif

template <typename T>
struct VectorOf {
  typedef T Type __attribute__((vector_size(sizeof(T) * kLanes)));
};
// Clang stops at a vector of bool even in an overload that it will not choose, as with splat(true).
template <>
struct VectorOf<bool> : VectorOf<int32_t> {};
template <typename T>
using Vector = typename VectorOf<T>::Type;
using Mask = Vector<int32_t>;  // -1 for true, 0 for false.

template <typename T>
T by_value(T);

template <typename V>
struct Traits<V, decltype(void(V{}[0]))> {
  static constexpr bool kVector = true;
  using Element = decltype(by_value(V{}[0]));
  using Bool = Mask;
  template <typename T>
  using With = Vector<T>;

  template <typename T>
  INGOT_INLINE static Vector<T> convert(V value) {
    constexpr size_t kFrom = sizeof(Element);
    // GCC takes a vector apart for a conversion that is more than one step.
    if constexpr ((kFrom < 4 && kIsFloat<T>) || (kIsFloat<Element> && sizeof(T) < 4)) {
      return Traits<Vector<int32_t>>::template convert<T>(convert<int32_t>(value));
#ifdef __ARM_FEATURE_MVE
    } else if constexpr (kFrom == 1 && sizeof(T) == 4) {
      // Helium widens and narrows only on the way from and to memory.
      Vector<T> wide;
      if constexpr (kIsSigned<Element>) __asm__("vldrb.s32 %q0, [%1]" : "=w"(wide) : "l"(&value), "m"(value));
      if constexpr (!kIsSigned<Element>) __asm__("vldrb.u32 %q0, [%1]" : "=w"(wide) : "l"(&value), "m"(value));
      return wide;
    } else if constexpr (kFrom == 4 && sizeof(T) == 1) {
      Vector<T> narrow;
      __asm__("vstrb.32 %q1, [%2]" : "=m"(narrow) : "w"(value), "l"(&narrow));
      return narrow;
#endif
#if defined(INGOT_AVX2) && !defined(INGOT_WIDEST_VECTORS) && !defined(__clang__)
    } else if constexpr (kFrom == 1 && sizeof(T) == 4) {
      Vector<T> wide;
      if constexpr (kIsSigned<Element>) __asm__(INGOT_X86_2("vpmovsxbd", "%0", "%1") : "=v"(wide) : "vm"(value));
      if constexpr (!kIsSigned<Element>) __asm__(INGOT_X86_2("vpmovzxbd", "%0", "%1") : "=v"(wide) : "vm"(value));
      return wide;
    } else if constexpr (kSame<Element, uint16_t> && sizeof(T) == 4) {
      Vector<T> wide;
      __asm__(INGOT_X86_2("vpmovzxwd", "%0", "%1") : "=v"(wide) : "vm"(value));
      return wide;
    } else if constexpr (kFrom == 4 && sizeof(T) == 1) {
#ifdef INGOT_AVX512
      Vector<T> narrow;
      __asm__(INGOT_X86_2("vpmovdb", "%0", "%1") : "=v"(narrow) : "v"(value));
      return narrow;
#else
      typedef char Bytes __attribute__((vector_size(32)));
      typedef int Words __attribute__((vector_size(32)));
      const Bytes halves =
          __builtin_ia32_pshufb256(reinterpret<Bytes>(value), reinterpret<Bytes>(Words{} + 0x0c080400));
      const Words joined = __builtin_ia32_permvarsi256(reinterpret<Words>(halves), Words{0, 4});
      typedef double Low __attribute__((vector_size(32)));
      return reinterpret<Vector<T>>(reinterpret<Low>(joined)[0]);
#endif
#endif
    } else if constexpr ((kFrom == 1 && sizeof(T) == 4) || (kFrom == 4 && sizeof(T) == 1)) {
      return Traits<Vector<int16_t>>::template convert<T>(convert<int16_t>(value));
    } else {
      return __builtin_convertvector(value, Vector<T>);
    }
  }

  template <typename Function>
  static V each_lane(V a, V b, Function function) {
    V result{};
    for (int lane = 0; lane < kLanes; ++lane) result[lane] = function(a[lane], b[lane]);
    return result;
  }
};

template <typename T>
INGOT_INLINE inline Vector<T> splat(T value) {
  return filled<Vector<T>>(value);
}
INGOT_INLINE inline Mask splat(bool value) { return filled<Mask>(value ? -1 : 0); }

// first, first + step, and so on.
template <typename T>
INGOT_INLINE inline Vector<T> ramp(T first, T step) {
  Vector<T> lanes{};
#pragma GCC unroll 16
  for (int lane = 0; lane < kLanes; ++lane) lanes[lane] = static_cast<T>(lane);
  return first + lanes * step;
}

// The result of comparing two values, as a Mask.
template <typename V>
INGOT_INLINE inline Mask truth(V compared) {
  // Clang compares bytes to plain char, which Arm takes as unsigned.
  if constexpr (sizeof(V) == kLanes) return convert<int32_t>(reinterpret<Vector<int8_t>>(compared));
  return convert<int32_t>(compared);
}

template <typename V>
INGOT_INLINE inline V where(Mask condition, V a, V b) {
  if constexpr (sizeof(V) == sizeof(Mask)) {
    return condition != 0 ? a : b;
  } else {
    // GCC would take ?: on any other width apart into scalars.
    const auto chosen = convert<Element<Bits<V>>>(condition);
    return reinterpret<V>((reinterpret<Bits<V>>(a) & chosen) | (reinterpret<Bits<V>>(b) & ~chosen));
  }
}

// The whole number nearest to each element, with ties to even, or else the one towards zero.
#if (defined(INGOT_AVX) || defined(__aarch64__)) && !defined(INGOT_WIDEST_VECTORS)
#define INGOT_ROUNDS_VECTORS
template <bool Nearest>
INGOT_INLINE inline Vector<float> round_vector(Vector<float> a) {
  [[maybe_unused]] constexpr int kMode = Nearest ? 8 : 11;  // x86's, with no exception for an inexact result.
#if defined(INGOT_AVX512)
  __asm__(INGOT_X86_3("vrndscaleps", "%0", "%1", "%2") : "=v"(a) : "v"(a), "i"(kMode));
#elif defined(INGOT_AVX)
  __asm__(INGOT_X86_3("vroundps", "%0", "%1", "%2") : "=x"(a) : "x"(a), "i"(kMode));
#else
  if constexpr (Nearest) __asm__("frintn %0.4s, %1.4s" : "=w"(a) : "w"(a));
  if constexpr (!Nearest) __asm__("frintz %0.4s, %1.4s" : "=w"(a) : "w"(a));
#endif
  return a;
}
#endif

// The processor's own conversions of f16, which take the place of arithmetic.h's. They make a signalling NaN quiet.
#if defined(INGOT_F16C) && !defined(INGOT_WIDEST_VECTORS)
INGOT_INLINE inline Vector<float> from_f16(Vector<uint16_t> bits) {
  Vector<float> wide;
  __asm__(INGOT_X86_2("vcvtph2ps", "%0", "%1") : "=v"(wide) : INGOT_REGISTER_OR_MEMORY(bits));
  return wide;
}
INGOT_INLINE inline Vector<uint16_t> to_f16(Vector<float> a) {
  Vector<uint16_t> bits;
  __asm__(INGOT_X86_3("vcvtps2ph", "%0", "%1", "%2") : "=v"(bits) : "v"(a), "i"(0));
  return bits;
}
#elif defined(__aarch64__) && !defined(INGOT_WIDEST_VECTORS)
INGOT_INLINE inline Vector<float> from_f16(Vector<uint16_t> bits) {
  Vector<float> wide;
  __asm__("fcvtl %0.4s, %1.4h" : "=w"(wide) : "w"(bits));
  return wide;
}
INGOT_INLINE inline Vector<uint16_t> to_f16(Vector<float> a) {
  Vector<uint16_t> bits;
  __asm__("fcvtn %0.4h, %1.4s" : "=w"(bits) : "w"(a));
  return bits;
}
#endif

// These take the place of arithmetic.h's multiply_high, which goes lane by lane.
#if defined(INGOT_WIDEST_VECTORS)
#elif defined(INGOT_AVX2)
INGOT_INLINE inline Vector<int32_t> multiply_high(Vector<int32_t> a, Vector<int32_t> b) {
  // The instruction multiplies the even lanes, into 64 bits.
  typedef uint64_t Wide __attribute__((vector_size(4 * kLanes)));
  const Wide left = reinterpret<Wide>(a), right = reinterpret<Wide>(b);
  Wide even, odd;
  __asm__(INGOT_X86_3("vpmuldq", "%0", "%1", "%2") : "=v"(even) : "v"(left), "v"(right));
  __asm__(INGOT_X86_3("vpmuldq", "%0", "%1", "%2") : "=v"(odd) : "v"(left >> 32), "v"(right >> 32));
  even += 0x80000000U;
  odd += 0x80000000U;
#ifdef INGOT_AVX512
  const Vector<int32_t> upper_halves = {1, 17, 3, 19, 5, 21, 7, 23, 9, 25, 11, 27, 13, 29, 15, 31};
  __asm__(INGOT_X86_3("vpermt2d", "%0", "%1", "%2") : "+v"(even) : "v"(upper_halves), "v"(odd));
#else
  __asm__("vpblendd {$0xaa, %2, %1, %0|%0, %1, %2, 0xaa}" : "=x"(even) : "x"(even >> 32), "x"(odd));
#endif
  return reinterpret<Vector<int32_t>>(even);
}
#elif defined(__SSE2__) && !defined(INGOT_AVX)
INGOT_INLINE inline Vector<int32_t> multiply_high(Vector<int32_t> a, Vector<int32_t> b) {
  typedef uint64_t Wide __attribute__((vector_size(16)));
  using Words = Vector<uint32_t>;
  const Mask odd_a = reinterpret<Mask>(reinterpret<Wide>(a) >> 32),
             odd_b = reinterpret<Mask>(reinterpret<Wide>(b) >> 32);
  const Wide even = reinterpret<Wide>(__builtin_ia32_pmuludq128(a, b)) + 0x80000000U;
  const Wide odd = reinterpret<Wide>(__builtin_ia32_pmuludq128(odd_a, odd_b)) + 0x80000000U;
  // SSE2's product is unsigned, so it takes a negative operand for 2^32 more.
  const Words excess = reinterpret<Words>(a >> 31 & b) + reinterpret<Words>(b >> 31 & a);
  return reinterpret<Vector<int32_t>>(reinterpret<Words>(even >> 32 | (odd & 0xffffffff00000000U)) - excess);
}
#elif defined(__aarch64__)
INGOT_INLINE inline Vector<int32_t> multiply_high(Vector<int32_t> a, Vector<int32_t> b) {
  Vector<int32_t> low, high;
  __asm__("smull %0.2d, %1.2s, %2.2s" : "=w"(low) : "w"(a), "w"(b));
  __asm__("smull2 %0.2d, %1.4s, %2.4s" : "=w"(high) : "w"(a), "w"(b));
  __asm__("rshrn %0.2s, %1.2d, 32" : "=w"(low) : "w"(low));
  __asm__("rshrn2 %0.4s, %1.2d, 32" : "+w"(low) : "w"(high));
  return low;
}
#elif defined(__ARM_FEATURE_MVE)
INGOT_INLINE inline Vector<int32_t> multiply_high(Vector<int32_t> a, Vector<int32_t> b) {
  __asm__("vrmulh.s32 %q0, %q1, %q2" : "=w"(a) : "w"(a), "w"(b));
  return a;
}
#endif

// These take the place of arithmetic.h's saturate_u8, which limits and then narrows.
#if defined(INGOT_WIDEST_VECTORS)
#elif defined(INGOT_AVX512)
INGOT_INLINE inline Vector<uint8_t> saturate_u8(Vector<int32_t> a) {
  Vector<uint8_t> bytes;
  __asm__(INGOT_X86_2("vpmovusdb", "%0", "%1") : "=v"(bytes) : "v"(a > 0 ? a : 0));
  return bytes;
}
#elif defined(__SSE2__) && (defined(INGOT_AVX2) || !defined(INGOT_AVX))
INGOT_INLINE inline Vector<uint8_t> saturate_u8(Vector<int32_t> a) {
  typedef int32_t Four __attribute__((vector_size(16)));
  constexpr int kUpper = kLanes - 4;
  const Four low = {a[0], a[1], a[2], a[3]}, high = {a[kUpper], a[kUpper + 1], a[kUpper + 2], a[kUpper + 3]};
  const auto halves = __builtin_ia32_packssdw128(low, high);
  const auto all = __builtin_ia32_packuswb128(halves, halves);
  Vector<uint8_t> bytes;
  __builtin_memcpy(&bytes, &all, sizeof bytes);
  return bytes;
}
#elif defined(__aarch64__)
INGOT_INLINE inline Vector<uint8_t> saturate_u8(Vector<int32_t> a) {
  __asm__("sqxtun %0.4h, %0.4s\nuqxtn %0.8b, %0.8h" : "+w"(a));
  return reinterpret<Vector<uint8_t>>(a[0]);
}
#endif

INGOT_INLINE inline Vector<float> fma(Vector<float> a, Vector<float> b, Vector<float> c) {
#if !defined(INGOT_FMA)
  return a * b + c;
#elif defined(__clang__)
#pragma clang fp contract(on)
  return a * b + c;
#elif defined(INGOT_AVX512)
  return __builtin_ia32_vfmaddps512_mask(a, b, c, static_cast<unsigned short>(0xffff), 4);
#elif defined(INGOT_WIDEST_VECTORS)
  return a * b + c;
#elif defined(INGOT_AVX)
  return __builtin_ia32_vfmaddps256(a, b, c);
#else
  return __builtin_aarch64_fmav4sf(a, b, c);
#endif
}

}  // namespace
}  // namespace ingot_runtime
