// Products and convolutions of u8 by i8, with i32 sums. The blocking and the callbacks are those of contraction.h.
//
// A tile needs each row to lie together. One that does is read in place. Otherwise its segments are first copied side
// by side, a stretch at a time, which costs little beside multiplying them by a whole block.
#pragma once

#include "byte_strip.h"
#include "contraction.h"

namespace ingot_runtime {
namespace {

// Names a tile in a way that lets its header come after this one.
template <typename Tile, typename>
struct Later {
  using Type = Tile;
};

struct ByteTile {
  void (*multiply)(ByteStrip& strip, int rows, const int8_t* weights, Index columns);
  int rows, panels;
};

// The first tile of the table that is built here, and that the processor can run.
template <int LeastRows, int MostRows, Index Columns, bool PicksTile, typename Left = uint8_t>
INGOT_INLINE inline ByteTile pick_byte_tile([[maybe_unused]] unsigned extensions) {
#define INGOT_TRY_BYTE_TILE(type, header, needs, left, right, sums, width, step, rows, panels) \
  if constexpr (Has::needs && kSame<Left, Types::left>) {                                      \
    using Tile = typename Later<type, Left>::Type;                                             \
    if constexpr (Tile::kNeeds == 0 || PicksTile) {                                            \
      constexpr int kFewest = strip_rows(LeastRows, MostRows, true, rows),                     \
                    kMost = strip_rows(LeastRows, MostRows, false, rows);                      \
      if ((Tile::kNeeds & ~extensions) == 0)                                                   \
        return {multiply_byte_strip<Tile, kFewest, kMost, panels, Columns>, rows, panels};     \
    }                                                                                          \
  }
  INGOT_CPU_TILES(INGOT_TRY_BYTE_TILE)
  __builtin_unreachable();
}

struct ByteJob {
  ByteTile tile;
  Blocking blocking;
  Index segments, length;
  const uint8_t* left;
  const int8_t* right;
  const uint8_t* zeros;
  const void* locate;
  void (*find)(const ByteJob& job, const Piece& piece, const uint8_t** starts);
  void (*join)(const uint8_t* const* starts, Index length, Index skipped, Index count, uint8_t* line);
  EpilogueOf<int32_t> epilogue;
};

// Fills starts[row][segment].
template <int Segments, bool Padded, typename Locate>
inline void find_segments(const ByteJob& job, const Piece& piece, const uint8_t** starts) {
  static_assert(Segments <= kMostSegments);
  const Locate locate = *static_cast<const Locate*>(job.locate);
  const uint8_t *const left = job.left, *const zeros = job.zeros;
  const Index batch = piece.batch, first = piece.row, last = first + piece.rows;
  for (Index row = first; row < last; ++row, starts += Segments) {
    Index offsets[Segments];
    locate(batch, row, offsets);
#pragma GCC unroll 9
    for (int k = 0; k < Segments; ++k) starts[k] = Padded && offsets[k] < 0 ? zeros : left + offsets[k];
  }
}

// Copies `count` bytes of a row, from `skipped` bytes into the first of these segments. Short ones of a known Length
// need no call.
template <Index Length>
inline void join_segments(const uint8_t* const* starts, Index length, Index skipped, Index count, uint8_t* line) {
  store(reinterpret_cast<int32_t*>(line) + (count - 1) / 4, 0);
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

inline void multiply_byte_pieces(const void* data, Index next, Index end, int) {
  const ByteJob& job = *static_cast<const ByteJob*>(data);
  const Index length = job.length, depth = job.segments * length;
  // Long segments are read in place, so no stretch crosses from one to the next.
  const Index run = length % 4 == 0 && length >= kLongestStretch / 2 ? length : larger(depth, 1);
  const Index stretch = ceil_quotient(ceil_quotient(run, ceil_quotient(run, kLongestStretch)), 64) * 64;
  const uint8_t* starts[kMostByteRows * kMostSegments];
  alignas(64) uint8_t lines[kMostByteRows][kLongestStretch];
  ByteStrip strip;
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
      const bool lies_together = count % 4 == 0 && skipped + count <= length;
      for (int row = 0; row < piece.rows; ++row) {
        const uint8_t* const* own = starts + row * job.segments + segment;
        if (!lies_together) job.join(own, length, skipped, count, lines[row]);
        strip.rows[row] = lies_together ? *own + skipped : lines[row];
      }
      strip.quads = ceil_quotient(count, 4);
      strip.resumes = done > 0;
      if (count > 0) job.tile.multiply(strip, piece.rows, weights + done * kPanel, piece.last - piece.first);
      done += count;
      for (skipped += count; skipped >= length && done < depth; skipped -= length) ++segment;
    } while (done < depth);
    job.epilogue(piece.batch, piece.row, piece.rows, piece.first, piece.last, strip.sums);
  });
}

// `zeros` is a segment of what padding holds, or nullptr if there is none. Length and Columns are 0 if they are open.
template <int Segments, Index Length, int LeastRows, int MostRows, Index Columns, bool PicksTile, typename Zeros,
          typename Locate, typename Finish>
inline void contract_bytes(Threads& threads, const Part& part, Index columns, Index length, const uint8_t* left,
                           const int8_t* right, Zeros zeros, Locate locate, Finish finish) {
  if (part.last_batch == part.first_batch || part.rows() == 0 || columns == 0) return;
  const ByteTile tile = pick_byte_tile<LeastRows, MostRows, Columns, PicksTile>(threads.extensions);
  const Index lines = ceil_quotient(Segments * length, 4), unit = larger(tile.panels, part.rows() <= 2 ? 2 : 1);
  const ByteJob job{tile,
                    Blocking::of(part, columns, lines, tile.rows, tile.panels, unit),
                    Segments,
                    length,
                    left,
                    right,
                    zeros,
                    &locate,
                    find_segments<Segments, !kSame<Zeros, decltype(nullptr)>, Locate>,
                    join_segments<(Length < kLongestStretch / 2 ? Length : 0)>,
                    epilogue_of<int32_t>(finish)};
  threads.share(job.blocking.pieces(), job.blocking.work(tile.rows), multiply_byte_pieces, &job);
}

}  // namespace
}  // namespace ingot_runtime
