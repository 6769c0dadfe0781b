// Matrix products and convolutions, as blocks of register tiles shared among threads.
//
// A kernel supplies two pieces of generated code. locate(batch, row, offsets) says where each segment of a row of the
// left operand starts, or -1 for padding, so a convolution needs no im2col buffer. finish(batch, row, first, last,
// sums) is the fused epilogue: it takes the sums of those columns while they are in L1, and stores the results.
#pragma once

#include "../os/threads.h"
#include "tile.h"

namespace ingot_runtime {
namespace {

// Weights that are used once are fetched this many bytes ahead of their use.
constexpr Index kStreamAhead = 2048;

// The fewest or most rows in a strip, for products of `least` to `most` rows. Only those tiles are compiled.
constexpr int strip_rows(int least, int most, bool fewest, int tile_rows = kTileRows) {
  if (most >= kManyRows) most = kManyRows + tile_rows;
  Index found = fewest ? tile_rows : 1;
  for (int rows = least; rows <= most; ++rows) {
    const Index strips = ceil_quotient(rows, tile_rows);
    found = fewest ? smaller(found, rows / strips) : larger(found, ceil_quotient(rows, strips));
  }
  return static_cast<int>(found);
}

// Which batches and rows of a product to compute.
struct Part {
  Index first_batch, last_batch, first_row, last_row;

  Index rows() const { return last_row - first_row; }
};

struct Product {
  void (*multiply)(Strip& strip, int rows, const float* weights, Index columns);
  Part part;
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
struct Locator {
  const void* data;
  void (*call)(const void* data, const Product& product, Index batch, Index row, int rows, const float** segments);
};

struct Epilogue {
  const void* data;
  void (*call)(const void* data, Index batch, Index row, int rows, Index first, Index last, const void* sums,
               Index stride);

  void operator()(Index batch, Index row, int rows, Index first, Index last, const void* sums,
                  Index stride = kBlockColumns) const {
    call(data, batch, row, rows, first, last, sums, stride);
  }
};

// One strip of rows against one block of columns.
struct Piece {
  Index batch, row;
  int rows;
  Index first, last;
  Index weights;   // Where the block's start, in bytes.
  Index prefetch;  // From there to the weights that this strip fetches for later.
};

// Pieces are numbered with the strip running fastest, so a thread's run of them keeps to its own weights, or else to
// its own rows. A panel has `lines` cache lines, whatever its element type.
struct Blocking {
  Part part;
  Index columns, lines, tile_panels;
  Index panels, strips, block_panels, blocks;

  // `unit` is how many panels a tile takes with this product's rows, and `tile_panels`, a power of 2, with many.
  static Blocking of(const Part& part, Index columns, Index lines, int tile_rows, Index tile_panels, Index unit,
                     Index block_bytes) {
    const Index panels = ceil_quotient(columns, kPanel), strips = ceil_quotient(part.rows(), tile_rows);
    // A block is made of whole tiles. With one strip no weight is used twice, so nothing limits it.
    const Index fitting = strips == 1 ? panels : block_bytes / (larger(lines, 1) * kAlignment);
    const Index widest = larger(smaller(fitting, kBlockColumns / kPanel), unit);
    const Index block_panels = ceil_quotient(ceil_quotient(panels, ceil_quotient(panels, widest)), unit) * unit;
    return {part, columns, lines, tile_panels, panels, strips, block_panels, ceil_quotient(panels, block_panels)};
  }

  Index pieces() const { return (part.last_batch - part.first_batch) * blocks * strips; }
  // A tile does a vector of multiply-adds in the time of one plain operation.
  Index work(int tile_rows) const { return (lines / kLanes + 4) * tile_rows * smaller(block_panels, panels) * kPanel; }
  // Each strip fetches its part of the next block's weights. After the last block come the next kernel's.
  Index prefetch_step() const { return smaller(ceil_quotient(kAlignment * tile_panels, strips), 64); }

  template <typename Body>
  INGOT_INLINE void for_each(Index next, Index end, Body body) const {
    // Strips differ by one row at most, since a last strip of one or two would run at a fraction of the speed.
    const Index short_rows = part.rows() / strips, long_strips = part.rows() % strips, step = prefetch_step();
    while (next < end) {
      const Index block = next / strips, batch = part.first_batch + block / blocks;
      const Index first_strip = next % strips, count = smaller(strips - first_strip, end - next);
      const Index panel = block % blocks * block_panels, width = smaller(block_panels, panels - panel);
      const Index first = panel * kPanel, last = smaller(first + width * kPanel, columns);
      const Index weights = (batch * panels + panel) * lines * kAlignment;
      for (Index i = first_strip; i < first_strip + count; ++i) {
        const Index next_block =
            (kAlignment + smaller(i * step >> __builtin_ctzll(tile_panels), kAlignment)) * width * lines;
        body(Piece{batch, part.first_row + i * short_rows + smaller(i, long_strips),
                   static_cast<int>(short_rows + (i < long_strips ? 1 : 0)), first, last, weights,
                   strips > 1 ? next_block : kStreamAhead});
      }
      next += count;
    }
  }
};

struct Job {
  const Product& product;
  Locator locator;
  Epilogue epilogue;
  Blocking blocking;
};

inline void multiply_pieces(const void* data, Index next, Index end, int) {
  const Job& job = *static_cast<const Job*>(data);
  const Product& product = job.product;
  const float* segments[kMostSegments * kTileRows];
  alignas(64) float sums[kTileRows * kBlockColumns];
  const Index stride = product.result != nullptr ? job.blocking.panels * kPanel : kBlockColumns;
  Strip strip{segments, static_cast<int>(product.segments), product.length, sums, stride,
              0,        job.blocking.prefetch_step()};
  job.blocking.for_each(next, end, [&](const Piece& piece) INGOT_INLINE {
    const auto [batch, row, rows, first, last, start, prefetch] = piece;
    const float* weights = product.right + start / Index{sizeof(float)};
    job.locator.call(job.locator.data, product, batch, row, rows, segments);
    strip.prefetch = reinterpret_cast<uintptr_t>(weights) + prefetch;
    if (product.result != nullptr)
      strip.sums = product.result + batch * product.result_batch_stride + row * stride + first;
    product.multiply(strip, rows, weights, last - first);
    if (product.result == nullptr) job.epilogue(batch, row, rows, first, last, sums);
  });
}

INGOT_NOINLINE inline void run_blocks(Threads& threads, const Product& product, Locator locator, Epilogue epilogue,
                                      Index block_bytes = kBlockBytes) {
  const Part& part = product.part;
  if (part.last_batch == part.first_batch || part.rows() == 0 || product.columns == 0) return;
  const Index unit = panels_for(static_cast<int>(smaller(part.rows(), kTileRows)));
  const Job job{product, locator, epilogue,
                Blocking::of(part, product.columns, product.segments * product.length, kTileRows, kTilePanels, unit,
                             block_bytes)};
  threads.share(job.blocking.pieces(), job.blocking.work(kTileRows), multiply_pieces, &job);
}

template <int Segments, bool Padded, bool Skips, typename Locate>
inline void locate_rows(const void* data, const Product& product, Index batch, Index row, int rows,
                        const float** segments) {
  static_assert(Segments <= kMostSegments);
  const Locate locate = *static_cast<const Locate*>(data);
  const float* const left = product.left;
  const float* const zeros = product.zeros;
  for (int i = 0; i < rows; ++i) {
    Index offsets[Segments];
    locate(batch, row + i, offsets);
#pragma GCC unroll 9
    for (int k = 0; k < Segments; ++k)
      segments[k * kTileRows + i] = Padded && offsets[k] < 0 ? zeros : left + offsets[k];
  }
  // Most taps of a widely dilated window miss a small image altogether.
  for (int k = 0; Padded && Skips && k < Segments; ++k) {
    int outside = 0;
    while (outside < rows && segments[k * kTileRows + outside] == zeros) ++outside;
    if (outside == rows) segments[k * kTileRows] = nullptr;
  }
}

template <typename Finish, typename Sum>
inline void finish_rows(const void* data, Index batch, Index row, int rows, Index first, Index last, const void* sums,
                        Index stride) {
  // A copy, which the epilogue's stores cannot be taken to change.
  const Finish finish = *static_cast<const Finish*>(data);
  for (int i = 0; i < rows; ++i) finish(batch, row + i, first, last, static_cast<const Sum*>(sums) + i * stride);
}

template <typename Sum = float, typename Finish>
inline Epilogue epilogue_of(const Finish& finish) {
  return {&finish, finish_rows<Finish, Sum>};
}

// `zeros` is nullptr if no segment is padding. Columns is 0 if their number is open. Padding is skipped only if the
// weights are known to be Finite, since zero times infinity is NaN.
template <int Segments, int LeastRows, int MostRows, Index Columns, int Finite, Index BlockBytes = kBlockBytes,
          typename Zeros, typename Locate, typename Finish>
inline void contract(Threads& threads, const Part& part, Index columns, Index length, const float* left,
                     const float* right, Zeros zeros, Locate locate, Finish finish) {
  const auto multiply = multiply_strip<strip_rows(LeastRows, MostRows, true), strip_rows(LeastRows, MostRows, false),
                                       widths_for(Columns)>;
  run_blocks(threads, {multiply, part, columns, Segments, length, left, right, zeros},
             {&locate, locate_rows < Segments, !kSame<Zeros, decltype(nullptr)>, Finite != 0, Locate > },
             epilogue_of(finish), BlockBytes);
}

// One row against weights that are too few to share among threads. Inlined at constant sizes, it has no overhead.
template <int Columns, int Length, typename Finish>
INGOT_INLINE inline void contract_row(Threads&, const float* left, const float* right, Finish finish) {
  // The tiles are as even as can be, since each step of a narrow one waits for the last. Twelve sums leave registers
  // for the operands on any processor.
  constexpr int kPanels = ceil_quotient(Columns, kPanel);
  constexpr int kMost = ceil_quotient(kPanels, ceil_quotient(kPanels, 12 / kPanelVectors)), kRest = kPanels % kMost;
  alignas(64) float sums[kMost * kPanel];
  Strip strip{&left, 1, Length, sums, 0, 0, 0};
  for (Index first = 0; first < (kPanels - kRest) * kPanel; first += kMost * kPanel) {
    sum_tile<1, kMost * kPanelVectors, false>(strip, right + first * Length, sums);
    finish(0, 0, first, smaller(first + kMost * kPanel, Columns), sums);
  }
  if constexpr (kRest > 0) {
    constexpr Index kFirst = (kPanels - kRest) * kPanel;
    sum_tile<1, kRest * kPanelVectors, false>(strip, right + kFirst * Length, sums);
    finish(0, 0, kFirst, Columns, sums);
  }
}

// The most outputs side by side, up to `most`, that leave little of a line of `length` to be computed twice.
constexpr int width_for(int most, int length) {
  int best = most < length ? most : length;
  for (int width = best - 1; 3 * width >= 2 * most; --width) {
    if (ceil_quotient(length, width) * (4 * width + 1) < ceil_quotient(length, best) * (4 * best + 1)) best = width;
  }
  return best;
}

// The sizes of a convolution on two axes, for the routines that work on whole images.
struct Images {
  Index count;
  Index height;
  Index width;
  Index channels;
  Index result_height;
  Index result_width;
  Index columns;
  Index top;  // Padding.
  Index left;
};

}  // namespace
}  // namespace ingot_runtime
