// Matrix products and convolutions, a tile to a block. Generated callbacks say where an operand's element is, which
// makes a convolution an implicit product, and turn each sum into an element of the result.
#pragma once

#include "tile.h"

namespace ingot_runtime {
namespace {

// `batches` products of [rows, depth] by [depth, columns]. The columns of the result lie together.
struct Product {
  Index batches, rows, columns, depth;
  Index batch_stride, row_stride;
};

struct TilePlace {
  Index batch, row, column;
};

template <typename Tile>
struct Tiling {
  Index down, across, count;

  INGOT_DEVICE explicit Tiling(const Product& product)
      : down(ceil_quotient(product.rows, Tile::kRows)),
        across(ceil_quotient(product.columns, Tile::kColumns)),
        count(product.batches * down * across) {}

  INGOT_DEVICE TilePlace operator[](Index tile) const {
    return {tile / across / down, tile / across % down * Tile::kRows, tile % across * Tile::kColumns};
  }
};

// Passes the sums through shared memory, and calls take(quad's number in the tile, sums) so that neighbouring threads
// have neighbouring columns.
template <typename Tile, typename Take>
INGOT_FUNCTION void drain(Tile& tile, Take take) {
  constexpr int kAcross = Tile::kColumns / 4, kQuads = Tile::kBandRows * kAcross;
  auto& memory = shared<typename Tile::Memory>();
  INGOT_UNROLL
  for (int band = 0; band < Tile::kRows / Tile::kBandRows; ++band) {
    tile.put_band(band, memory);
    __syncthreads();
    INGOT_ROLLED
    for (int quad = thread_number(); quad < kQuads; quad += kBlockThreads)
      take(band * kQuads + quad, memory.band[quad / kAcross][quad % kAcross]);
    __syncthreads();
  }
}

template <typename Tile, typename T, typename Finish>
INGOT_FUNCTION void finish_quad(const Product& product, TilePlace place, int quad, Quad<typename Tile::Sum> sums,
                                T* out, Finish finish) {
  const Index row = place.row + quad / (Tile::kColumns / 4), column = place.column + quad % (Tile::kColumns / 4) * 4;
  if (row >= product.rows || column >= product.columns) return;
  // Nothing is stored until all four are known, so that what they read can be fetched at once.
  Quad<T> results{};
  INGOT_UNROLL
  for (int lane = 0; lane < 4; ++lane) {
    if (column + lane < product.columns)
      results.lanes[lane] = finish(place.batch, row, column + lane, sums.lanes[lane]);
  }
  T* const to = out + (place.batch * product.batch_stride + row * product.row_stride + column);
  if (column + 4 <= product.columns) return store_quad(to, results);
  INGOT_UNROLL
  for (int lane = 0; lane < 3; ++lane) {
    if (column + lane < product.columns) store(to + lane, results.lanes[lane]);
  }
}

// Whether this block is the last of `pieces` to get here. If so, it sees all that the others have stored before.
INGOT_FUNCTION bool finishes_last(unsigned* counter, Index pieces) {
  __threadfence();
  __syncthreads();
  bool is_last = false;
  if (thread_number() == 0) {
    // The last one also takes the counter back to 0.
    const auto others = static_cast<unsigned>(pieces - 1);
    is_last = atomicInc(global(counter), others) == others;
    __threadfence();
  }
  return __syncthreads_or(is_last ? 1 : 0) != 0;
}

template <typename Tile, Grain LeftGrain, Grain RightGrain, typename A, typename B, typename Left, typename Right>
INGOT_FUNCTION void multiply_at(Tile& tile, const Product& product, TilePlace place, Index begin, Index end, const A* a,
                                const B* b, Left left, Right right) {
  const Index batch = place.batch;
  multiply_into(tile,
                operand<LeftGrain>(
                    a, [=](Index row, Index k) { return left(batch, row, k); }, place.row, product.rows, Tile::kFill),
                operand<RightGrain>(
                    b, [=](Index column, Index k) { return right(batch, column, k); }, place.column, product.columns),
                begin, end);
}

// left(batch, row, k) and right(batch, column, k) give offsets into `a` and `b`. finish(batch, row, column, sum) gives
// what to store.
template <typename Tile, Grain LeftGrain, Grain RightGrain, typename A, typename B, typename Out, typename Left,
          typename Right, typename Finish>
INGOT_FUNCTION void contract(Product product, const A* a, const B* b, Out* out, Left left, Right right, Finish finish) {
  const Tiling<Tile> tiling(product);
  for (Index number = block_number(); number < tiling.count; number += block_count()) {
    const TilePlace place = tiling[number];
    Tile tile;
    multiply_at<Tile, LeftGrain, RightGrain>(tile, product, place, 0, product.depth, a, b, left, right);
    drain(tile,
          [&](int quad, Quad<typename Tile::Sum> sums) { finish_quad<Tile>(product, place, quad, sums, out, finish); });
  }
}

// For a product that may have too few tiles to fill the GPU. Each is cut into `pieces` along its depth, whose sums the
// last block to finish adds up, always in the same order. `partial` has room for a tile for each piece.
// multiply(tile, place, begin, end) gives a piece's sums.
template <typename Tile, typename Out, typename Multiply, typename Finish>
INGOT_FUNCTION void sum_pieces(State* state, const Product& product, Index pieces, typename Tile::Sum* partial,
                               Out* out, Multiply multiply, Finish finish) {
  constexpr int kFloats = Tile::kRows * Tile::kColumns;
  const Tiling<Tile> tiling(product);
  const Index length = ceil_quotient(product.depth, pieces * Tile::kDepth) * Tile::kDepth;
  for (Index piece = block_number(); piece < tiling.count * pieces; piece += block_count()) {
    const Index number = piece / pieces, begin = piece % pieces * length;
    const TilePlace place = tiling[number];
    Tile tile;
    multiply(tile, place, begin, smaller(begin + length, product.depth));
    drain(tile, [&](int quad, Quad<typename Tile::Sum> sums) {
      if (pieces == 1) return finish_quad<Tile>(product, place, quad, sums, out, finish);
      store(reinterpret_cast<Quad<typename Tile::Sum>*>(partial + piece * kFloats) + quad, sums);
    });
    if (pieces == 1 || !finishes_last(&state->finished_pieces[number], pieces)) continue;
    INGOT_ROLLED
    for (int quad = thread_number(); quad < kFloats / 4; quad += kBlockThreads) {
      Quad<typename Tile::Sum> sums{};
      // Volatile, since this multiprocessor's own cache knows nothing of the others' stores.
      const volatile auto* from = partial + number * pieces * kFloats + 4 * quad;
      for (Index other = 0; other < pieces; ++other, from += kFloats) {
        INGOT_UNROLL
        for (int lane = 0; lane < 4; ++lane)
          sums.lanes[lane] = add<typename Tile::Sum>(sums.lanes[lane], *global(from + lane));
      }
      finish_quad<Tile>(product, place, quad, sums, out, finish);
    }
  }
}

template <typename Tile, Grain LeftGrain, Grain RightGrain, typename A, typename B, typename Out, typename Left,
          typename Right, typename Finish>
INGOT_FUNCTION void contract_in_pieces(State* state, Product product, Index pieces, const A* a, const B* b,
                                       typename Tile::Sum* partial, Out* out, Left left, Right right, Finish finish) {
  const auto multiply = [&](Tile& tile, TilePlace place, Index begin, Index end) {
    multiply_at<Tile, LeftGrain, RightGrain>(tile, product, place, begin, end, a, b, left, right);
  };
  sum_pieces<Tile>(state, product, pieces, partial, out, multiply, finish);
}

}  // namespace
}  // namespace ingot_runtime
