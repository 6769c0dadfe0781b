// How attention's keys are dealt to blocks. A block takes a tile of queries and a piece of the keys, less those at
// either end that a mask hides. There are several pieces only where tiles are few, as in decoding.
#pragma once

#include "contraction.h"

namespace ingot_runtime {
namespace {

template <Softmax Kind>
INGOT_FUNCTION bool gives_zeros(Index keys, float total) {
  return keys == 0 || (Kind != Softmax::plain && total == 0) || (Kind == Softmax::zeros_if_nan && isnan(total));
}

// What is taken from scores before their exponentials.
INGOT_FUNCTION float shift_for(float largest) { return largest == -kInfinity ? 0.0F : largest; }

// `product` is that of the softmax and the values, so its depth is the number of keys. `partial` has a line for each
// piece and each row of a tile that can exist. That is its results, and a quad with its largest score and its total.
template <typename Tile, Softmax Kind>
class KeyPiece {
 public:
  INGOT_DEVICE KeyPiece(const Product& product, Index number, Index pieces, float* partial)
      : place(Tiling<Tile>(product)[number / pieces]),
        product_(product),
        number_(number),
        pieces_(pieces),
        partial_(reinterpret_cast<Quad<float>*>(partial)) {
    const Index length = ceil_quotient(product.depth, pieces * kKeysAtOnce) * kKeysAtOnce;
    begin = number % pieces * length;
    end = smaller(begin + length, product.depth);
  }

  // For a mask that hides keys whatever their products are.
  template <typename Score>
  INGOT_DEVICE void skip_hidden(Score score) {
    constexpr int kEach = kKeysAtOnce * Tile::kRows / kBlockThreads;
    const Index row = smaller(place.row + thread_number() % Tile::kRows, product_.rows - 1);
    const auto are_hidden = [&](Index first) {
      bool sees = false;
      INGOT_UNROLL
      for (int i = 0; i < kEach; ++i) {
        const Index key = smaller(first + thread_number() / Tile::kRows * kEach + i, end - 1);
        sees = (score(place.batch, row, key, 0.0F) != -kInfinity) || sees;
      }
      return __syncthreads_or(sees ? 1 : 0) == 0;
    };
    while (begin < end && are_hidden(begin)) begin += kKeysAtOnce;
    while (begin + kKeysAtOnce < end && are_hidden((end - 1) / kKeysAtOnce * kKeysAtOnce))
      end = (end - 1) / kKeysAtOnce * kKeysAtOnce;
  }

  // Whether this piece's results are zeros for a row with that total.
  INGOT_DEVICE bool is_blank(float total) const {
    return pieces_ > 1 ? total == 0 : gives_zeros<Kind>(product_.depth, total);
  }

  INGOT_DEVICE void keep_softmax(int row, float largest, float total) const {
    if (pieces_ > 1 && exists(row)) store(line(number_, row) + kQuads, {{largest, total, 0, 0}});
  }

  // The results must have been divided by their totals. The last piece to finish takes their weighted mean, always in
  // the same order.
  template <typename Out, typename Finish>
  INGOT_DEVICE void deliver(State* state, Tile& results, Out* out, Finish finish) const {
    drain(results, [&](int quad, Quad<float> sums) {
      if (pieces_ == 1) return finish_quad<Tile>(product_, place, quad, sums, out, finish);
      if (exists(quad / kQuads)) store(line(number_, quad / kQuads) + quad % kQuads, sums);
    });
    if (pieces_ == 1 || !finishes_last(&state->finished_pieces[number_ / pieces_], pieces_)) return;
    INGOT_ROLLED
    for (int quad = thread_number(); quad < Tile::kRows * kQuads && exists(quad / kQuads); quad += kBlockThreads)
      finish_quad<Tile>(product_, place, quad, joined(quad / kQuads, quad % kQuads), out, finish);
  }

  TilePlace place;
  Index begin, end;  // Its keys.

 private:
  static constexpr int kQuads = Tile::kColumns / 4;

  INGOT_DEVICE bool exists(int row) const { return place.row + row < product_.rows; }
  INGOT_DEVICE Quad<float>* line(Index number, int row) const {
    return partial_ + (number * smaller(Tile::kRows, product_.rows) + row) * (kQuads + 1);
  }

  INGOT_DEVICE Quad<float> joined(int row, int quad) const {
    // Volatile, since this multiprocessor's own cache knows nothing of the others' stores.
    const auto read = [&](Index piece, int at, int lane) -> float {
      const volatile float* const from = &line(number_ / pieces_ * pieces_ + piece, row)[at].lanes[lane];
      return *global(from);
    };
    float largest = -kInfinity, total = 0;
    for (Index piece = 0; piece < pieces_; ++piece) largest = maximum(largest, read(piece, kQuads, 0));
    const auto weight = [&](Index piece) {
      return read(piece, kQuads, 1) * exp(read(piece, kQuads, 0) - shift_for(largest));
    };
    for (Index piece = 0; piece < pieces_; ++piece) total += weight(piece);
    Quad<float> sums{};
    for (Index piece = 0; piece < pieces_ && !gives_zeros<Kind>(product_.depth, total); ++piece) {
      const float share = weight(piece) / total;
      INGOT_UNROLL
      for (int lane = 0; lane < 4; ++lane) sums.lanes[lane] += share * read(piece, quad, lane);
    }
    return sums;
  }

  const Product& product_;
  Index number_, pieces_;
  Quad<float>* partial_;
};

}  // namespace
}  // namespace ingot_runtime
