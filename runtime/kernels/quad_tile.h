// The tile of u8 by i8 for processors that add four products of bytes to each 32-bit lane at once: x86's VNNI, and
// Arm's dot product and i8mm. The instruction is inline assembly, so nothing else is compiled for its extension.
#pragma once

#include "byte_strip.h"

namespace ingot_runtime {
namespace {

struct QuadTile : WholeByteTile {
#if defined(INGOT_MODEL_QUADS) || defined(__ARM_FEATURE_DOTPROD) || defined(__AVX512VNNI__) || \
    (defined(__AVXVNNI__) && !defined(INGOT_AVX512))
  static constexpr unsigned kNeeds = 0;
#else
  static constexpr unsigned kNeeds = kLanes == 16 ? kAvx512Vnni : kLanes == 8 ? kAvxVnni : kDotProduct;
#endif

  // Arm's dot product takes operands of one sign. So each weight is raised by 128, and that is taken away afterwards.
#if defined(__aarch64__) && !defined(__ARM_FEATURE_MATMUL_INT8) && !defined(INGOT_MODEL_QUADS)
  static constexpr bool kRaisesWeights = true;
#else
  static constexpr bool kRaisesWeights = false;
#endif

  static constexpr int vectors_for(int rows, int vectors) { return rows <= 2 && vectors < 4 ? 4 : vectors; }

  static bool prepare(ByteStrip& strip, int row) {
    if constexpr (kRaisesWeights) {
      Vector<uint32_t> sums{};
      for_lanes<1>(0, strip.quads, [&](Index at, auto lanes) INGOT_INLINE {
        const Vector<uint32_t> quads = load(reinterpret_cast<const uint32_t*>(strip.rows[row]) + at, lanes);
        sums += (quads & 0x00ff00ffU) + (quads >> 8 & 0x00ff00ffU);  // A stretch is too short to fill 16 bits.
      });
      const uint32_t sum = join_lanes((sums & 0xffffU) + (sums >> 16), [](auto a, auto b) { return a + b; });
      strip.prepared[row][0][0] = -128 * static_cast<int32_t>(sum);
    }
    return true;
  }

  template <int Rows, int Vectors>
  INGOT_NOINLINE static void sum(ByteStrip& strip, const int8_t* weights, Index column) {
    const Index quads = strip.quads, panel_bytes = strip.panel_bytes, step = strip.prefetch_step;
    uintptr_t prefetch = strip.prefetch;
    Vector<int32_t> totals[Rows][Vectors];
    const uint8_t* rows[Rows];
#pragma GCC unroll 8
    for (int row = 0; row < Rows; ++row) {
      rows[row] = strip.rows[row];
#pragma GCC unroll 8
      for (int i = 0; i < Vectors; ++i) totals[row][i] = splat(kRaisesWeights ? strip.prepared[row][0][0] : 0);
    }
    if (quads <= 0) __builtin_unreachable();
    for (Index k = 0; k < quads; ++k, weights += kPanel * 4, prefetch += step) {
      __builtin_prefetch(reinterpret_cast<const void*>(prefetch), 0, 2);
      Vector<int32_t> right[Vectors];
#pragma GCC unroll 8
      for (int i = 0; i < Vectors; ++i)
        right[i] = load_quads(weights, panel_bytes, i) ^ (kRaisesWeights ? -0x7f7f7f80 : 0);
#pragma GCC unroll 8
      for (int row = 0; row < Rows; ++row) {
        const Vector<int32_t> left = splat(load(reinterpret_cast<const int32_t*>(rows[row]) + k));
#pragma GCC unroll 8
        for (int i = 0; i < Vectors; ++i) totals[row][i] = add_quads(totals[row][i], left, right[i]);
      }
    }
    strip.prefetch = prefetch;
    put_sums<Rows, Vectors>(strip, column, [&](int row, int i) INGOT_INLINE { return totals[row][i]; });
  }

 private:
  // Adds to each lane the products of its four unsigned bytes in `left` with its four signed ones in `right`.
  template <typename V>
  INGOT_INLINE static V add_quads(V sums, V left, V right) {
#if defined(INGOT_MODEL_QUADS)
    for (int byte = 0; byte < 4; ++byte)
      sums += (left >> 8 * byte & 0xff) * (reinterpret<V>(reinterpret<Bits<V>>(right) << (24 - 8 * byte)) >> 24);
#elif defined(INGOT_AVX512)
    __asm__(INGOT_X86_3("vpdpbusd", "%0", "%1", "%2") : "+v"(sums) : "v"(left), "v"(right));
#elif defined(INGOT_AVX2)
    __asm__(INGOT_X86_3("%{vex%} vpdpbusd", "%0", "%1", "%2") : "+x"(sums) : "x"(left), "x"(right));
#elif defined(__ARM_FEATURE_MATMUL_INT8)
    __asm__("usdot %0.4s, %1.16b, %2.16b" : "+w"(sums) : "w"(left), "w"(right));
#elif defined(__ARM_FEATURE_DOTPROD)
    __asm__("udot %0.4s, %1.16b, %2.16b" : "+w"(sums) : "w"(left), "w"(right));
#elif defined(__aarch64__)
    // The same instruction, encoded here since the assembler takes only those of the architecture that it was given.
    __asm__(
        ".irp n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31\n"
        ".set .Lingot_v\\n, \\n\n.endr\n"
        ".inst 0x6e809400 | .Lingot_%0 | (.Lingot_%1 << 5) | (.Lingot_%2 << 16)"
        : "+w"(sums)
        : "w"(left), "w"(right));
#else
    static_assert(sizeof left + sizeof right == 0, "no row of the table picks this tile here");
#endif
    return sums;
  }
};

}  // namespace
}  // namespace ingot_runtime
