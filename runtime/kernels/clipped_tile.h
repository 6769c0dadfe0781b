// AVX2's faster tile of u8 by i8. Its product of bytes, vpmaddubsw, adds two products in 16 bits, and saturates. But no
// weights can make it do so if the two activations add up to 256 or less, which after a ReLU nearly all do.
//
// So the larger pairs lose their second byte, whose products are added afterwards, and the sums stay exact. A strip
// with many such pairs goes to the PairTile instead.
#pragma once

#include "pair_tile.h"

namespace ingot_runtime {
namespace {

#if defined(INGOT_PAIRS_IN_ASSEMBLY) && !defined(INGOT_AVX512)
template <typename Left, typename Right>
struct ClippedTile {
  using Otherwise = PairTile<Left, Right>;

  static constexpr int vectors_for(int rows, int vectors) { return rows <= 2 ? 4 : vectors; }

  // False if there are too many large pairs. Mending one costs three steps of a row, and the other tile a quarter more.
  INGOT_INLINE static bool prepare(NarrowStrip& strip, int row) {
    if (row == 0) strip.taken_count = 0;
    const Index most = smaller(strip.lines * (row + 2) / 14 + 1, kMostTakenQuads - kLanes);
    const auto* from = reinterpret_cast<const int32_t*>(strip.rows[row]);
    Index count = strip.taken_count;
    for_lanes<1>(0, strip.lines, [&](Index at, auto lanes) INGOT_INLINE {
      if (count > most) return;
      const auto pairs = reinterpret<UnsignedPairs>(load(from + at, lanes));
      const auto is_large = reinterpret<Pairs>((pairs & 0xff) + (pairs >> 8)) > 256;
      const auto taken = reinterpret<Vector<int32_t>>(pairs & 0xff00 & reinterpret<UnsignedPairs>(is_large));
      store(strip.prepared[row] + at, reinterpret<Vector<int32_t>>(pairs) ^ taken, Whole{});
      unsigned found = __builtin_ia32_movmskps256(reinterpret<Vector<float>>(taken == 0)) ^ 0xff;
      for (; found != 0; found &= found - 1) {
        const int lane = __builtin_ctz(found);
        strip.taken[count++] = {taken[lane], static_cast<int16_t>(row), static_cast<int16_t>(at + lane)};
      }
    });
    strip.taken_count = count;
    return count <= most;
  }

  template <int Rows, int Vectors>
  INGOT_NOINLINE static void sum(NarrowStrip& strip, const int8_t* weights, Index column) {
    const Index lines = strip.lines, panel_bytes = strip.panel_bytes, step = strip.prefetch_step;
    uintptr_t prefetch = strip.prefetch;
    Vector<int32_t> totals[Rows][Vectors];
#pragma GCC unroll 32
    for (int i = 0; i < Rows * Vectors; ++i) totals[i / Vectors][i % Vectors] = Vector<int32_t>{};
    if (lines <= 0) __builtin_unreachable();
    for (Index k = 0; k < lines; ++k, weights += kAlignment, prefetch += step) {
      __builtin_prefetch(reinterpret_cast<const void*>(prefetch), 0, 2);
      Vector<int32_t> right[Vectors];
#pragma GCC unroll 8
      for (int i = 0; i < Vectors; ++i) right[i] = load_words(weights, panel_bytes, i);
#pragma GCC unroll 8
      for (int row = 0; row < Rows; ++row) {
        const Vector<int32_t> left = splat(strip.prepared[row][k]);
#pragma GCC unroll 8
        for (int i = 0; i < Vectors; ++i) add_quads(totals[row][i], left, right[i]);
      }
    }
    strip.prefetch = prefetch;
    put_sums<Rows, Vectors>(strip, column, [&](int row, int i) INGOT_INLINE { return totals[row][i]; });
  }

  static void finish(NarrowStrip& strip, const int8_t* weights, int vectors) {
    for (Index i = 0; i < strip.taken_count; ++i) {
      const auto [bytes, row, k] = strip.taken[i];
      const int8_t* line = weights + Index{k} * kPanel * 4;
      int32_t* to = strip.sums + Index{row} * kBlockColumns;
      const Index panel_bytes = strip.panel_bytes;
      for (int done = 0; done < vectors; done += kPanelVectors, line += panel_bytes) {
#pragma GCC unroll 2
        for (int half = 0; half < kPanelVectors; ++half, to += kLanes) {
          Vector<int32_t> sums = load(to, Whole{});
          add_quads(sums, splat(bytes), load_words(line, 0, half));
          store(to, sums, Whole{});
        }
      }
    }
  }

 private:
  // The ones come from memory, since twelve sums leave no register for them.
  INGOT_INLINE static void add_quads(Vector<int32_t>& sums, Vector<int32_t> left, Vector<int32_t> right) {
    static constexpr Pairs kOnes = {1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1};
    Pairs products;
    // clang-format off
    __asm__(INGOT_X86_3("vpmaddubsw", "%1", "%2", "%3") "\n"
            INGOT_X86_3("vpmaddwd", "%1", "%1", "%4") "\n"
            INGOT_X86_3("vpaddd", "%0", "%0", "%1")
            : "+x"(sums), "=&x"(products) : "x"(left), "x"(right), "m"(kOnes));
    // clang-format on
  }
};
#endif

}  // namespace
}  // namespace ingot_runtime
