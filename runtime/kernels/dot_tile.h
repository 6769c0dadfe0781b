// The tile for processors that add the products of a whole word to each 32-bit lane at once: x86's VNNI and bf16, and
// Arm's dot product. The instruction is inline assembly, so nothing else is compiled for its extension.
#pragma once

#include "narrow_strip.h"

namespace ingot_runtime {
namespace {

template <typename Left, typename Right>
struct DotTile : WholeTile {
  using Words = Vector<int32_t>;
  using Sums = Vector<SumOf<Left>>;

  // Arm's dot product takes operands of one sign. So each weight is raised by 128, and that is taken away afterwards.
  static constexpr bool kRaisesWeights = Has::aarch64.is_built;

  static constexpr int vectors_for(int rows, int vectors) { return rows <= 2 && vectors < 4 ? 4 : vectors; }

  static bool prepare(NarrowStrip& strip, int row) {
    if constexpr (kRaisesWeights) {
      Vector<uint32_t> sums{};
      for_lanes<1>(0, strip.lines, [&](Index at, auto lanes) INGOT_INLINE {
        const Vector<uint32_t> quads = load(reinterpret_cast<const uint32_t*>(strip.rows[row]) + at, lanes);
        sums += (quads & 0x00ff00ffU) + (quads >> 8 & 0x00ff00ffU);  // A stretch is too short to fill 16 bits.
      });
      const uint32_t sum = join_lanes((sums & 0xffffU) + (sums >> 16), [](auto a, auto b) { return a + b; });
      strip.prepared[row][0] = -128 * static_cast<int32_t>(sum);
    }
    return true;
  }

  template <int Rows, int Vectors>
  INGOT_NOINLINE static void sum(NarrowStrip& strip, const int8_t* weights, Index column) {
    const Index lines = strip.lines, panel_bytes = strip.panel_bytes, step = strip.prefetch_step;
    uintptr_t prefetch = strip.prefetch;
    Sums totals[Rows][Vectors];
    const uint8_t* rows[Rows];
#pragma GCC unroll 8
    for (int row = 0; row < Rows; ++row) {
      rows[row] = strip.rows[row];
#pragma GCC unroll 8
      for (int i = 0; i < Vectors; ++i)
        totals[row][i] = reinterpret<Sums>(splat(kRaisesWeights ? strip.prepared[row][0] : 0));
    }
    if (lines <= 0) __builtin_unreachable();
    for (Index k = 0; k < lines; ++k, weights += kAlignment, prefetch += step) {
      __builtin_prefetch(reinterpret_cast<const void*>(prefetch), 0, 2);
      Words right[Vectors];
#pragma GCC unroll 8
      for (int i = 0; i < Vectors; ++i)
        right[i] = load_words(weights, panel_bytes, i) ^ (kRaisesWeights ? -0x7f7f7f80 : 0);
#pragma GCC unroll 8
      for (int row = 0; row < Rows; ++row) {
        const Words left = splat(load(reinterpret_cast<const int32_t*>(rows[row]) + k));
#pragma GCC unroll 8
        for (int i = 0; i < Vectors; ++i) totals[row][i] = add_words(totals[row][i], left, right[i]);
      }
    }
    strip.prefetch = prefetch;
    put_sums<Rows, Vectors>(strip, column, [&](int row, int i) INGOT_INLINE { return totals[row][i]; });
  }

  // The left operand's bytes are unsigned, and the right's signed.
  INGOT_INLINE static Sums add_words(Sums sums, [[maybe_unused]] Words left, [[maybe_unused]] Words right) {
    [[maybe_unused]] constexpr bool kOfBytes = kSame<Left, uint8_t>;
#if defined(INGOT_MODEL_DOTS)
    const auto raised = [](Words words, int bits) { return reinterpret<Words>(wrapping(words) << bits); };
    if constexpr (kOfBytes) {
      for (int byte = 0; byte < 4; ++byte) sums += (left >> 8 * byte & 0xff) * (raised(right, 24 - 8 * byte) >> 24);
    } else {
      sums += reinterpret<Sums>(left & -0x10000) * reinterpret<Sums>(right & -0x10000);
      sums += reinterpret<Sums>(raised(left, 16)) * reinterpret<Sums>(raised(right, 16));
    }
#elif defined(INGOT_WIDEST_VECTORS)
#elif defined(INGOT_AVX512)
    if constexpr (kOfBytes) __asm__(INGOT_X86_3("vpdpbusd", "%0", "%1", "%2") : "+v"(sums) : "v"(left), "v"(right));
    if constexpr (!kOfBytes) __asm__(INGOT_X86_3("vdpbf16ps", "%0", "%1", "%2") : "+v"(sums) : "v"(left), "v"(right));
#elif defined(INGOT_AVX2)
    __asm__(INGOT_X86_3("%{vex%} vpdpbusd", "%0", "%1", "%2") : "+x"(sums) : "x"(left), "x"(right));
#elif defined(__aarch64__)
    __asm__(INGOT_ARM_3("0x6e809400") : "+w"(sums) : "w"(left), "w"(right));  // udot
#endif
    return sums;
  }
};

}  // namespace
}  // namespace ingot_runtime
