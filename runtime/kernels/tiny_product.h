// Products of small matrices of fixed sizes, read where they lie. Packing them would take longer than multiplying them.
#pragma once

#include "../os/threads.h"
#include "../simd/lanes.h"

namespace ingot_runtime {
namespace {

// The widest register, in bytes, that a row fills.
constexpr int widest_piece(Index row_bytes, int bytes = kLanes * 4) {
  return bytes <= row_bytes ? bytes : widest_piece(row_bytes, bytes / 2);
}

// The left operand's rows are RowStep apart, and the elements of one are DepthStep apart.
template <Index Depth, Index Columns, Index RowStep, Index DepthStep, typename T>
struct TinyTile {
  static constexpr int kBytes = widest_piece(Columns * sizeof(T));
  static constexpr Index kWidth = kBytes / sizeof(T);
  typedef T Piece __attribute__((vector_size(kBytes)));

  // `Count` rows against one register of columns, or against two that are `apart`.
  template <int Count, int Pieces>
  INGOT_INLINE static void sum(const T* left, const T* right, Index apart, T* sums) {
    Piece totals[Count * Pieces];
#pragma GCC unroll 12
    for (int i = 0; i < Count * Pieces; ++i) totals[i] = Piece{};
    for (Index k = 0; k < Depth; ++k) {
#pragma GCC unroll 12
      for (int i = 0; i < Count * Pieces; ++i) {
        Piece line;
        __builtin_memcpy(&line, right + k * Columns + i % Pieces * apart, kBytes);
        totals[i] += line * load(left + i / Pieces * RowStep + k * DepthStep);
      }
    }
#pragma GCC unroll 12
    for (int i = 0; i < Count * Pieces; ++i) {
      const Piece total = totals[i];
      __builtin_memcpy(sums + i / Pieces * Columns + i % Pieces * apart, &total, kBytes);
    }
  }

  // The last register ends where the row does, and may repeat some columns.
  template <int Count>
  INGOT_INLINE static void sum_rows(const T* left, const T* right, T* sums) {
    constexpr Index kLast = Columns - kWidth;
    for (Index first = 0; first < kLast; first += 2 * kWidth)
      sum<Count, 2>(left, right + first, smaller(kWidth, kLast - first), sums + first);
    if constexpr (ceil_quotient(Columns, kWidth) % 2 != 0) sum<Count, 1>(left, right + kLast, 0, sums + kLast);
  }
};

// The steps are how far apart the operands' matrices are, or 0 for one that all share.
template <Index Rows, Index Depth, Index Columns, Index RowStep, Index DepthStep, typename T>
inline void multiply_tiny(Threads& threads, Index count, Index left_step, Index right_step, const T* left,
                          const T* right, T* sums) {
  parallel_for<1>(threads, count, Rows * Depth * Columns / 2, [=](Index first, Index last) {
    using Tile = TinyTile<Depth, Columns, RowStep, DepthStep, T>;
    constexpr int kMost = 6, kRest = Rows % kMost;
    for (Index i = first; i < last; ++i) {
      const T *const a = left + i * left_step, *const b = right + i * right_step;
      T* const y = sums + i * Rows * Columns;
      Index row = 0;
      for (; row < Rows - kRest; row += kMost) Tile::template sum_rows<kMost>(a + row * RowStep, b, y + row * Columns);
      if constexpr (kRest > 0) Tile::template sum_rows<kRest>(a + row * RowStep, b, y + row * Columns);
    }
  });
}

}  // namespace
}  // namespace ingot_runtime
