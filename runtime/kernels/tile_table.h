// Every tile for products and convolutions. The runtime picks from this table when it is built, the compiler packs
// weights by it and ships the headers that it names, and the tests run each row.
#pragma once

// A row has the tile's type, its header, the instruction set that it needs, and the element types of the left operand,
// the right one and the sums. The right operand is packed as [columns / width][depth / step][width][step]; rows for the
// same types must agree on that, since a portable library has one copy of its weights. Last come the tile's rows and
// panels. The first row that fits is used.
//
// The accumulators, a row of weights and a broadcast must fit in the registers: 32 with AVX-512 and NEON, else 16. On
// AArch64 the compiler keeps each row's element in a register of its own, so five rows of four vectors is all that
// fits.
// clang-format off
#define INGOT_CPU_TILES(ROW) \
  /*  type         header                  needs        left  right sums width step rows panels */ \
  ROW(FmaTile,     "kernels/fma_tile",     avx512,      f32,  f32,  f32, 16,   1,   6,   4) \
  ROW(FmaTile,     "kernels/fma_tile",     avx,         f32,  f32,  f32, 16,   1,   6,   1) \
  ROW(FmaTile,     "kernels/fma_tile",     aarch64,     f32,  f32,  f32, 16,   1,   5,   1) \
  ROW(FmaTile,     "kernels/fma_tile",     any,         f32,  f32,  f32, 16,   1,   2,   1) \
  ROW(AmxTile,     "kernels/amx_tile",     amx,         u8,   i8,   i32, 16,   4,   32,  4) \
  ROW(DotTile,     "kernels/dot_tile",     avx512_vnni, u8,   i8,   i32, 16,   4,   6,   4) \
  ROW(DotTile,     "kernels/dot_tile",     avx_vnni,    u8,   i8,   i32, 16,   4,   6,   1) \
  ROW(MatrixTile,  "kernels/matrix_tile",  i8mm,        u8,   i8,   i32, 16,   4,   6,   1) \
  ROW(DotTile,     "kernels/dot_tile",     dot_product, u8,   i8,   i32, 16,   4,   5,   1) \
  ROW(ClippedTile, "kernels/clipped_tile", avx2,        u8,   i8,   i32, 16,   4,   6,   1) \
  ROW(PairTile,    "kernels/pair_tile",    avx512,      u8,   i8,   i32, 16,   4,   6,   4) \
  ROW(PairTile,    "kernels/pair_tile",    avx,         u8,   i8,   i32, 16,   4,   6,   1) \
  ROW(PairTile,    "kernels/pair_tile",    aarch64,     u8,   i8,   i32, 16,   4,   5,   1) \
  ROW(PairTile,    "kernels/pair_tile",    any,         u8,   i8,   i32, 16,   4,   2,   1) \
  ROW(AmxTile,     "kernels/amx_tile",     amx,         bf16, bf16, f32, 16,   2,   32,  4) \
  ROW(DotTile,     "kernels/dot_tile",     avx512_bf16, bf16, bf16, f32, 16,   2,   6,   4) \
  ROW(MatrixTile,  "kernels/matrix_tile",  arm_bf16,    bf16, bf16, f32, 16,   2,   6,   1) \
  INGOT_WIDENING_TILES(ROW, bf16, bf16) \
  INGOT_WIDENING_TILES(ROW, f16,  f16) \
  INGOT_WIDENING_TILES(ROW, f32,  bf16) \
  INGOT_WIDENING_TILES(ROW, f32,  f16) \
  INGOT_BLOCK_TILES(ROW)

// For weights that are quantised in blocks, once they are unpacked to bytes.
#define INGOT_BLOCK_TILES(ROW) \
  ROW(QuadTile,  "kernels/block_tile", avx512_vnni, i8, u8, i32, 16, 4, 6, 1) \
  ROW(QuadTile,  "kernels/block_tile", avx_vnni,    i8, u8, i32, 16, 4, 6, 1) \
  ROW(QuadTile,  "kernels/block_tile", dot_product, i8, u8, i32, 16, 4, 5, 1) \
  ROW(ShortTile, "kernels/block_tile", avx,         i8, u8, i32, 16, 4, 6, 1) \
  ROW(ShortTile, "kernels/block_tile", any,         i8, u8, i32, 16, 4, 2, 1)

#define INGOT_WIDENING_TILES(ROW, left, right) \
  ROW(WideningTile, "kernels/widening_tile", avx512,  left, right, f32, 16, 2, 6, 4) \
  ROW(WideningTile, "kernels/widening_tile", avx,     left, right, f32, 16, 2, 6, 1) \
  ROW(WideningTile, "kernels/widening_tile", aarch64, left, right, f32, 16, 2, 5, 1) \
  ROW(WideningTile, "kernels/widening_tile", any,     left, right, f32, 16, 2, 2, 1)

// For runtime/kernels/small_contraction.h. Bytes are packed with no padding, and floats are not packed at all.
#define INGOT_MICRO_TILES(ROW) \
  ROW(HeliumTile, "kernels/helium_tile", helium, u8,  i8,  i32, 1, 1, 4, 1) \
  ROW(DualTile,   "kernels/dual_tile",   dsp,    u8,  i8,  i32, 1, 1, 2, 2) \
  ROW(PlainTile,  "kernels/plain_tile",  any,    u8,  i8,  i32, 1, 1, 2, 2) \
  ROW(PlainTile,  "kernels/plain_tile",  any,    f32, f32, f32, 1, 1, 2, 4)

// These take their size as template arguments, and `rows` is the fewest. Those with a width of 1 read constant weights
// unpacked. A tile that needs tf32 is used only if the user allows it.
#define INGOT_CUDA_TILES(ROW) \
  ROW(RoundedTile,          "cuda/tensor_cores", tf32, f32,  f32,  f32, 64, 16, 16, 1) \
  ROW(SingleTile,           "cuda/tile",         cuda, f32,  f32,  f32, 1,  1,  16, 1) \
  ROW(HalfWeightsTile,      "cuda/tile",         cuda, f32,  f16,  f32, 1,  1,  16, 1) \
  ROW(BrainHalfWeightsTile, "cuda/tile",         cuda, f32,  bf16, f32, 1,  1,  16, 1) \
  ROW(ByteTile,             "cuda/tensor_cores", cuda, u8,   i8,   i32, 64, 64, 16, 1) \
  ROW(HalfTile,             "cuda/tensor_cores", cuda, f16,  f16,  f32, 64, 32, 16, 1) \
  ROW(BrainHalfTile,        "cuda/tensor_cores", cuda, bf16, bf16, f32, 64, 32, 16, 1)
// clang-format on
