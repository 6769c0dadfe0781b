// Products and convolutions whose weights are bytes or 16-bit floats. The blocking and the callbacks are those of
// contraction.h. Lengths in depth are counted in bytes of the left operand, so that all types share the loops.
//
// A tile needs each row to lie together. One that does is read in place. Otherwise its segments are first copied side
// by side, a stretch at a time, which costs little beside multiplying them by a whole block.
#pragma once

#include "contraction.h"
#include "narrow_strip.h"
#include "row_streams.h"

namespace ingot_runtime {
namespace {

struct NarrowJob;

struct NarrowTile {
  void (*take_pieces)(const void* job, Index next, Index end, int task);
  void (*multiply)(NarrowStrip& strip, int rows, const int8_t* weights, Index columns);
  int rows, panels;
};

struct NarrowJob {
  NarrowTile tile;
  Blocking blocking;
  Index segments, length;
  const uint8_t* left;
  const int8_t* right;
  const uint8_t* zeros;
  const void* locate;
  void (*find)(const NarrowJob& job, const Piece& piece, const uint8_t** starts);
  void (*join)(const uint8_t* const* starts, Index length, Index skipped, Index count, uint8_t* line);
  Epilogue epilogue;
};

// The bytes of a row that one line of a panel multiplies.
template <typename Left, typename Right>
constexpr Index kUnit = 4 * sizeof(Left) / sizeof(Right);

// Fills starts[row][segment].
template <int Segments, Index ElementBytes, bool Padded, typename Locate>
inline void find_segments(const NarrowJob& job, const Piece& piece, const uint8_t** starts) {
  static_assert(Segments <= kMostSegments);
  const Locate locate = *static_cast<const Locate*>(job.locate);
  const uint8_t *const left = job.left, *const zeros = job.zeros;
  const Index batch = piece.batch, first = piece.row, last = first + piece.rows;
  for (Index row = first; row < last; ++row, starts += Segments) {
    Index offsets[Segments];
    locate(batch, row, offsets);
#pragma GCC unroll 9
    for (int k = 0; k < Segments; ++k) starts[k] = Padded && offsets[k] < 0 ? zeros : left + offsets[k] * ElementBytes;
  }
}

// Copies `count` bytes of a row, from `skipped` bytes into the first of these segments, and fills up the last Unit with
// zeros. Short segments of a known Length need no call.
template <Index Length, Index Unit>
inline void join_segments(const uint8_t* const* starts, Index length, Index skipped, Index count, uint8_t* line) {
  __builtin_memset(line + (count - 1) / Unit * Unit, 0, Unit);
  for (; count > 0; ++starts, skipped = 0) {
    const Index bytes = smaller(length - skipped, count);
    if (Length > 0 && bytes == Length) {
      __builtin_memcpy(line, *starts, Length);
    } else {
      __builtin_memcpy(line, *starts + skipped, static_cast<size_t>(bytes));
    }
    line += bytes;
    count -= bytes;
  }
}

// The starts of many segments take room on the stack, which shorter stretches make up for.
constexpr int kFewSegments = 16;

template <Index Unit, bool ManySegments>
inline void multiply_narrow_pieces(const void* data, Index next, Index end, int) {
  constexpr Index kLongest = ManySegments ? kLongestStretch / 2 : kLongestStretch;
  const NarrowJob& job = *static_cast<const NarrowJob*>(data);
  const Index length = job.length, depth = job.segments * length;
  // Long segments are read in place, so no stretch crosses from one to the next.
  const Index run = length % Unit == 0 && length >= kLongestStretch / 2 ? length : larger(depth, 1);
  const Index stretch = ceil_quotient(ceil_quotient(run, ceil_quotient(run, kLongest)), 64) * 64;
  const uint8_t* starts[kMostStripRows * (ManySegments ? kMostSegments : kFewSegments)];
  alignas(64) uint8_t lines[kMostStripRows][kLongest];
  NarrowStrip strip;
  if (depth == 0) __builtin_memset(strip.sums, 0, sizeof strip.sums);
  strip.panel_bytes = job.blocking.lines * kAlignment;
  strip.prefetch_step = job.blocking.prefetch_step();
  job.blocking.for_each(next, end, [&](const Piece& piece) INGOT_INLINE {
    const int8_t* weights = job.right + piece.weights;
    job.find(job, piece, starts);
    strip.prefetch = reinterpret_cast<uintptr_t>(weights) + piece.prefetch;
    Index done = 0, segment = 0, skipped = 0;
    do {
      const Index count = smaller(stretch, run == length ? length - skipped : depth - done);
      const bool lies_together = count % Unit == 0 && skipped + count <= length;
      for (int row = 0; row < piece.rows; ++row) {
        const uint8_t* const* own = starts + row * job.segments + segment;
        if (!lies_together) job.join(own, length, skipped, count, lines[row]);
        strip.rows[row] = lies_together ? *own + skipped : lines[row];
      }
      strip.lines = ceil_quotient(count, Unit);
      strip.resumes = done > 0;
      if (count > 0)
        job.tile.multiply(strip, piece.rows, weights + done * (kAlignment / Unit), piece.last - piece.first);
      done += count;
      for (skipped += count; skipped >= length && done < depth; skipped -= length) ++segment;
    } while (done < depth);
    job.epilogue(piece.batch, piece.row, piece.rows, piece.first, piece.last, strip.sums);
  });
}

// The first tile of the table that is built here, and that the processor can run. One that is taller than a strip is
// only for a Large product.
template <typename Left, typename Right, int Segments, int LeastRows, int MostRows, Index Columns, bool Portable,
          bool Large>
INGOT_INLINE inline NarrowTile pick_tile([[maybe_unused]] unsigned extensions) {
// NOLINTBEGIN(bugprone-macro-parentheses): the name of a template takes none.
#define INGOT_TRY_NARROW_TILE(type, header, needs, left, right, sums, width, step, rows, panels)              \
  if constexpr (Has::needs.is_compiled(Portable) && kSame<Left, Types::left> && kSame<Right, Types::right>) { \
    using Tile = type<Left, Right>;                                                                           \
    if constexpr ((rows) <= kMostStripRows) {                                                                 \
      constexpr int kFewest = strip_rows(LeastRows, MostRows, true, rows),                                    \
                    kMost = strip_rows(LeastRows, MostRows, false, rows);                                     \
      if (Has::needs.is_usable(extensions)) {                                                                 \
        return {multiply_narrow_pieces<kUnit<Left, Right>, (Segments > kFewSegments)>,                        \
                multiply_narrow_strip<Tile, kFewest, kMost, panels, Columns>, rows, panels};                  \
      }                                                                                                       \
    } else if constexpr (Large) {                                                                             \
      if (Has::needs.is_usable(extensions)) return {Tile::take_pieces, nullptr, rows, panels};                \
    }                                                                                                         \
  }
  // NOLINTEND(bugprone-macro-parentheses)
  INGOT_CPU_TILES(INGOT_TRY_NARROW_TILE)
  __builtin_unreachable();
}

// `zeros` is a segment of what padding holds, or nullptr if there is none. Length and Columns are 0 if they are open.
template <typename Left, typename Right, bool Portable, bool Large, int Segments, Index Length, int LeastRows,
          int MostRows, Index Columns, Index BlockBytes = kBlockBytes, typename Zeros, typename Locate, typename Finish>
inline void contract_narrow(Threads& threads, const Part& part, Index columns, Index length, const void* left,
                            const void* right, Zeros zeros, Locate locate, Finish finish) {
  static_assert(!Large || Segments <= kMostTallSegments);
  constexpr Index kBytes = sizeof(Left), kKnownLength = Length * kBytes < kLongestStretch / 2 ? Length * kBytes : 0;
  if (part.last_batch == part.first_batch || part.rows() == 0 || columns == 0) return;
  const NarrowTile tile =
      pick_tile<Left, Right, Segments, LeastRows, MostRows, Columns, Portable, Large>(threads.extensions);
  const Index lines = ceil_quotient(Segments * length * kBytes, kUnit<Left, Right>);
  if constexpr (kSame<Left, float> && Segments == 1 && LeastRows == 1 && kSame<Zeros, decltype(nullptr)>) {
    const Index bytes = ceil_quotient(columns, kPanel) * lines * kAlignment, batch = part.first_batch;
    if (part.rows() == 1 && part.last_batch == batch + 1 && length % 2 == 0 && bytes >= kLeastStreamedBytes) {
      Index offset = 0;
      locate(batch, part.first_row, &offset);
      return stream_row<Right>(
          threads, {columns, lines, static_cast<const uint8_t*>(left) + offset * kBytes,
                    static_cast<const int8_t*>(right) + batch * bytes, batch, part.first_row, epilogue_of(finish)});
    }
  }
  const Index unit = larger(tile.panels, part.rows() <= 2 ? 2 : 1);
  const void* const padding = zeros;
  const NarrowJob job{tile,
                      Blocking::of(part, columns, lines, tile.rows, tile.panels, unit, BlockBytes),
                      Segments,
                      length * kBytes,
                      static_cast<const uint8_t*>(left),
                      static_cast<const int8_t*>(right),
                      static_cast<const uint8_t*>(padding),
                      &locate,
                      find_segments<Segments, kBytes, !kSame<Zeros, decltype(nullptr)>, Locate>,
                      join_segments<kKnownLength, kUnit<Left, Right>>,
                      epilogue_of<SumOf<Left>>(finish)};
  threads.share(job.blocking.pieces(), job.blocking.work(tile.rows), tile.take_pieces, &job);
}

// One row against weights that are too few to share among threads, as in a recurrence.
template <typename Left, typename Right, bool Portable, int Columns, int Length, typename Finish>
INGOT_INLINE inline void contract_narrow_row(Threads& threads, const void* left, const void* right, Finish finish) {
  constexpr Index kLine = kUnit<Left, Right>, kDepth = Length * Index{sizeof(Left)};
  const NarrowTile tile = pick_tile<Left, Right, 1, 1, 1, Columns, Portable, false>(threads.extensions);
  const auto* const row = static_cast<const uint8_t*>(left);
  alignas(64) uint8_t line[kLongestStretch];
  NarrowStrip strip;
  strip.panel_bytes = ceil_quotient(kDepth, kLine) * kAlignment;
  strip.prefetch = reinterpret_cast<uintptr_t>(right);
  strip.prefetch_step = 0;
  for (Index first = 0; first < Columns; first += kBlockColumns) {
    const Index last = smaller(first + kBlockColumns, Columns);
    const int8_t* weights = static_cast<const int8_t*>(right) + first / kPanel * strip.panel_bytes;
    for (Index done = 0; done < kDepth; done += kLongestStretch) {
      const Index count = smaller(kDepth - done, kLongestStretch);
      if (count % kLine != 0) join_segments<0, kLine>(&row, kDepth, done, count, line);
      strip.rows[0] = count % kLine != 0 ? line : row + done;
      strip.lines = ceil_quotient(count, kLine);
      strip.resumes = done > 0;
      tile.multiply(strip, 1, weights + done * (kAlignment / kLine), last - first);
    }
    finish(0, 0, first, last, reinterpret_cast<const SumOf<Left>*>(strip.sums));
  }
}

}  // namespace
}  // namespace ingot_runtime
