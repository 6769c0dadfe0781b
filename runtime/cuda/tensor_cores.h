// A tile of a product of 16-bit floats on the tensor cores, summed in f32. It takes the place of tile.h's RegisterTile.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <mma.h>

#include "tile.h"

namespace ingot_runtime {
namespace {

namespace wmma = nvcuda::wmma;

// The block's warps as four rows of two, each with some fragments of 16 by 16. Rows and Columns are 64 or 128.
template <typename T, int Rows, int Columns>
struct FragmentTile {
  using Sum = float;
  static constexpr int kFill = 0;
  static constexpr int kRows = Rows, kColumns = Columns, kDepth = 32, kBandRows = 64, kSide = 16;
  static constexpr int kDown = Rows / kBandRows, kAcross = Columns / (2 * kSide);
  static constexpr int kSpare = 8;  // Shifts each line by four banks.

  struct Stage {
    alignas(32) uint16_t left[Rows][kDepth + kSpare];
    alignas(32) uint16_t right[kDepth][Columns + kSpare];

    INGOT_DEVICE void put_left(int row, int k, uint16_t element) { left[row][k] = element; }
    INGOT_DEVICE void put_right(int column, int k, uint16_t element) { right[k][column] = element; }
  };
  union Memory {
    Stage stages[2];
    Quad<float> band[kBandRows][Columns / 4 + 1];
  };

  INGOT_DEVICE FragmentTile() {
    INGOT_UNROLL
    for (int i = 0; i < kDown * kAcross; ++i) wmma::fill_fragment(sums[i], 0.0F);
  }

  INGOT_DEVICE static int first_row() { return thread_number() / (2 * kWarp) * kSide; }
  INGOT_DEVICE static int first_column() { return thread_number() / kWarp % 2 * (Columns / 2); }

  INGOT_DEVICE void add(const Stage& slices) {
    INGOT_UNROLL
    for (int k = 0; k < kDepth; k += kSide) {
      wmma::fragment<wmma::matrix_a, kSide, kSide, kSide, T, wmma::row_major> a[kDown];
      INGOT_UNROLL
      for (int i = 0; i < kDown; ++i) {
        wmma::load_matrix_sync(a[i], reinterpret_cast<const T*>(&slices.left[i * kBandRows + first_row()][k]),
                               kDepth + kSpare);
      }
      INGOT_UNROLL
      for (int j = 0; j < kAcross; ++j) {
        wmma::fragment<wmma::matrix_b, kSide, kSide, kSide, T, wmma::row_major> b;
        wmma::load_matrix_sync(b, reinterpret_cast<const T*>(&slices.right[k][first_column() + j * kSide]),
                               Columns + kSpare);
        INGOT_UNROLL
        for (int i = 0; i < kDown; ++i) wmma::mma_sync(sums[i * kAcross + j], a[i], b, sums[i * kAcross + j]);
      }
    }
  }

  INGOT_DEVICE void put_band(int band, Memory& memory) {
    INGOT_UNROLL
    for (int i = 0; i < kDown * kAcross; ++i) {
      if (i / kAcross != band) continue;
      wmma::store_matrix_sync(memory.band[first_row()][(first_column() + i % kAcross * kSide) / 4].lanes, sums[i],
                              Columns + 4, wmma::mem_row_major);
    }
  }

  wmma::fragment<wmma::accumulator, kSide, kSide, kSide, float> sums[kDown * kAcross];
};

template <int Rows, int Columns>
using HalfTile = FragmentTile<__half, Rows, Columns>;

// Tensor cores take bf16 from compute capability 8.0 on.
template <int Rows, int Columns>
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 800
using BrainHalfTile = RegisterTile<BrainHalves, Rows, Columns>;
#else
using BrainHalfTile = FragmentTile<__nv_bfloat16, Rows, Columns>;
#endif

}  // namespace
}  // namespace ingot_runtime
