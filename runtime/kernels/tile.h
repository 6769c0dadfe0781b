// The register tile at the heart of every matrix product and convolution.
//
// The right operand is packed in panels: [columns / 16][depth][16], the same for every CPU. A row of the left operand
// is read in place, as one or more segments of equal length. Each sum is one chain of multiply-adds in order of depth,
// so its bits do not depend on the tile that it falls in.
#pragma once

#include "../simd/lanes.h"

namespace ingot_runtime {
namespace {

constexpr int kPanel = 16;
constexpr int kPanelVectors = kPanel / kLanes;

// The accumulators, a row of weights and a broadcast must fit in the registers: 32 with AVX-512 and NEON, else 16.
constexpr int kTilePanels = kLanes == 16 ? 4 : 1;
#if defined(__aarch64__)
// The compiler keeps each row's element in a register of its own, so five rows of four vectors is all that fits.
constexpr int kTileRows = 5;
#else
constexpr int kTileRows = kLanes >= 8 ? 6 : 2;
#endif

// The most columns whose sums are held at once. Six rows of them take a fifth of a small L1 cache.
constexpr int kBlockColumns = 256;

// Some rows, against a block of panels.
struct Strip {
  const float* const* segments;  // [segment][kTileRows]. The first is null where all the rows are padding.
  int segment_count;
  Index length;  // Of a segment.
  float* sums;
  Index sums_stride;
  // Weights that are needed next, fetched a few bytes for each step in depth. An integer, as it may pass their end.
  uintptr_t prefetch;
  Index prefetch_step;
  // Only a General tile, which has one segment, heeds these: how far apart a row's elements are, and whether `sums` are
  // to be added to.
  Index left_step = 1;
  bool resumes = false;
};

template <int Rows, int Vectors, bool Prefetch, bool General = false>
INGOT_INLINE inline void sum_tile(Strip& strip, const float* weights, float* sums) {
  const int segment_count = General ? 1 : strip.segment_count;
  const Index length = strip.length, panel_size = segment_count * length * kPanel, step = strip.prefetch_step;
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

template <int Rows, int Vectors, bool General = false>
INGOT_NOINLINE void multiply_tile(Strip& strip, const float* weights, float* sums) {
  // With AVX2's short steps, prefetching the left operand costs more than it saves.
  sum_tile<Rows, Vectors, !General || kLanes != 8, General>(strip, weights, sums);
}

// With few rows, a tile takes more panels, to keep eight multiply-adds in flight.
constexpr int panels_for(int rows) {
  const int wanted = rows <= 2 ? 8 / (rows * kPanelVectors) : 1;
  return wanted > kTilePanels ? wanted : kTilePanels;
}

// A set of tile widths, in panels, as their sum. Widths that a product cannot use are not compiled for it.
constexpr int kEveryWidth = 15;

// The widths that cover `columns`, or any number of them if that is 0. Blocks are multiples of kTilePanels.
constexpr int widths_for(Index columns) {
  const Index panels = (columns + kPanel - 1) / kPanel;
  int widths = 0;
  for (int width = 1; width <= kEveryWidth; width *= 2) {
    if (columns == 0 || (width < kTilePanels ? (panels & width) != 0 : panels >= width)) widths += width;
  }
  return widths;
}

template <int Rows, int Widths, bool General, int Panels = panels_for(Rows)>
inline void multiply_panels(Strip& strip, const float* weights, Index panels, float* sums) {
  if constexpr ((Widths & Panels) != 0) {
    for (; panels >= Panels; panels -= Panels) {
      multiply_tile<Rows, Panels * kPanelVectors, General>(strip, weights, sums);
      weights += Panels * kPanel * strip.segment_count * strip.length;
      sums += Panels * kPanel;
    }
  }
  if constexpr (Panels > 1) multiply_panels<Rows, Widths, General, Panels / 2>(strip, weights, panels, sums);
}

// Fills strip.sums, for Fewest to Rows rows.
template <int Fewest, int Rows, int Widths = kEveryWidth, bool General = false>
inline void multiply_strip(Strip& strip, int rows, const float* weights, Index columns) {
  if constexpr (Rows > Fewest) {
    if (rows < Rows) return multiply_strip<Fewest, Rows - 1, Widths, General>(strip, rows, weights, columns);
  }
  Index panels = (columns + kPanel - 1) / kPanel;
  if constexpr (Rows == kTileRows && kPanelVectors > 1) {
    // Layers of 8, 24 or 40 channels are common.
    if (panels * kPanel - columns >= kPanel / 2) {
      --panels;
      multiply_tile<Rows, kPanelVectors / 2, General>(
          strip, weights + panels * kPanel * strip.segment_count * strip.length, strip.sums + panels * kPanel);
    }
  }
  multiply_panels<Rows, Widths, General>(strip, weights, panels, strip.sums);
}

}  // namespace
}  // namespace ingot_runtime
