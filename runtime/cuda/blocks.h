// Products of dense f32 rows by weights that are quantised in blocks, which are never written out as floats.
//
// The codes are [columns / 16][lines][16] words. Code i of a word is in its byte i % 4, as field i / 4 of `Width` bits.
// scale(0, column, k) and zero(0, column, k) give those of the block that k is in.
#pragma once

#include "contraction.h"

namespace ingot_runtime {
namespace {

constexpr int kPanelColumns = 16;

template <int Width>
INGOT_FUNCTION float weight_of(uint32_t word, int index, float scale, float zero) {
  // In a float of 2^23, the low bits count ones. A conversion would take eight times as long.
  const uint32_t code = word >> (index % 4 * 8 + index / 4 * Width) & ((1U << Width) - 1);
  return (reinterpret<float>(code | 0x4b000000U) - 8388608.0F - zero) * scale;
}

// For up to `Rows` rows. A block takes a panel, and a thread reads four of its columns at once, in 16 bytes.
template <int Width, int Rows, typename Out, typename Scale, typename Zero, typename Finish>
INGOT_FUNCTION void contract_few_rows(Product product, const float* a, const uint8_t* codes, Out* out, Scale scale,
                                      Zero zero, Finish finish) {
  constexpr int kInWord = 32 / Width, kWarps = kBlockThreads / kWarp, kQuads = kPanelColumns / 4;
  struct Totals {
    float sums[kWarps][Rows][kPanelColumns];
  };
  auto& totals = shared<Totals>().sums;
  const Index lines = product.depth / kInWord;
  const int quad = thread_number() % kQuads;
  for (Index panel = block_number(); panel * kPanelColumns < product.columns; panel += block_count()) {
    float sums[Rows][4] = {};
    for (Index line = thread_number() / kQuads; line < lines; line += kBlockThreads / kQuads) {
      const Quad<uint32_t> words =
          load(reinterpret_cast<const Quad<uint32_t>*>(codes) + (panel * lines + line) * kQuads + quad);
      Quad<float> factors[Rows][kInWord / 4];
      INGOT_UNROLL
      for (int i = 0; i < Rows * kInWord / 4; ++i) {
        const float* const row = a + smaller(i / (kInWord / 4), product.rows - 1) * product.depth + line * kInWord;
        factors[i / (kInWord / 4)][i % (kInWord / 4)] =
            load(reinterpret_cast<const Quad<float>*>(row) + i % (kInWord / 4));
      }
      INGOT_UNROLL
      for (int j = 0; j < 4; ++j) {
        const Index column = smaller(panel * kPanelColumns + 4 * quad + j, product.columns - 1);
        const float own_scale = scale(0, column, line * kInWord), own_zero = zero(0, column, line * kInWord);
        INGOT_UNROLL
        for (int k = 0; k < kInWord; ++k) {
          const float weight = weight_of<Width>(words.lanes[j], k, own_scale, own_zero);
          INGOT_UNROLL
          for (int i = 0; i < Rows; ++i) sums[i][j] = fma(factors[i][k / 4].lanes[k % 4], weight, sums[i][j]);
        }
      }
    }
    INGOT_UNROLL
    for (int i = 0; i < 4 * Rows; ++i) {
      float sum = sums[i / 4][i % 4];
      INGOT_UNROLL
      for (int distance = kQuads; distance < kWarp; distance *= 2) sum += shuffled<From::flipped_lane>(sum, distance);
      if (thread_number() % kWarp < kQuads) totals[thread_number() / kWarp][i / 4][4 * quad + i % 4] = sum;
    }
    __syncthreads();
    const Index row = thread_number() / kPanelColumns, column = panel * kPanelColumns + thread_number() % kPanelColumns;
    if (row < smaller(Rows, product.rows) && column < product.columns) {
      float sum = 0;
      INGOT_UNROLL
      for (int warp = 0; warp < kWarps; ++warp) sum += totals[warp][row][column % kPanelColumns];
      store<Out>(out + row * product.row_stride + column, finish(0, row, column, sum));
    }
    __syncthreads();
  }
}

// The weights as the right operand of a RegisterTile.
template <int Width, typename Scale, typename Zero>
struct BlockOperand {
  static constexpr bool kAlongDepth = true;
  static constexpr int kRun = 4, kInWord = 32 / Width;
  using Stored = float;

  const uint32_t* words;
  Scale scale;
  Zero zero;
  Index first, columns, lines;

  INGOT_DEVICE void fetch(int line, Index k, Index end, float (&run)[4]) const {
    const Index column = smaller(first + line, columns - 1), at = k < end ? k : 0;
    const uint32_t word =
        load(words + (column / kPanelColumns * lines + at / kInWord) * kPanelColumns + column % kPanelColumns);
    const float own_scale = scale(0, column, at), own_zero = zero(0, column, at);
    INGOT_UNROLL
    for (int i = 0; i < 4; ++i)
      run[i] = k < end ? weight_of<Width>(word >> at % kInWord / 4 * Width, i, own_scale, own_zero) : 0.0F;
  }
};

template <int Width, typename Tile, typename Out, typename Scale, typename Zero, typename Finish>
INGOT_FUNCTION void contract_blocks(State* state, Product product, Index pieces, const float* a, const uint8_t* codes,
                                    float* partial, Out* out, Scale scale, Zero zero, Finish finish) {
  using Weights = BlockOperand<Width, Scale, Zero>;
  const auto left = [=](Index row, Index k) { return row * product.depth + k; };
  const auto multiply = [&](Tile& tile, TilePlace place, Index begin, Index end) {
    const Weights weights{reinterpret_cast<const uint32_t*>(codes), scale, zero, place.column, product.columns,
                          product.depth / Weights::kInWord};
    multiply_into(tile, operand<Grain::depth_in_quads>(a, left, place.row, product.rows), weights, begin, end);
  };
  sum_pieces<Tile>(state, product, pieces, partial, out, multiply, finish);
}

}  // namespace
}  // namespace ingot_runtime
