// Attention over 16-bit floats on the tensor cores, with attention.h's online softmax. A warp keeps 16 queries and
// their sums in registers. Its scores stay there too, since a product's sums lie in the lanes as the next one's left
// operand must. The values are copied in while the keys are multiplied, and the next keys while the values are.
#pragma once

#include "attention.h"
#include "tensor_cores.h"

namespace ingot_runtime {
namespace {

// `Features` is a multiple of 32, and `Columns` is 64 or 128.
template <Factors Kind, int Features, int Columns>
struct AttentionTile : Fragments<float, kQueriesOnCores, Columns, kBlockThreads / kWarp> {
  using Sums = Fragments<float, kQueriesOnCores, Columns, kBlockThreads / kWarp>;
  using Scores = Fragments<float, kQueriesOnCores, kKeysAtOnce, kBlockThreads / kWarp>;
  static constexpr int kDepth = 32, kKeySlices = Features / kDepth, kValueSlices = kKeysAtOnce / kDepth;

  struct Step {
    SliceMemory<kKeysAtOnce> keys[kKeySlices];
    SliceMemory<Columns> values[kValueSlices];
  };
  union Memory {
    SliceMemory<kQueriesOnCores> queries[kKeySlices];
    Step step;
    typename Sums::Band band;
  };

  template <int Lines, int Count, typename Source>
  INGOT_DEVICE static void fetch(Chunk (&slices)[Count][Lines * kChunksDeep], const Source& source, Index k,
                                 Index end) {
    INGOT_UNROLL
    for (int i = 0; i < Count; ++i) SharedSlice<Lines, Source>::fetch(slices[i], source, k + i * kDepth, end);
    ingot_device::commit_copies();
  }

  INGOT_DEVICE static void await() {
    ingot_device::wait_for_copies<0>();
    __syncthreads();
  }

  template <typename Source>
  INGOT_DEVICE void take_queries(const Source& source, Index features) {
    auto& slices = shared<Memory>().queries;
    fetch<kQueriesOnCores>(slices, source, 0, features);
    await();
    INGOT_UNROLL
    for (int i = 0; i < 2 * kKeySlices; ++i)
      SharedSlice<kQueriesOnCores, Source>::read_left(queries[i], slices[i / 2], Sums::first_row(), 0, i % 2 * 2);
    __syncthreads();
  }

  // Adds the product of a warp's 16 rows and some slices to `into`.
  template <typename Slice, int Count, int Chunks, int Across>
  INGOT_DEVICE static void multiply(float (&into)[Across][4], const uint32_t (&left)[2 * Count][4],
                                    const Chunk (&slices)[Count][Chunks]) {
    INGOT_UNROLL
    for (int i = 0; i < Count; ++i) {
      INGOT_UNROLL
      for (int j = 0; j < Across; ++j) {
        uint32_t right[4];
        Slice::read_right(right, slices[i], 0, 8 * j);
        ingot_device::multiply_matrices<Kind>(into[j], left[2 * i], right[0], right[1]);
        ingot_device::multiply_matrices<Kind>(into[j], left[2 * i + 1], right[2], right[3]);
      }
    }
  }

  // Turns scores into the softmax's terms, times `unit`, and scales down what has been summed so far to match.
  INGOT_DEVICE void weigh(const Scores& scores, float unit, uint32_t (&terms)[2 * kValueSlices][4]) {
    INGOT_UNROLL
    for (int row = 0; row < 2; ++row) {
      // A NaN need not be the largest, since its term spoils the total anyway.
      const auto greater = [](float a, float b) { return a > b ? a : b; };
      float top = largest[row];
      INGOT_UNROLL
      for (int i = 0; i < 2 * Scores::kAcross; ++i) top = greater(scores.sums[0][i / 2][2 * row + i % 2], top);
      top = join_lanes<4>(top, greater);
      const float shift = shift_for(top), scale = rough_exp(largest[row] - shift);
      largest[row] = top;
      total[row] *= scale;
      INGOT_UNROLL
      for (int i = 0; i < 2 * Sums::kAcross; ++i) this->sums[0][i / 2][2 * row + i % 2] *= scale;
      INGOT_UNROLL
      for (int j = 0; j < Scores::kAcross; ++j) {
        const float low = rough_exp(scores.sums[0][j][2 * row] - shift),
                    high = rough_exp(scores.sums[0][j][2 * row + 1] - shift);
        total[row] += low + high;
        terms[j / 2][j % 2 * 2 + row] = pair_of < Kind == Factors::bf16 > (low * unit, high * unit);
      }
    }
  }

  uint32_t queries[2 * kKeySlices][4];
  float largest[2] = {-kInfinity, -kInfinity}, total[2] = {};
};

// As attend(), which an older GPU runs in its place.
template <Factors Kind, int Features, int Columns, Softmax Form, bool Masked, Grain QueryGrain, Grain KeyGrain,
          Grain ValueGrain, typename Out, typename Query, typename Key, typename Score, typename Value, typename Finish>
INGOT_FUNCTION void attend_on_cores(State* state, Product product, Index features, Index pieces,
                                    const uint16_t* queries, const uint16_t* keys, const uint16_t* values,
                                    float* partial, Out* out, Query query, Key key, Score score, Value value,
                                    Finish finish) {
  if constexpr (!ingot_device::kHasTensorCores<Kind>) {
    using Format = HalfFormat<Kind == Factors::bf16>;
    attend<Format, Format, 32, Columns, Form, Masked, QueryGrain, KeyGrain, ValueGrain>(
        state, product, features, 1, queries, keys, values, partial, out, query, key, score, value, finish);
  } else {
    using Tile = AttentionTile<Kind, Features, Columns>;
    using Scores = typename Tile::Scores;
    // A power of two that keeps sums of bf16 from overflowing where their mean would not. Those of f16 cannot.
    const float unit =
        Kind == Factors::f16
            ? 1.0F
            : reinterpret<float>(reinterpret<uint32_t>(1.0F / static_cast<float>(larger(product.depth, 1))) &
                                 0x7f800000U);
    for (Index number = block_number(); number < Tiling<Tile>(product).count * pieces; number += block_count()) {
      KeyPiece<Tile, Form> piece(product, number, pieces, partial);
      if constexpr (Masked) piece.skip_hidden(score);
      const Index batch = piece.place.batch, first_row = piece.place.row, end = piece.end;
      const auto query_at = [=](Index row, Index k) { return query(batch, row, k); };
      const auto key_at = [=](Index column, Index k) { return key(batch, column, k); };
      const auto value_at = [=](Index column, Index k) { return value(batch, column, k); };
      auto key_lines = operand<KeyGrain>(keys, key_at, piece.begin, end);
      const auto value_lines = operand<ValueGrain>(values, value_at, 0, product.columns);
      const bool has_rows = first_row + static_cast<Index>(Tile::first_row()) < product.rows;

      Tile tile;
      tile.take_queries(operand<QueryGrain>(queries, query_at, first_row, product.rows), features);
      typename Tile::Step& step = shared<typename Tile::Memory>().step;
      if (piece.begin < end) Tile::template fetch<kKeysAtOnce>(step.keys, key_lines, 0, features);
      INGOT_ROLLED
      for (Index first = piece.begin; first < end; first += kKeysAtOnce) {
        Tile::await();
        Tile::template fetch<Columns>(step.values, value_lines, first, end);
        uint32_t terms[2 * Tile::kValueSlices][4] = {};
        if (has_rows) {
          Scores scores;
          Tile::template multiply<SharedSlice<kKeysAtOnce, decltype(key_lines)>>(scores.sums[0], tile.queries,
                                                                                 step.keys);
          const auto last = static_cast<int>(smaller(end - first, kKeysAtOnce)) - 1;
          scores.each_sum([&](int i, int j, int at, float& sum) {
            const Index row = smaller(first_row + Scores::row_of(i, at), product.rows - 1);
            const int column = Scores::column_of(j, at);
            const float own = score(batch, row, first + (column < last ? column : last), sum);
            sum = column <= last ? own : -kInfinity;
          });
          tile.weigh(scores, unit, terms);
        }
        Tile::await();
        key_lines.first += kKeysAtOnce;
        if (key_lines.first < end) Tile::template fetch<kKeysAtOnce>(step.keys, key_lines, 0, features);
        if (has_rows)
          Tile::template multiply<SharedSlice<Columns, decltype(value_lines)>>(tile.sums[0], terms, step.values);
      }
      __syncthreads();

      INGOT_UNROLL
      for (int row = 0; row < 2; ++row) {
        tile.total[row] = join_lanes<4>(tile.total[row], [](float a, float b) { return a + b; });
        if (Tile::column_of(0, 0) == 0)
          piece.keep_softmax(Tile::row_of(0, 2 * row), tile.largest[row], tile.total[row]);
      }
      const float factors[] = {1 / (tile.total[0] * unit), 1 / (tile.total[1] * unit)};
      tile.each_sum([&](int, int, int at, float& sum) {
        sum = piece.is_blank(tile.total[at / 2]) ? 0.0F : sum * factors[at / 2];
      });
      piece.deliver(state, tile, out, finish);
    }
  }
}

}  // namespace
}  // namespace ingot_runtime
