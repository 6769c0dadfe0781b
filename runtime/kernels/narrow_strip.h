// What the tiles for bytes and for 16-bit floats share. Sums of bytes are exact, so all tiles give the same bits.
//
// A line of a panel is 16 words of 32 bits. Each word holds four steps in depth of one column, or two if they are
// floats. A tile takes a stretch of the depth at a time, over which each row of the left operand lies together.
#pragma once

#include "../core/index.h"
#include "../simd/arithmetic.h"
#include "tile.h"

namespace ingot_runtime {
namespace {

// In bytes. The rows, and a tile's own form of them, then take a quarter of a small L1 cache.
constexpr int kLongestStretch = 512;
constexpr int kMostTakenQuads = 80;

template <typename Left>
struct SumType {
  using Type = float;
};
template <>
struct SumType<uint8_t> {
  using Type = int32_t;
};
template <typename Left>
using SumOf = typename SumType<Left>::Type;

struct NarrowStrip {
  alignas(64) int32_t sums[kMostStripRows * kBlockColumns];           // Or the bits of floats.
  alignas(64) int32_t prepared[kMostStripRows][kLongestStretch / 2];  // For the tile's own use.
  const uint8_t* rows[kMostStripRows];
  Index lines;        // Of a panel, in the stretch.
  Index panel_bytes;  // From one panel to the next.
  bool resumes;       // Whether `sums` are to be added to.
  uintptr_t prefetch;
  Index prefetch_step;
  // What a tile has left out of the rows, to add afterwards.
  struct {
    int32_t bytes;
    int16_t row, quad;
  } taken[kMostTakenQuads];
  Index taken_count;
};

// A tile's `prepare` may refuse a strip, which then goes to the tile `Otherwise`. One that never does derives from
// this.
struct WholeTile {
  using Otherwise = void;
  static void finish(NarrowStrip&, const int8_t*, int) {}
};

// The weights for one vector of columns, counted from a panel's start, in one line.
INGOT_INLINE inline const int32_t* words_of(const int8_t* line, Index panel_bytes, int vector) {
  return reinterpret_cast<const int32_t*>(line + vector / kPanelVectors * panel_bytes) +
         vector % kPanelVectors * kLanes;
}

INGOT_INLINE inline Vector<int32_t> load_words(const int8_t* line, Index panel_bytes, int vector) {
  return load(words_of(line, panel_bytes, vector), Whole{});
}

// Stores sums_of(row, vector) from that column on, or adds it to what is there.
template <int Rows, int Vectors, typename Given>
INGOT_INLINE inline void put_sums(NarrowStrip& strip, Index column, Given sums_of) {
  auto* const first = reinterpret_cast<Element<decltype(sums_of(0, 0))>*>(strip.sums + column);
  const auto put = [&](bool adds) INGOT_INLINE {
#pragma GCC unroll 32
    for (int i = 0; i < Rows * Vectors; ++i) {
      auto* to = first + i / Vectors * kBlockColumns + i % Vectors * kLanes;
      const auto sums = sums_of(i / Vectors, i % Vectors);
      store(to, adds ? add(sums, load(to, Whole{})) : sums, Whole{});
    }
  };
  strip.resumes ? put(true) : put(false);
}

// Covers `vectors` vectors of columns with tiles of that many, then of half as many, and so on.
template <typename Tile, int Rows, int Vectors, Index Columns>
INGOT_INLINE inline void sum_vectors(NarrowStrip& strip, const int8_t* weights, int done, int vectors) {
  constexpr Index kAll = ceil_quotient(Columns, kLanes);
  if constexpr (Columns == 0 || kAll >= Vectors) {
    for (; done + Vectors <= vectors; done += Vectors) {
      const int8_t* first = weights + done / kPanelVectors * strip.panel_bytes + done % kPanelVectors * kLanes * 4;
      Tile::template sum<Rows, Vectors>(strip, first, done * kLanes);
    }
  }
  if constexpr (Vectors > 1 && (Columns == 0 || kAll % Vectors != 0 || Vectors > kPanelVectors))
    sum_vectors<Tile, Rows, Vectors / 2, Columns>(strip, weights, done, vectors);
}

// Fills strip.sums, for Fewest to Rows rows. Columns is the product's number of them, or 0 if that is open.
template <typename Tile, int Fewest, int Rows, int Panels, Index Columns>
inline void multiply_narrow_strip(NarrowStrip& strip, int rows, const int8_t* weights, Index columns) {
  if constexpr (Rows > Fewest) {
    if (rows < Rows)
      return multiply_narrow_strip<Tile, Fewest, Rows - 1, Panels, Columns>(strip, rows, weights, columns);
  }
  for (int row = 0; row < Rows; ++row) {
    [[maybe_unused]] const bool suits = Tile::prepare(strip, row);
    if constexpr (!kSame<typename Tile::Otherwise, void>) {
      if (!suits)
        return multiply_narrow_strip<typename Tile::Otherwise, Rows, Rows, Panels, Columns>(strip, rows, weights,
                                                                                            columns);
    }
  }
  const auto vectors = static_cast<int>(ceil_quotient(columns, kLanes));
  sum_vectors<Tile, Rows, Tile::vectors_for(Rows, Panels * kPanelVectors), Columns>(strip, weights, 0, vectors);
  Tile::finish(strip, weights, vectors);
}

}  // namespace
}  // namespace ingot_runtime
