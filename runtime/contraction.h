// Matrix products and convolutions, as blocks of register tiles shared among threads.
//
// A kernel supplies two pieces of generated code. locate(batch, row, offsets) says where each segment of a row of the
// left operand starts, or -1 for padding, so a convolution needs no im2col buffer. finish(batch, row, first, last,
// sums) is the fused epilogue: it takes the sums of those columns while they are in L1, and stores the results.
#pragma once

#include "threads.h"
#include "tile.h"

namespace ingot_runtime {
namespace {

constexpr int kMostSegments = 128;
// A block of weights stays in L2 while every row passes over it, and the next block arrives beside it.
constexpr Index kBlockBytes = 96 * 1024;

struct Product {
  Index batches;
  Index rows;
  Index columns;
  Index segments;
  Index length;
  const float* left;
  const float* right;  // Packed, one matrix for each batch.
  const float* zeros;  // A segment of them, if any is padding.
  // If set, the sums go here in whole panels, in place of an epilogue.
  float* result = nullptr;
  Index result_batch_stride = 0;
};

// The generated code, taking a strip of rows at a time. Hiding its type lets every kernel share one copy of the loops.
struct Callbacks {
  const void* data;
  void (*locate)(const void* data, const Product& product, Index batch, Index row, int rows, const float** segments);
  void (*finish)(const void* data, Index batch, Index row, int rows, Index first, Index last, const float* sums);
};

// A piece of work is one strip of rows against one block of columns. Pieces are numbered with the strip running
// fastest, so a thread's run of them keeps to its own weights, or else to its own rows.
struct Blocking {
  const Product& product;
  const Callbacks& callbacks;
  Index panels;
  Index block_panels;
  Index blocks;
  Index strips;
};

struct Piece {
  Index batch;
  Index panel;
  Index panels;
  Index strip;
  int rows;
};

// Calls sum(strip, piece) for each piece from `next` up to `end`, between the callbacks.
template <typename Sum>
INGOT_INLINE inline void for_each_piece(const Blocking& blocking, Index next, Index end, Sum sum) {
  const Product& product = blocking.product;
  const Callbacks& callbacks = blocking.callbacks;
  const float* segments[kMostSegments * kTileRows];
  alignas(64) float sums[kTileRows * kBlockColumns];
  Strip strip{segments, static_cast<int>(product.segments), product.length, sums, kBlockColumns, 0, 0};
  // Strips differ by one row at most, since a last strip of one or two would run at a fraction of the speed.
  const Index short_rows = product.rows / blocking.strips, long_strips = product.rows % blocking.strips;
  while (next < end) {
    const Index block = next / blocking.strips, batch = block / blocking.blocks;
    const Index first_strip = next % blocking.strips, count = smaller(blocking.strips - first_strip, end - next);
    const Index panel = block % blocking.blocks * blocking.block_panels;
    const Index panels = smaller(blocking.block_panels, blocking.panels - panel);
    const Index first = panel * kPanel, last = smaller(first + panels * kPanel, product.columns);
    for (Index i = first_strip; i < first_strip + count; ++i) {
      const Index row = i * short_rows + smaller(i, long_strips);
      const int rows = static_cast<int>(short_rows + (i < long_strips ? 1 : 0));
      callbacks.locate(callbacks.data, product, batch, row, rows, segments);
      if (product.result != nullptr) {
        strip.sums_stride = blocking.panels * kPanel;
        strip.sums = product.result + batch * product.result_batch_stride + row * strip.sums_stride + first;
      }
      sum(strip, Piece{batch, panel, panels, i, rows});
      if (product.result == nullptr) callbacks.finish(callbacks.data, batch, row, rows, first, last, sums);
    }
    next += count;
  }
}

inline void multiply_pieces(const void* data, Index first, Index last) {
  const Blocking& blocking = *static_cast<const Blocking*>(data);
  const Product& product = blocking.product;
  const Index depth = product.segments * product.length;
  // Each strip fetches its part of the next block's weights. After the last block come the next kernel's.
  const Index step = smaller(ceil_quotient(Index{sizeof(float)} * kPanel * kTilePanels, blocking.strips), 64);
  for_each_piece(blocking, first, last, [&](Strip& strip, const Piece& piece) INGOT_INLINE {
    const float* weights = product.right + (piece.batch * blocking.panels + piece.panel) * depth * kPanel;
    // Past 64 strips, even a byte a step would run ahead.
    const Index ahead = smaller(piece.strip * step / kTilePanels, Index{sizeof(float)} * kPanel) * piece.panels * depth;
    strip.prefetch = reinterpret_cast<uintptr_t>(weights + piece.panels * depth * kPanel) + ahead;
    strip.prefetch_step = step;
    multiply_strip(strip, piece.rows, weights, piece.panels);
  });
}

// Here a segment holds one tap of every channel, and the right operand is [segments][columns], unpacked.
inline void depthwise_pieces(const void* data, Index first_piece, Index last_piece) {
  const Blocking& blocking = *static_cast<const Blocking*>(data);
  const Product& product = blocking.product;
  for_each_piece(blocking, first_piece, last_piece, [&](Strip& strip, const Piece& piece) INGOT_INLINE {
    const Index first = piece.panel * kPanel, columns = product.columns;
    const float** segments = strip.segments;
    const float* right = product.right;
    float* sums = strip.sums;
    const int count = strip.segment_count;
    // A short strip repeats its first row, and the spare sums are not read.
    for (int i = 0; i < count && piece.rows < kTileRows; ++i) {
      for (int row = piece.rows; row < kTileRows; ++row) segments[i * kTileRows + row] = segments[i * kTileRows];
    }
    for_lanes<1>(first, smaller(first + piece.panels * kPanel, columns), [=](Index column, auto lanes) INGOT_INLINE {
      Vector<float> totals[kTileRows];
#pragma GCC unroll 8
      for (int row = 0; row < kTileRows; ++row) totals[row] = Vector<float>{};
      for (int i = 0; i < count; ++i) {
        const Vector<float> weight = load(right + i * columns + column, lanes);
#pragma GCC unroll 8
        for (int row = 0; row < kTileRows; ++row)
          totals[row] = fma(load(segments[i * kTileRows + row] + column, lanes), weight, totals[row]);
      }
#pragma GCC unroll 8
      for (int row = 0; row < kTileRows; ++row)
        store(sums + row * kBlockColumns + (column - first), totals[row], Whole{});
    });
  });
}

INGOT_NOINLINE inline void run_blocks(Threads& threads, const Product& product, const Callbacks& callbacks, Index depth,
                                      Range range) {
  if (product.batches == 0 || product.rows == 0 || product.columns == 0) return;
  const Index panels = ceil_quotient(product.columns, kPanel), strips = ceil_quotient(product.rows, kTileRows);
  // A block is made of whole tiles. With one strip no weight is used twice, so nothing limits it.
  const Index unit = panels_for(static_cast<int>(smaller(product.rows, kTileRows)));
  const Index fitting = strips == 1 ? panels : kBlockBytes / (larger(depth, 1) * kPanel * Index{sizeof(float)});
  const Index widest = larger(smaller(fitting, kBlockColumns / kPanel), unit);
  const Index block_panels = ceil_quotient(ceil_quotient(panels, ceil_quotient(panels, widest)), unit) * unit;
  const Blocking blocking{product, callbacks, panels, block_panels, ceil_quotient(panels, block_panels), strips};
  // A tile does a vector of multiply-adds in the time of one plain operation.
  const Index work = (depth / kLanes + 4) * kTileRows * smaller(block_panels, panels) * kPanel;
  threads.share(product.batches * blocking.blocks * strips, work, range, &blocking);
}

template <int Segments, typename Locate, typename Finish>
struct Generated {
  Locate locate;
  Finish finish;

  static void locate_rows(const void* data, const Product& product, Index batch, Index row, int rows,
                          const float** segments) {
    const Locate own = static_cast<const Generated*>(data)->locate;
    const float* const left = product.left;
    const float* const zeros = product.zeros;
    for (int i = 0; i < rows; ++i) {
      Index offsets[Segments];
      own(batch, row + i, offsets);
#pragma GCC unroll 9
      for (int k = 0; k < Segments; ++k) segments[k * kTileRows + i] = offsets[k] < 0 ? zeros : left + offsets[k];
    }
  }

  static void finish_rows(const void* data, Index batch, Index row, int rows, Index first, Index last,
                          const float* sums) {
    // A copy, which the epilogue's stores cannot be taken to change.
    const Finish own = static_cast<const Generated*>(data)->finish;
    for (int i = 0; i < rows; ++i) own(batch, row + i, first, last, sums + i * kBlockColumns);
  }

  Callbacks callbacks() const {
    static_assert(Segments <= kMostSegments);
    return {this, locate_rows, finish_rows};
  }
};

template <int Segments, typename Locate, typename Finish>
inline void contract(Threads& threads, Index batches, Index rows, Index columns, Index length, const float* left,
                     const float* right, const float* zeros, Locate locate, Finish finish) {
  const Generated<Segments, Locate, Finish> generated{locate, finish};
  run_blocks(threads, {batches, rows, columns, Segments, length, left, right, zeros}, generated.callbacks(),
             Segments * length, multiply_pieces);
}

// A convolution in which each channel has a filter of its own.
template <int Segments, typename Locate, typename Finish>
inline void depthwise(Threads& threads, Index rows, Index channels, const float* left, const float* right,
                      const float* zeros, Locate locate, Finish finish) {
  const Generated<Segments, Locate, Finish> generated{locate, finish};
  run_blocks(threads, {1, rows, channels, Segments, channels, left, right, zeros}, generated.callbacks(), Segments,
             depthwise_pieces);
}

}  // namespace
}  // namespace ingot_runtime
