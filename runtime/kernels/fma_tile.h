// The f32 tile for every processor: each step in depth multiplies one element of each row by a line of weights.
#pragma once

#include "tile.h"

namespace ingot_runtime {
namespace {

template <typename Left, typename Right>
struct FmaTile {
  template <int Rows, int Vectors, bool Prefetch, bool General>
  INGOT_INLINE static void sum(Strip& strip, const float* weights, float* sums) {
    const int segment_count = General ? 1 : strip.segment_count;
    const Index length = strip.length, panel_size = strip.panel_size<General>(), step = strip.prefetch_step;
    uintptr_t prefetch = strip.prefetch;
    Vector<float> totals[Rows][Vectors];
#pragma GCC unroll 32
    for (int i = 0; i < Rows * Vectors; ++i) totals[i / Vectors][i % Vectors] = Vector<float>{};
    const Index stride = strip.sums_stride, left_step = General ? strip.left_step : 1;
    if (General && strip.resumes) {
#pragma GCC unroll 32
      for (int i = 0; i < Rows * Vectors; ++i)
        totals[i / Vectors][i % Vectors] = load(sums + i / Vectors * stride + i % Vectors * kLanes, Whole{});
    }
    for (int segment = 0; segment < segment_count; ++segment) {
      if (!General && strip.segments[segment * kTileRows] == nullptr) {
        weights += length * kPanel;
        continue;
      }
      const float* rows[Rows];
#pragma GCC unroll 8
      for (int row = 0; row < Rows; ++row) rows[row] = strip.segments[segment * kTileRows + row];
#pragma GCC unroll 2
      for (Index k = 0; k < length; ++k, weights += kPanel, prefetch += step) {
        if constexpr (Prefetch) __builtin_prefetch(reinterpret_cast<const void*>(prefetch), 0, 2);
        Vector<float> right[Vectors];
#pragma GCC unroll 16
        for (int i = 0; i < Vectors; ++i)
          right[i] = load(weights + i / kPanelVectors * panel_size + i % kPanelVectors * kLanes, Whole{});
#pragma GCC unroll 8
        for (int row = 0; row < Rows; ++row) {
          const Vector<float> left = splat(load(rows[row] + k * left_step));
#pragma GCC unroll 16
          for (int i = 0; i < Vectors; ++i) totals[row][i] = fma(left, right[i], totals[row][i]);
        }
      }
    }
    strip.prefetch = prefetch;
#pragma GCC unroll 32
    for (int i = 0; i < Rows * Vectors; ++i) {
      store(sums + i / Vectors * stride + i % Vectors * kLanes, totals[i / Vectors][i % Vectors], Whole{});
    }
  }
};

}  // namespace
}  // namespace ingot_runtime
