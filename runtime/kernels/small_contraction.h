// Products and convolutions on a microcontroller, where flash and RAM count as much as time. Weights are not padded:
// bytes lie a column after another, and floats as the graph has them. A few rows at a time are gathered into a strip,
// in the form that the tile multiplies. Layers of one depth share their tile's code.
#pragma once

#include "../os/threads.h"
#include "../simd/arithmetic.h"
#include "../simd/lanes.h"
#include "small_sizes.h"
#include "tile_table.h"

namespace ingot_runtime {
namespace {

// A tile of Rows by Columns has these, where Depth is the terms of a sum, and Pitch the columns of all the weights:
//   put<Depth, Length>(strip, row, position, from), for a Length that is a multiple of kStep;
//   multiply<Depth, Pitch, Width>(strip, right, sums), for Width columns, whose rows of sums are kSumColumns apart;
//   multiply_row<Depth, Pitch, Width>(left, right, sums), for one row that is read where it is;
//   multiply_channels<Taps, Width>(taps, first, filter, pitch, sums), for kChannels of a depthwise filter, or one.
#define INGOT_DECLARE_TILE(type, ...)             \
  template <typename Left, int Rows, int Columns> \
  struct type;
INGOT_MICRO_TILES(INGOT_DECLARE_TILE)

namespace micro {
constexpr bool any = true;
#ifdef __ARM_FEATURE_MVE
constexpr bool helium = true;
#else
constexpr bool helium = false;
#endif
#ifdef INGOT_DSP
constexpr bool dsp = true;
#else
constexpr bool dsp = false;
#endif
using u8 = uint8_t;
using f32 = float;
}  // namespace micro

// NOLINTBEGIN(bugprone-macro-parentheses): `type` is a template.
#define INGOT_OPEN_CHOICE(type, header, needs, left, right, sums, width, step, rows, columns) \
  Either < micro::needs &&kSame<Left, micro::left>, type<Left, rows, columns>,
// NOLINTEND(bugprone-macro-parentheses)
#define INGOT_CLOSE_CHOICE(...) >
template <typename Left>
using SmallTile = INGOT_MICRO_TILES(INGOT_OPEN_CHOICE) void INGOT_MICRO_TILES(INGOT_CLOSE_CHOICE);

template <typename Left>
using SumOf = Either<kIsFloat<Left>, float, int32_t>;

constexpr int kSumColumns = 32;

constexpr int rounded_to(int count, int step) { return (count + step - 1) / step * step; }

// The distance between the first weights of two columns.
template <typename Right>
constexpr int column_step(int depth) {
  return kIsFloat<Right> ? 1 : depth;
}

template <int Taps, typename Body>
INGOT_INLINE inline void each_tap(Body body) {
  constexpr int kMostUnrolled = 9;
  if constexpr (Taps <= kMostUnrolled) return unroll<Taps>(body);
  for (int tap = 0; tap < Taps; ++tap) body(tap);
}

// A counter that the compiler cannot follow. It would copy an epilogue for each trip of a short loop.
INGOT_INLINE inline int unseen(int number) {
  __asm__("" : "+r"(number));
  return number;
}

template <int Columns>
INGOT_INLINE inline int next_block(int first) {
  return Columns <= kSumColumns ? Columns : unseen(first + kSumColumns);
}

template <int Columns>
INGOT_INLINE inline int block_columns(int first) {
  return Columns % kSumColumns == 0 ? kSumColumns : static_cast<int>(smaller(Columns - first, kSumColumns));
}

struct SmallPart {
  Index first_batch, last_batch, first_row, last_row;
};

// It is Ragged unless `count` is always a multiple of the tile's columns.
template <typename Tile, int Depth, int Pitch, bool Ragged, typename Right, typename Sum>
INGOT_NOINLINE void multiply_strip(const uint8_t* strip, const Right* right, int count, Sum* sums) {
  const Sum* const end = sums + count;
  for (; Ragged ? end - sums >= Tile::kColumns : sums != end; sums += Tile::kColumns) {
    Tile::template multiply<Depth, Pitch, Tile::kColumns>(strip, right, sums);
    right += Tile::kColumns * column_step<Right>(Depth);
  }
  for (; Ragged && sums != end; right += column_step<Right>(Depth))
    Tile::template multiply<Depth, Pitch, 1>(strip, right, sums++);
}

template <typename Tile, int Depth, int Pitch, bool Ragged, typename Left, typename Right, typename Sum>
INGOT_NOINLINE void multiply_one_row(const Left* left, const Right* right, int count, Sum* sums) {
  const Sum* const end = sums + count;
  for (; Ragged ? end - sums >= Tile::kRowColumns : sums != end; sums += Tile::kRowColumns) {
    Tile::template multiply_row<Depth, Pitch, Tile::kRowColumns>(left, right, sums);
    right += Tile::kRowColumns * column_step<Right>(Depth);
  }
  for (; Ragged && sums != end; right += column_step<Right>(Depth))
    Tile::template multiply_row<Depth, Pitch, 1>(left, right, sums++);
}

// Segments that are not whole steps of the tile are first joined, behind the strip.
template <typename Tile, int Segments, int Length, typename Left, typename Offset>
INGOT_NOINLINE void gather_row(uint8_t* strip, int row, const Left* left, const Left* fill, const Offset* offsets) {
  constexpr int kDepth = Segments * Length, kWhole = rounded_to(kDepth, Tile::kStep);
  uint8_t* const joined = strip + strip_bytes(kDepth, sizeof(Left));
  for (int segment = 0; segment < Segments; ++segment) {
    const Left* const from = offsets[segment] < 0 ? fill : left + offsets[segment];
    if constexpr (Length % Tile::kStep == 0) {
      Tile::template put<kDepth, Length>(strip, row, segment * Length, from);
    } else {
      __builtin_memcpy(joined + segment * Length, from, Length);
    }
  }
  if constexpr (Length % Tile::kStep != 0) {
    __builtin_memset(joined + kDepth, 0, kWhole - kDepth);
    Tile::template put<kDepth, kWhole>(strip, row, 0, joined);
  }
}

// locate(batch, row, offsets) says where each segment of a row is in `left`, or -1 for `fill`. Then finish(batch, row,
// first, last, sums) takes those columns.
template <int Segments, int Length, int Columns, int Pitch, typename Offset, typename Left, typename Right,
          typename Locate, typename Finish>
INGOT_INLINE inline void contract_small(Threads&, SmallPart part, Index batch_step, const Left* left,
                                        const Right* right, const void* fill, uint8_t* scratch, Locate locate,
                                        Finish finish) {
  using Tile = SmallTile<Left>;
  constexpr int kDepth = Segments * Length;
  constexpr bool kIsOnStack = Segments <= kMostStackSegments;
  uint8_t* const strip = scratch + (kIsOnStack ? 0 : rounded_to(Segments * sizeof(Offset), kMicroAlignment));
  for (Index batch = part.first_batch; batch < part.last_batch; ++batch) {
    for (Index top = part.first_row; top < part.last_row; top += Tile::kRows) {
      const int rows = static_cast<int>(smaller(part.last_row - top, Tile::kRows));
      for (int row = unseen(0); row < rows; ++row) {
        Offset on_stack[kIsOnStack ? Segments : 1];
        Offset* const offsets = kIsOnStack ? on_stack : reinterpret_cast<Offset*>(scratch);
        locate(batch, top + row, offsets);
        gather_row<Tile, Segments, Length>(strip, row, left, static_cast<const Left*>(fill), offsets);
      }
      for (int first = 0; first < Columns; first = next_block<Columns>(first)) {
        const int count = block_columns<Columns>(first);
        alignas(8) SumOf<Left> sums[Tile::kRows * kSumColumns];
        multiply_strip<Tile, kDepth, Pitch, Columns % Tile::kColumns != 0>(
            strip, right + batch * batch_step + first * column_step<Right>(kDepth), count, sums);
        for (int row = unseen(0); row < rows; ++row)
          finish(batch, top + row, first, first + count, sums + row * kSumColumns);
      }
    }
  }
}

// One row, which starts at `left`.
template <int Length, int Columns, int Pitch, typename Left, typename Right, typename Finish>
INGOT_INLINE inline void contract_small_row(Threads&, const Left* left, const Right* right, Finish finish) {
  using Tile = SmallTile<Left>;
  for (int first = 0; first < Columns; first = next_block<Columns>(first)) {
    const int count = block_columns<Columns>(first);
    alignas(8) SumOf<Left> sums[kSumColumns];
    multiply_one_row<Tile, Length, Pitch, Columns % Tile::kRowColumns != 0>(
        left, right + first * column_step<Right>(Length), count, sums);
    finish(0, 0, first, first + count, sums);
  }
}

template <typename Tile, int Taps, bool Ragged, typename Left, typename Right, typename Sum>
INGOT_NOINLINE void multiply_pixel(const Left* const* taps, int first, int last, const Right* filter, int pitch,
                                   Sum* sums) {
  for (; last - first >= Tile::kChannels; first += Tile::kChannels, sums += Tile::kChannels)
    Tile::template multiply_channels<Taps, Tile::kChannels>(taps, first, filter, pitch, sums);
  for (; Ragged && first < last; ++first) Tile::template multiply_channels<Taps, 1>(taps, first, filter, pitch, sums++);
}

template <int Taps, typename Left, typename Offset>
INGOT_NOINLINE void find_taps(const Left** taps, const Left* left, const Left* fill, const Offset* offsets) {
  each_tap<Taps>([&](int tap) INGOT_INLINE { taps[tap] = offsets[tap] < 0 ? fill : left + offsets[tap]; });
}

// A filter of [Taps][Channels], with the same callbacks. A segment is one pixel.
template <int Taps, int Channels, typename Offset, typename Left, typename Right, typename Locate, typename Finish>
INGOT_INLINE inline void depthwise_small(Threads&, SmallPart part, const Left* left, const Right* filter,
                                         const void* fill, Locate locate, Finish finish) {
  using Tile = SmallTile<Left>;
  for (Index row = part.first_row; row < part.last_row; ++row) {
    Offset offsets[Taps];
    locate(0, row, offsets);
    const Left* taps[Taps];
    find_taps<Taps>(taps, left, static_cast<const Left*>(fill), offsets);
    for (int first = 0; first < Channels; first = next_block<Channels>(first)) {
      const int count = block_columns<Channels>(first);
      alignas(8) SumOf<Left> sums[kSumColumns];
      multiply_pixel<Tile, Taps, Channels % Tile::kChannels != 0>(taps, first, first + count, filter, Channels, sums);
      finish(0, row, first, first + count, sums);
    }
  }
}

}  // namespace
}  // namespace ingot_runtime
