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
    PairSums totals[Rows][Vectors];
#pragma GCC unroll 32
    for (int i = 0; i < Rows * Vectors; ++i) totals[i / Vectors][i % Vectors] = PairSums{};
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
          add_pairs(totals[row], left, right);
        }
      }
    }
    strip.prefetch = prefetch;
    put_sums<Rows, Vectors>(strip, column, [&](int row, int i) INGOT_INLINE { return totals[row][i].sums(); });
  }

 private:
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
