// Picks the register tile for products and convolutions, and covers a strip of rows with it.
//
// The right operand is packed in panels: [columns / 16][depth][16], the same for every CPU. A row of the left operand
// is read in place, as one or more segments of equal length. Each sum is one chain of multiply-adds in order of depth,
// so its bits do not depend on the tile that it falls in.
#pragma once

#include "instruction_sets.h"

namespace ingot_runtime {
namespace {

template <typename Type, int Width, int Rows, int Panels>
struct TileRow {
  using Code = Type;
  static constexpr int kWidth = Width, kRows = Rows, kPanels = Panels;
};

// A tile is a template, so its header can come after the code that picks it.
#define INGOT_DECLARE_TILE(type, ...)      \
  template <typename Left, typename Right> \
  struct type;
INGOT_CPU_TILES(INGOT_DECLARE_TILE)

// NOLINTBEGIN(bugprone-macro-parentheses): the name of a template takes none.
#define INGOT_TRY_TILE(type, header, needs, left, right, sums, width, step, rows, panels)        \
  if constexpr (Has::needs.is_built && kSame<Left, Types::left> && kSame<Right, Types::right>) { \
    return TileRow<type<Left, Right>, width, rows, panels>{};                                    \
  } else
// NOLINTEND(bugprone-macro-parentheses)

template <typename Left, typename Right>
constexpr auto best_tile() {
  INGOT_CPU_TILES(INGOT_TRY_TILE) { return nullptr; }
}

using SingleTile = decltype(best_tile<float, float>());
constexpr int kPanel = SingleTile::kWidth, kPanelVectors = kPanel / kLanes;
constexpr int kTileRows = SingleTile::kRows, kTilePanels = SingleTile::kPanels;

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
  // Only a General tile, which has one segment, heeds these: how far apart a row's elements are, whether `sums` are
  // to be added to, and how many more lines than `length` a panel has.
  Index left_step = 1;
  bool resumes = false;
  Index slack = 0;

  template <bool General>
  INGOT_INLINE Index panel_size() const {
    return (General ? length + slack : segment_count * length) * kPanel;
  }
};

// Sums Rows rows against Vectors vectors of columns. Naming the tile as a parameter lets its header come later.
template <int Rows, int Vectors, bool Prefetch, bool General = false, typename Code = SingleTile::Code>
INGOT_INLINE inline void sum_tile(Strip& strip, const float* weights, float* sums) {
  Code::template sum<Rows, Vectors, Prefetch, General>(strip, weights, sums);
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
      weights += Panels * strip.panel_size<General>();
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
      multiply_tile<Rows, kPanelVectors / 2, General>(strip, weights + panels * strip.panel_size<General>(),
                                                      strip.sums + panels * kPanel);
    }
  }
  multiply_panels<Rows, Widths, General>(strip, weights, panels, strip.sums);
}

}  // namespace
}  // namespace ingot_runtime
