// One block's tile of a matrix product. Slices of both operands pass through shared memory, the next being fetched
// while this one is multiplied, and each thread keeps a few rows by a few columns of sums in registers.
#pragma once

#include "teams.h"

namespace ingot_runtime {
namespace {

// How much of an operand is sure to lie together along an axis. In quads and in chunks, each aligned four elements or
// 16 bytes do, and exist or not together. A chunk is also aligned in memory. In slices, the chunks have no padding, and
// each is a fixed distance from the one that is 64 bytes deeper.
enum class Span : uint8_t { element, quads, line, chunks, slices };

// That axis, and its span.
// clang-format off
enum class Grain : uint8_t {
  depth,  depth_in_quads,  depth_in_line,  depth_in_chunks,  depth_in_slices,
  across, across_in_quads, across_in_line, across_in_chunks, across_in_slices
};
// clang-format on

// A matrix whose lines are the left operand's rows, or the right's columns. `offset(line, k)` is negative in padding.
template <Grain Way, typename T, typename Offset>
struct Operand {
  static constexpr bool kAlongDepth = Way < Grain::across;
  static constexpr auto kSpan = static_cast<Span>(static_cast<int>(Way) % static_cast<int>(Grain::across));
  static constexpr int kRun = kSpan == Span::quads || kSpan >= Span::chunks ? 4 : 1;
  using Stored = T;

  const T* elements;
  Offset offset;
  Index first;  // The tile's first line.
  Index lines;  // In the whole matrix.
  T fill;       // What padding holds.

  INGOT_DEVICE Index find(Index line, Index k, Index end) const {
    return line < lines && k < end ? offset(line, k) : -1;
  }

  INGOT_DEVICE T element(Index line, Index k, Index end) const {
    const Index at = find(line, k, end);
    return at >= 0 ? load(elements + at) : fill;
  }

  INGOT_DEVICE void fetch(int line, Index k, Index end, T (&run)[kRun]) const {
    if constexpr (kRun == 4) {
      const Index at = find(first + line, k, end);
      const Quad<T> quad = at >= 0 ? load_quad(elements + at) : Quad<T>{{fill, fill, fill, fill}};
      INGOT_UNROLL
      for (int lane = 0; lane < 4; ++lane) run[lane] = quad.lanes[lane];
    } else {
      run[0] = element(first + line, k, end);
    }
  }
};

template <Grain Way, typename T, typename Offset>
INGOT_FUNCTION Operand<Way, T, Offset> operand(const T* elements, Offset offset, Index first, Index lines,
                                               int fill = 0) {
  return {elements, offset, first, lines, static_cast<T>(fill)};
}

// A thread's part of `Lines` by `Depth` elements of an operand. Neighbouring threads take neighbouring addresses.
template <int Lines, int Depth, typename Source>
class Slice {
 public:
  INGOT_DEVICE void fetch(const Source& source, Index k, Index end) {
    each([&](int turn, int line, int step) { source.fetch(line, k + step, end, held_[turn]); });
  }

  // Calls put(line, k, element).
  template <typename Put>
  INGOT_DEVICE void hand_to(Put put) const {
    each([&](int turn, int line, int step) {
      INGOT_UNROLL
      for (int lane = 0; lane < kRun; ++lane)
        put(line + (Source::kAlongDepth ? 0 : lane), step + (Source::kAlongDepth ? lane : 0), held_[turn][lane]);
    });
  }

 private:
  static constexpr int kRun = Source::kRun, kRuns = Lines * Depth / kRun;
  static constexpr int kTurns = (kRuns + kBlockThreads - 1) / kBlockThreads;

  template <typename Visit>
  INGOT_DEVICE static void each(Visit visit) {
    constexpr int kAlong = (Source::kAlongDepth ? Depth : Lines) / kRun;
    if (kRuns < kBlockThreads && thread_number() >= kRuns) return;
    const int along = thread_number() % kAlong * kRun;
    INGOT_UNROLL
    for (int turn = 0; turn < kTurns; ++turn) {
      const int other = thread_number() / kAlong + turn * (kBlockThreads / kAlong);
      visit(turn, Source::kAlongDepth ? other : along, Source::kAlongDepth ? along : other);
    }
  }

  typename Source::Stored held_[kTurns][kRun];
};

// Adds the products for k in [begin, end) to a tile's sums. `begin` is a multiple of 4.
template <typename Tile, typename Left, typename Right>
INGOT_FUNCTION void multiply_into(Tile& tile, const Left& left, const Right& right, Index begin, Index end) {
  Slice<Tile::kRows, Tile::kDepth, Left> a;
  Slice<Tile::kColumns, Tile::kDepth, Right> b;
  a.fetch(left, begin, end);
  b.fetch(right, begin, end);
  // With two stages, one barrier a step is enough: nobody writes to a stage until all have left the step before.
  for (int stage = 0; begin < end; stage ^= 1) {
    typename Tile::Stage& slices = shared<typename Tile::Memory>().stages[stage];
    a.hand_to([&](int row, int k, typename Left::Stored element) { slices.put_left(row, k, element); });
    b.hand_to([&](int column, int k, typename Right::Stored element) { slices.put_right(column, k, element); });
    __syncthreads();  // The slices are whole.
    begin += Tile::kDepth;
    a.fetch(left, begin, end);
    b.fetch(right, begin, end);
    tile.add(slices);
  }
  __syncthreads();
}

// The element types of operands.
struct Singles {
  using Sum = float;
  static constexpr int kFill = 0;
  INGOT_DEVICE static float multiply_add(float a, float b, float sum) { return fma(a, b, sum); }
  INGOT_DEVICE static float widen(float element) { return element; }
};
template <bool Brain>
struct HalfFormat : Singles {
  using Singles::widen;
  INGOT_DEVICE static float widen(uint16_t element) { return Brain ? from_bf16(element) : from_f16(element); }
};
using Halves = HalfFormat<false>;
using BrainHalves = HalfFormat<true>;

template <int Fill>
struct Bytes {
  using Sum = int32_t;
  static constexpr int kFill = Fill;
  INGOT_DEVICE static int32_t multiply_add(int32_t a, int32_t b, int32_t sum) { return add(a * b, sum); }
  INGOT_DEVICE static int32_t widen(int32_t element) { return element; }
};

// The block's threads as a square of 16 by 16. Rows is 16, 32, 64 or 128, and Columns 64 or 128.
template <typename Format, int Rows, int Columns>
struct RegisterTile {
  using Sum = typename Format::Sum;
  static constexpr int kFill = Format::kFill;
  static constexpr int kRows = Rows, kColumns = Columns, kDepth = 16, kSide = 16;
  static constexpr int kOwnRows = Rows / kSide, kOwnColumns = Columns / kSide;
  static constexpr int kBandRows = Rows < 64 ? Rows : 64;  // How many rows of sums leave through shared memory at once.

  // The spare quad spreads a transposing store over the banks.
  struct Stage {
    Quad<Sum> left[kDepth][Rows / 4 + 1], right[kDepth][Columns / 4 + 1];

    template <typename T>
    INGOT_DEVICE void put_left(int row, int k, T element) {
      left[k][row / 4].lanes[row % 4] = Format::widen(element);
    }
    template <typename T>
    INGOT_DEVICE void put_right(int column, int k, T element) {
      right[k][column / 4].lanes[column % 4] = Format::widen(element);
    }
  };
  union Memory {
    Stage stages[2];
    Quad<Sum> band[kBandRows][Columns / 4 + 1];
  };

  // Where a thread's sums lie in the tile: in quads 64 apart, so that a warp reads shared memory without conflicts.
  INGOT_DEVICE static int row_of(int i) { return i / 4 * 64 + thread_number() / kSide * (kBandRows / kSide) + i % 4; }
  INGOT_DEVICE static int column_of(int j) { return j / 4 * 64 + thread_number() % kSide * 4 + j % 4; }

  template <typename Visit>
  INGOT_DEVICE void each_sum(Visit visit) {
    INGOT_UNROLL
    for (int i = 0; i < kOwnRows; ++i) {
      INGOT_UNROLL
      for (int j = 0; j < kOwnColumns; ++j) visit(i, j, sums[i][j]);
    }
  }

  INGOT_DEVICE void add(const Stage& slices) {
    INGOT_UNROLL
    for (int k = 0; k < kDepth; ++k) {
      Sum a[kOwnRows], b[kOwnColumns];
      read(slices.left[k], row_of(0), a);
      read(slices.right[k], column_of(0), b);
      each_sum([&](int i, int j, Sum& sum) { sum = Format::multiply_add(a[i], b[j], sum); });
    }
  }

  INGOT_DEVICE void put_band(int band, Memory& memory) {
    each_sum([&](int i, int j, const Sum& sum) {
      if (i / 4 == band) memory.band[row_of(i % 4)][column_of(j) / 4].lanes[j % 4] = sum;
    });
  }

  Sum sums[kOwnRows][kOwnColumns] = {};

 private:
  template <int Count>
  INGOT_DEVICE static void read(const Quad<Sum>* line, int first, Sum (&values)[Count]) {
    INGOT_UNROLL
    for (int i = 0; i < Count; i += 4) {
      if constexpr (Count >= 4) {
        const Quad<Sum> quad = line[first / 4 + i * 4];
        INGOT_UNROLL
        for (int lane = 0; lane < 4; ++lane) values[i + lane] = quad.lanes[lane];
      } else {
        INGOT_UNROLL
        for (int lane = 0; lane < Count; ++lane) values[lane] = line[first / 4].lanes[first % 4 + lane];
      }
    }
  }
};

template <int Rows, int Columns>
using SingleTile = RegisterTile<Singles, Rows, Columns>;
template <int Rows, int Columns>
using HalfWeightsTile = RegisterTile<Halves, Rows, Columns>;
template <int Rows, int Columns>
using BrainHalfWeightsTile = RegisterTile<BrainHalves, Rows, Columns>;

}  // namespace
}  // namespace ingot_runtime
