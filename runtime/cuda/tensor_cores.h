// A tile of a product on the tensor cores, which takes the place of tile.h's RegisterTile. Slices of the operands are
// copied to shared memory two steps before they are multiplied.
#pragma once

#include "slices.h"

namespace ingot_runtime {
namespace {

using ingot_device::Factors;

// A tile's sums, dealt to the block's warps in `WarpsDown` rows. Each warp has some fragments of 16 by 8.
template <typename T, int Rows, int Columns, int WarpsDown>
struct Fragments {
  using Sum = T;
  static constexpr int kRows = Rows, kColumns = Columns, kBandRows = Rows < 64 ? Rows : 64;
  static constexpr int kWarpsAcross = kBlockThreads / kWarp / WarpsDown;
  static constexpr int kDown = Rows / WarpsDown / 16, kAcross = Columns / kWarpsAcross / 8;
  using Band = Quad<Sum>[kBandRows][Columns / 4 + 2];  // The spare quads shift each row by a fragment's width.

  // The warp's first, and then those of the thread's sums[i][j][at].
  INGOT_DEVICE static unsigned first_row() { return threadIdx.x / kWarp / kWarpsAcross * (kDown * 16); }
  INGOT_DEVICE static unsigned first_column() { return threadIdx.x / kWarp % kWarpsAcross * (kAcross * 8); }
  INGOT_DEVICE static int row_of(int i, int at) {
    return static_cast<int>(first_row() + threadIdx.x % kWarp / 4) + i * 16 + at / 2 * 8;
  }
  INGOT_DEVICE static int column_of(int j, int at) {
    return static_cast<int>(first_column() + threadIdx.x % 4 * 2) + j * 8 + at % 2;
  }

  template <typename Visit>
  INGOT_DEVICE void each_sum(Visit visit) {
    INGOT_UNROLL
    for (int i = 0; i < kDown; ++i) {
      INGOT_UNROLL
      for (int j = 0; j < kAcross; ++j) {
        INGOT_UNROLL
        for (int at = 0; at < 4; ++at) visit(i, j, at, sums[i][j][at]);
      }
    }
  }

  template <typename Memory>
  INGOT_DEVICE void put_band(int band, Memory& memory) {
    if (static_cast<int>(first_row()) / kBandRows != band) return;
    each_sum([&](int i, int j, int at, const Sum& sum) {
      const int column = column_of(j, at);
      memory.band[row_of(i, at) - band * kBandRows][column / 4].lanes[column % 4] = sum;
    });
  }

  Sum sums[kDown][kAcross][4] = {};
};

template <int Rows, int Columns>
constexpr int kWarpsDown = Rows == 16       ? 1
                           : Rows > Columns ? 4
                                            : 2;

// Rows is 16, 32, 64 or 128, and Columns 64 or 128. `Format` is what a RegisterTile would take.
template <Factors Kind, typename Format, int Rows, int Columns>
struct FragmentTile : Fragments<typename Format::Sum, Rows, Columns, kWarpsDown<Rows, Columns>> {
  using Sums = Fragments<typename Format::Sum, Rows, Columns, kWarpsDown<Rows, Columns>>;
  static constexpr int kFill = Format::kFill, kStages = 3;
  static constexpr int kDepth = Kind == Factors::bytes ? 64 : Kind == Factors::tf32 ? 16 : 32;

  struct Stage {
    SliceMemory<Rows> left;
    SliceMemory<Columns> right;
  };
  union Memory {
    Stage stages[kStages];
    typename Sums::Band band;
  };

  template <typename Left, typename Right>
  INGOT_DEVICE void add(const Stage& stage) {
    uint32_t b[Sums::kAcross][4];
    INGOT_UNROLL
    for (int j = 0; j < Sums::kAcross; ++j) {
      Right::read_right(b[j], stage.right, Sums::first_column(), 8 * j);
      round(b[j]);
    }
    INGOT_UNROLL
    for (int chunk = 0; chunk < kChunksDeep; chunk += 2) {
      INGOT_UNROLL
      for (int i = 0; i < Sums::kDown; ++i) {
        uint32_t a[4];
        Left::read_left(a, stage.left, Sums::first_row(), 16 * i, chunk);
        round(a);
        INGOT_UNROLL
        for (int j = 0; j < Sums::kAcross; ++j)
          ingot_device::multiply_matrices<Kind>(this->sums[i][j], a, b[j][chunk], b[j][chunk + 1]);
      }
    }
  }

 private:
  INGOT_DEVICE static void round(uint32_t (&words)[4]) {
    INGOT_UNROLL
    for (uint32_t& word : words) word = Kind == Factors::tf32 ? ingot_device::round_to_tf32(word) : word;
  }
};

template <Factors Kind, typename Format, int Rows, int Columns, typename Left, typename Right>
INGOT_FUNCTION void multiply_into(FragmentTile<Kind, Format, Rows, Columns>& tile, const Left& left, const Right& right,
                                  Index begin, Index end) {
  using Tile = FragmentTile<Kind, Format, Rows, Columns>;
  using LeftSlice = SharedSlice<Rows, Left>;
  using RightSlice = SharedSlice<Columns, Right>;
  constexpr int kAhead = (Tile::kStages - 1) * Tile::kDepth;
  typename Tile::Stage* const stages = shared<typename Tile::Memory>().stages;
  if (begin >= end) return;
  typename LeftSlice::Reader a(left, begin);
  typename RightSlice::Reader b(right, begin);
  int stage = 0;
  // Each step refills the stage that the step before has multiplied, and multiplies the one after it.
  INGOT_ROLLED
  for (Index k = begin; k < end + kAhead; k += Tile::kDepth) {
    ingot_device::wait_for_copies<Tile::kStages - 2>();
    __syncthreads();
    if (k < end) {
      a.fetch(stages[stage].left, k, end);
      b.fetch(stages[stage].right, k, end);
    }
    ingot_device::commit_copies();
    stage = stage == Tile::kStages - 1 ? 0 : stage + 1;
    if (k >= begin + kAhead) tile.template add<LeftSlice, RightSlice>(stages[stage]);
  }
  __syncthreads();
}

// An older GPU multiplies in registers.
template <bool HasCores, Factors Kind, typename Format, int Rows, int Columns>
struct BestTile {
  using Type = FragmentTile<Kind, Format, Rows, Columns>;
};
template <Factors Kind, typename Format, int Rows, int Columns>
struct BestTile<false, Kind, Format, Rows, Columns> {
  using Type = RegisterTile<Format, Rows, Columns>;
};
template <Factors Kind, typename Format, int Rows, int Columns>
using TensorTile = typename BestTile<ingot_device::kHasTensorCores<Kind>, Kind, Format, Rows, Columns>::Type;

template <int Rows, int Columns>
using HalfTile = TensorTile<Factors::f16, Halves, Rows, Columns>;
template <int Rows, int Columns>
using BrainHalfTile = TensorTile<Factors::bf16, BrainHalves, Rows, Columns>;
template <int Rows, int Columns>
using RoundedTile = TensorTile<Factors::tf32, Singles, Rows, Columns>;
template <int Rows, int Columns, int Fill>
using ByteTile = TensorTile<Factors::bytes, Bytes<Fill>, Rows, Columns>;

}  // namespace
}  // namespace ingot_runtime
