// The tile of u8 by i8 for every other processor. It widens both operands to 16 bits, and adds two products to each
// 32-bit lane at once.
//
// Of each four steps in depth, the first and third make one pair and the others the next. So shifts and masks widen
// them, with no shuffle.
#pragma once

#include "../simd/pairs.h"
#include "narrow_strip.h"

namespace ingot_runtime {
namespace {

template <typename Left, typename Right>
struct PairTile : WholeTile {
  static constexpr int kOdd = kLongestStretch / 4;  // Where the second pairs of a prepared row start.

  static constexpr int vectors_for(int rows, int vectors) {
    return rows <= 2 && Has::avx.is_built && vectors < 4 ? 4 : Has::aarch64.is_built && rows > 2 ? 2 : vectors;
  }

  INGOT_INLINE static bool prepare(NarrowStrip& strip, int row) {
    widen<kLanes>(strip, row);
    return true;
  }

  template <int Rows, int Vectors>
  INGOT_NOINLINE static void sum(NarrowStrip& strip, const int8_t* weights, Index column) {
    const Index lines = strip.lines, panel_bytes = strip.panel_bytes, step = strip.prefetch_step;
    uintptr_t prefetch = strip.prefetch;
    Total totals[Rows][Vectors];
#pragma GCC unroll 32
    for (int i = 0; i < Rows * Vectors; ++i) totals[i / Vectors][i % Vectors] = Total{};
    if (lines <= 0) __builtin_unreachable();
    for (Index k = 0; k < lines; ++k, weights += kAlignment, prefetch += step) {
      __builtin_prefetch(reinterpret_cast<const void*>(prefetch), 0, 2);
#pragma GCC unroll 2
      for (int odd = 0; odd < 2; ++odd) {
        // The weights are loaded again for the second pair, since AVX2 has no register to keep them in.
        if constexpr (kLanes == 8) __asm__("" : "+r"(weights));
        Pairs right[Vectors];
#pragma GCC unroll 8
        for (int i = 0; i < Vectors; ++i) {
          const auto bytes = reinterpret<UnsignedPairs>(load_words(weights, panel_bytes, i));
          right[i] = reinterpret<Pairs>(odd != 0 ? bytes : bytes << 8) >> 8;
        }
#pragma GCC unroll 8
        for (int row = 0; row < Rows; ++row) {
          const auto left = reinterpret<Pairs>(splat(strip.prepared[row][odd * kOdd + k]));
          add_row(totals[row], left, right);
        }
      }
    }
    strip.prefetch = prefetch;
    put_sums<Rows, Vectors>(strip, column, [&](int row, int i) INGOT_INLINE { return totals[row][i].sums(); });
  }

 private:
#if defined(__aarch64__) && !defined(INGOT_WIDEST_VECTORS)
  // NEON cannot add neighbouring products, so they are kept apart until the end.
  struct Total {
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
  struct Total {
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
  INGOT_INLINE static void add_row(Total (&totals)[Vectors], Pairs left, const Pairs (&right)[Vectors]) {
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

  template <int Lanes>
  struct Words {
    typedef uint32_t Type __attribute__((vector_size(4 * Lanes)));
  };

  // The last vector steps back to stay inside the row. A row that is shorter than one takes a narrower one.
  template <int Lanes>
  INGOT_INLINE static void widen(NarrowStrip& strip, int row) {
    const Index lines = strip.lines;
    if constexpr (Lanes > 1) {
      if (lines < Lanes) return widen<Lanes / 2>(strip, row);
    }
    const uint8_t* from = strip.rows[row];
    for (Index done = 0; done < lines; done += Lanes) {
      const Index at = smaller(done, lines - Lanes);
      typename Words<Lanes>::Type bytes;
      __builtin_memcpy(&bytes, from + 4 * at, sizeof bytes);
      const auto even = bytes & 0x00ff00ffU, odd = bytes >> 8 & 0x00ff00ffU;
      __builtin_memcpy(strip.prepared[row] + at, &even, sizeof even);
      __builtin_memcpy(strip.prepared[row] + kOdd + at, &odd, sizeof odd);
    }
  }
};

}  // namespace
}  // namespace ingot_runtime
