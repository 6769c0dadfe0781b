// Attention, a tile of queries to a block and 64 keys at a time. The softmax is online: each row keeps its largest
// score so far, and scales down what it has summed when that grows. The matrix of scores is never in memory.
//
// Those sums are divided only at the end, so they can overflow where the softmax's own would not, and they weigh an
// infinity differently. A tile with any sum that is not finite therefore goes over its keys again, with the softmax's
// final terms.
#pragma once

#include "keys.h"

namespace ingot_runtime {
namespace {

// The softmax's terms for some keys, as the left operand of the product with their values.
template <int Rows>
struct Terms {
  static constexpr bool kAlongDepth = true;
  static constexpr int kRun = 1;
  using Stored = float;

  struct Memory {
    float terms[Rows][kKeysAtOnce + 1];
  };
  Index first;  // The first of those keys.

  INGOT_DEVICE void fetch(int row, Index key, Index end, float (&run)[1]) const {
    run[0] = key < end ? shared<Memory>().terms[row][key - first] : 0.0F;
  }
};

// score(batch, row, key, sum) gives the softmax's input. If it is `Masked`, it gives -inf for a hidden key whatever the
// sum. The other callbacks are as for contract(). The formats are those of the two products' RegisterTiles.
template <typename KeyFormat, typename ValueFormat, int Rows, int Columns, Softmax Kind, bool Masked, Grain QueryGrain,
          Grain KeyGrain, Grain ValueGrain, typename Q, typename K, typename V, typename Out, typename Query,
          typename Key, typename Score, typename Value, typename Finish>
INGOT_FUNCTION void attend(State* state, Product product, Index features, Index pieces, const Q* queries, const K* keys,
                           const V* values, float* partial, Out* out, Query query, Key key, Score score, Value value,
                           Finish finish) {
  using Scores = RegisterTile<KeyFormat, Rows, kKeysAtOnce>;
  using Results = RegisterTile<ValueFormat, Rows, Columns>;
  const Product scoring{product.batches, product.rows, product.depth, features, 0, 0};
  for (Index number = block_number(); number < Tiling<Results>(product).count * pieces; number += block_count()) {
    KeyPiece<Results, Kind> piece(product, number, pieces, partial);
    if constexpr (Masked) piece.skip_hidden(score);
    const TilePlace place = piece.place;
    const auto value_at = [=](Index column, Index k) { return value(place.batch, column, k); };
    using Memory = typename Terms<Rows>::Memory;
    Results results;
    float largest[Scores::kOwnRows], total[Scores::kOwnRows] = {};
    INGOT_UNROLL
    for (int i = 0; i < Scores::kOwnRows; ++i) largest[i] = -kInfinity;

    for (bool is_final = false;; is_final = true) {
      for (Index first = piece.begin; first < piece.end; first += kKeysAtOnce) {
        Scores scores;
        multiply_at<Scores, QueryGrain, KeyGrain>(scores, scoring, {place.batch, place.row, first}, 0, features,
                                                  queries, keys, query, key);
        scores.each_sum([&](int i, int j, float& sum) {
          const Index row = place.row + Scores::row_of(i), at = first + Scores::column_of(j);
          sum = row < product.rows && at < product.depth ? score(place.batch, row, at, sum) : -kInfinity;
        });
        INGOT_UNROLL
        for (int i = 0; i < Scores::kOwnRows; ++i) {
          const float(&own)[4] = scores.sums[i];
          const float top =
              join_lanes<Scores::kSide>(maximum(maximum(maximum(own[0], own[1]), maximum(own[2], own[3])), largest[i]),
                                        [](float a, float b) { return maximum(a, b); });
          const float shift = shift_for(top), scale = is_final ? 1.0F : exp(largest[i] - shift);
          largest[i] = top;
          total[i] *= scale;
          INGOT_UNROLL
          for (int j = 0; j < Results::kOwnColumns; ++j) results.sums[i][j] *= scale;
          INGOT_UNROLL
          for (int j = 0; j < 4; ++j) {
            float term = exp(own[j] - shift);
            if (is_final) {
              term = piece.is_blank(total[i]) ? 0.0F : term / total[i];
            } else {
              total[i] += term;
            }
            shared<Memory>().terms[Scores::row_of(i)][Scores::column_of(j)] = term;
          }
        }
        __syncthreads();
        multiply_into(results, Terms<Rows>{first}, operand<ValueGrain>(values, value_at, place.column, product.columns),
                      first, smaller(first + kKeysAtOnce, product.depth));
      }
      if (is_final) break;

      INGOT_UNROLL
      for (int i = 0; i < Scores::kOwnRows; ++i)
        total[i] = join_lanes<Scores::kSide>(total[i], [](float a, float b) { return a + b; });
      bool is_finite = true;
      results.each_sum([&](int, int, float& sum) { is_finite = is_finite && !isnan(sum - sum); });
      const bool again = __syncthreads_or(is_finite ? 0 : 1) != 0;
      results.each_sum(
          [&](int i, int, float& sum) { sum = again || piece.is_blank(total[i]) ? 0.0F : sum / total[i]; });
      if (!again) break;
    }
    INGOT_UNROLL
    for (int i = 0; i < Scores::kOwnRows; ++i) {
      if (Scores::column_of(0) == 0) piece.keep_softmax(Scores::row_of(i), largest[i], total[i]);
    }
    piece.deliver(state, results, out, finish);
  }
}

}  // namespace
}  // namespace ingot_runtime
