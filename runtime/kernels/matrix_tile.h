// The tile for Arm's matrix instructions, of i8mm and of bf16. Each multiplies two rows by two columns, over eight
// bytes of depth, which is twice the work of a dot product. Its columns are two lines of a panel, interleaved.
#pragma once

#include "narrow_strip.h"

namespace ingot_runtime {
namespace {

template <typename Left, typename Right>
struct MatrixTile : WholeTile {
  using Words = Vector<int32_t>;
  using Sums = Vector<SumOf<Left>>;

  static constexpr int vectors_for(int, int vectors) { return vectors; }

  // Interleaves each two rows, eight bytes at a time. The last of an odd number is its own partner.
  INGOT_INLINE static bool prepare(NarrowStrip& strip, int row) {
    auto* const to = reinterpret_cast<uint64_t*>(strip.prepared[row / 2 * 2]);
    const auto put = [&](Index step, uint64_t bytes) {
      if (row % 2 == 0) store(to + 2 * step, bytes);
      store(to + 2 * step + 1, bytes);
    };
    const uint8_t* from = strip.rows[row];
    const Index steps = strip.lines / 2;
    for (Index step = 0; step < steps; ++step) put(step, load(reinterpret_cast<const uint64_t*>(from) + step));
    if (strip.lines % 2 != 0) put(steps, load(reinterpret_cast<const uint32_t*>(from) + 2 * steps));
    return true;
  }

  template <int Rows, int Vectors>
  INGOT_NOINLINE static void sum(NarrowStrip& strip, const int8_t* weights, Index column) {
    constexpr int kPairs = (Rows + 1) / 2;
    const Index lines = strip.lines, panel_bytes = strip.panel_bytes, step = 2 * strip.prefetch_step;
    uintptr_t prefetch = strip.prefetch;
    Sums totals[kPairs][2 * Vectors];
#pragma GCC unroll 32
    for (int i = 0; i < kPairs * 2 * Vectors; ++i) totals[i / (2 * Vectors)][i % (2 * Vectors)] = Sums{};
    const auto add_lines = [&](Index k, bool has_second) INGOT_INLINE {
      Words left[kPairs];
#pragma GCC unroll 4
      for (int pair = 0; pair < kPairs; ++pair) left[pair] = load(strip.prepared[2 * pair] + 2 * k, Whole{});
#pragma GCC unroll 4
      for (int i = 0; i < Vectors; ++i) {
        const int32_t* words = words_of(weights + k * kAlignment, panel_bytes, i);
        const Words first = load(words, Whole{}), second = has_second ? load(words + kPanel, Whole{}) : Words{};
        const Words low = shuffle(first, second, [](int lane) { return lane % 2 * 4 + lane / 2; });
        const Words high = shuffle(first, second, [](int lane) { return lane % 2 * 4 + lane / 2 + 2; });
#pragma GCC unroll 4
        for (int pair = 0; pair < kPairs; ++pair) {
          add_product(totals[pair][2 * i], left[pair], low);
          add_product(totals[pair][2 * i + 1], left[pair], high);
        }
      }
    };
    for (Index k = 0; k + 1 < lines; k += 2, prefetch += step) {
      __builtin_prefetch(reinterpret_cast<const void*>(prefetch), 0, 2);
      add_lines(k, true);
    }
    if (lines % 2 != 0) add_lines(lines - 1, false);
    strip.prefetch = prefetch;
    put_sums<Rows, Vectors>(strip, column, [&](int row, int i) INGOT_INLINE {
      const Sums low = totals[row / 2][2 * i], high = totals[row / 2][2 * i + 1];
      return row % 2 == 0 ? shuffle(low, high, [](int lane) { return lane / 2 * 4 + lane % 2; })
                          : shuffle(low, high, [](int lane) { return lane / 2 * 4 + lane % 2 + 2; });
    });
  }

 private:
  INGOT_INLINE static void add_product([[maybe_unused]] Sums& sums, [[maybe_unused]] Words left,
                                       [[maybe_unused]] Words right) {
#ifdef __aarch64__
    if constexpr (kSame<Left, uint8_t>) {
      __asm__ volatile(INGOT_ARM_3("0x4e80ac00") : "+w"(sums) : "w"(left), "w"(right));  // usmmla
    } else {
      __asm__ volatile(INGOT_ARM_3("0x6e40ec00") : "+w"(sums) : "w"(left), "w"(right));  // bfmmla
    }
#endif
  }
};

}  // namespace
}  // namespace ingot_runtime
