// The tile for f16 or bf16 weights on processors that cannot multiply them. It widens them to f32 as it loads them.
// The left operand is f32, or is widened once for a whole block of columns.
#pragma once

#include "narrow_strip.h"

namespace ingot_runtime {
namespace {

template <typename Left, typename Right>
struct WideningTile : WholeTile {
  // A shift or a mask widens one step of a vector of columns from bf16. An instruction for f16 widens neighbouring
  // elements, which are both steps of half as many columns, so the two steps have sums of their own until the end.
  static constexpr bool kKeepsPairs = kSame<Right, Types::f16>;
  static constexpr int kParts = kKeepsPairs ? 2 : 1;

  static constexpr int vectors_for(int rows, int vectors) {
    return static_cast<int>(larger((rows <= 2 ? larger(vectors, 4) : vectors) / kParts, 1));
  }

  INGOT_INLINE static bool prepare(NarrowStrip& strip, int row) {
    if constexpr (!kSame<Left, float>) {
      const auto* from = reinterpret_cast<const uint32_t*>(strip.rows[row]);
      auto* to = reinterpret_cast<float*>(strip.prepared[row]);
      for_lanes<1>(0, strip.lines, [&](Index at, auto lanes) INGOT_INLINE {
        const Vector<uint32_t> pairs = load(from + at, lanes);
        const auto* halves = reinterpret_cast<const uint16_t*>(&pairs);
        store(to + 2 * at, widen(load(halves, Whole{})), Whole{});
        store(to + 2 * at + kLanes, widen(load(halves + kLanes, Whole{})), Whole{});
      });
      strip.rows[row] = reinterpret_cast<const uint8_t*>(to);
    }
    return true;
  }

  template <int Rows, int Vectors>
  INGOT_NOINLINE static void sum(NarrowStrip& strip, const int8_t* weights, Index column) {
    const Index lines = strip.lines, panel_bytes = strip.panel_bytes, step = strip.prefetch_step;
    uintptr_t prefetch = strip.prefetch;
    Vector<float> totals[Rows][Vectors * kParts];
    const float* rows[Rows];
#pragma GCC unroll 16
    for (int row = 0; row < Rows; ++row) {
      rows[row] = reinterpret_cast<const float*>(strip.rows[row]);
#pragma GCC unroll 16
      for (int i = 0; i < Vectors * kParts; ++i) totals[row][i] = Vector<float>{};
    }
    if (lines <= 0) __builtin_unreachable();
    for (Index k = 0; k < 2 * lines; k += 2, weights += kAlignment, prefetch += step) {
      __builtin_prefetch(reinterpret_cast<const void*>(prefetch), 0, 2);
#pragma GCC unroll 2
      for (int odd = 0; odd < 2 / kParts; ++odd) {
        // The weights are loaded again for the second step, since there is no register to keep them in.
        __asm__("" : "+r"(weights));
        Vector<float> right[Vectors * kParts];
#pragma GCC unroll 16
        for (int i = 0; i < Vectors * kParts; ++i)
          right[i] = load_right(words_of(weights, panel_bytes, i / kParts), kKeepsPairs ? i % 2 : odd);
#pragma GCC unroll 16
        for (int row = 0; row < Rows; ++row) {
          const Vector<float> left = load_left(rows[row] + k + odd);
#pragma GCC unroll 16
          for (int i = 0; i < Vectors * kParts; ++i) totals[row][i] = fma(left, right[i], totals[row][i]);
        }
      }
    }
    strip.prefetch = prefetch;
    put_sums<Rows, Vectors>(strip, column, [&](int row, int i) INGOT_INLINE {
      const Vector<float>*parts = totals[row] + i * kParts, &last = parts[kParts - 1];
      return kKeepsPairs ? alternate<0>(*parts, last) + alternate<1>(*parts, last) : *parts;
    });
  }

 private:
  INGOT_INLINE static Vector<float> widen(Vector<uint16_t> bits) {
    return kKeepsPairs ? from_f16(bits) : from_bf16(bits);
  }

  INGOT_INLINE static Vector<float> load_right(const int32_t* words, int part) {
    if constexpr (kKeepsPairs) return from_f16(load(reinterpret_cast<const uint16_t*>(words) + part * kLanes, Whole{}));
    const auto pairs = reinterpret<Vector<uint32_t>>(load(words, Whole{}));
    return reinterpret<Vector<float>>(part != 0 ? pairs & 0xffff0000U : pairs << 16);
  }

  INGOT_INLINE static Vector<float> load_left(const float* from) {
    typedef uint64_t Pairs __attribute__((vector_size(4 * kLanes)));
    if constexpr (!kKeepsPairs) return splat(load(from));
    return reinterpret<Vector<float>>(Pairs{} + load(reinterpret_cast<const uint64_t*>(from)));
  }

  // Every second element of two vectors.
  template <int First>
  INGOT_INLINE static Vector<float> alternate(Vector<float> low, Vector<float> high) {
    return shuffle(low, high, [](int lane) { return 2 * lane + First; });
  }
};

}  // namespace
}  // namespace ingot_runtime
