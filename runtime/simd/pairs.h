// A vector of 32-bit words, seen as twice as many of 16 bits, and their products.
#pragma once

#include "vector.h"

// GCC would put off the additions, and run out of registers.
#if defined(INGOT_AVX2) && !defined(INGOT_WIDEST_VECTORS) && (defined(__AVX512BW__) || !defined(__AVX512F__))
#define INGOT_PAIRS_IN_ASSEMBLY
#endif

namespace ingot_runtime {
namespace {

typedef int16_t Pairs __attribute__((vector_size(4 * kLanes)));
typedef uint16_t UnsignedPairs __attribute__((vector_size(4 * kLanes)));

// Sums that each take two neighbouring products at a time. The left operand is never negative.
#if defined(__aarch64__) && !defined(INGOT_WIDEST_VECTORS)
// NEON cannot add neighbouring products, so they are kept apart until the end.
struct PairSums {
  Vector<int32_t> low, high;

  INGOT_INLINE void add(Pairs a, Pairs b) {
    __asm__("smlal %0.4s, %1.4h, %2.4h" : "+w"(low) : "w"(a), "w"(b));
    __asm__("smlal2 %0.4s, %1.8h, %2.8h" : "+w"(high) : "w"(a), "w"(b));
  }
  INGOT_INLINE Vector<int32_t> sums() const {
    return Vector<int32_t>{low[0], low[2], high[0], high[2]} + Vector<int32_t>{low[1], low[3], high[1], high[3]};
  }
};
#else
struct PairSums {
  Vector<int32_t> total;

  INGOT_INLINE void add(Pairs a, Pairs b) {
#if defined(INGOT_PAIRS_IN_ASSEMBLY)
    __asm__(INGOT_X86_3("vpmaddwd", "%1", "%1", "%2") "\n" INGOT_X86_3("vpaddd", "%0", "%0", "%1")
            : "+v"(total), "+v"(a)
            : "v"(b));
#elif defined(__SSE2__) && !defined(INGOT_AVX) && !defined(INGOT_WIDEST_VECTORS)
    total += __builtin_ia32_pmaddwd128(a, b);
#elif defined(__wasm_simd128__)
    total += __builtin_wasm_dot_s_i32x4_i16x8(a, b);
#else
    const auto left = reinterpret<Vector<int32_t> >(a), right = reinterpret<Vector<int32_t> >(b);
    total += (left & 0xffff) * (reinterpret<Vector<int32_t> >(reinterpret<Vector<uint32_t> >(b) << 16) >> 16) +
             (left >> 16) * (right >> 16);
#endif
  }
  INGOT_INLINE Vector<int32_t> sums() const { return total; }
};
#endif

template <int Vectors>
INGOT_INLINE inline void add_pairs(PairSums (&totals)[Vectors], Pairs left, const Pairs (&right)[Vectors]) {
#if defined(INGOT_PAIRS_IN_ASSEMBLY)
  // Two products and then two sums are a tenth faster on Zen 3 than each in turn.
#pragma GCC unroll 4
  for (int i = 0; i + 1 < Vectors; i += 2) {
    Pairs first, second = left;
    __asm__(INGOT_X86_3("vpmaddwd", "%2", "%3", "%4") "\n" INGOT_X86_3("vpmaddwd", "%3", "%3", "%5") "\n" INGOT_X86_3(
                "vpaddd", "%0", "%0", "%2") "\n" INGOT_X86_3("vpaddd", "%1", "%1", "%3")
            : "+v"(totals[i].total), "+v"(totals[i + 1].total), "=&v"(first), "+&v"(second)
            : "v"(right[i]), "v"(right[i + 1]));
  }
  if constexpr (Vectors % 2 != 0) totals[Vectors - 1].add(left, right[Vectors - 1]);
#else
#pragma GCC unroll 8
  for (int i = 0; i < Vectors; ++i) totals[i].add(left, right[i]);
#endif
}

}  // namespace
}  // namespace ingot_runtime
