// Slices of an operand in shared memory, as the tensor cores read them. A slice is 64 bytes deep.
#pragma once

#include "instructions.h"
#include "tile.h"

namespace ingot_runtime {
namespace {

using Chunk = Quad<uint32_t>;
constexpr int kChunksDeep = 4;

template <int Lines>
using SliceMemory = Chunk[Lines * kChunksDeep];

// A slice is kept as its operand lies in global memory: by lines, or else by steps in depth. Bytes are always kept by
// lines, since no instruction transposes them.
template <int Lines, typename Source>
class SharedSlice {
  using T = typename Source::Stored;
  static constexpr int kEach = sizeof(Chunk) / sizeof(T);  // Elements in a chunk.
  static constexpr bool kByLines = Source::kAlongDepth || sizeof(T) == 1;
  static constexpr unsigned kWidth = kByLines ? kChunksDeep : Lines / kEach, kChunks = Lines * kChunksDeep;
  static constexpr int kTurns = (kChunks + kBlockThreads - 1) / kBlockThreads;

 public:
  // Starts to fill it from the depth k. What lies outside the operand, which must not be empty, is its fill.
  INGOT_DEVICE static void fetch(Chunk* slice, const Source& source, Index k, Index end) {
    each_chunk([&](int, int line, int step, unsigned at) {
      fetch_chunk(slice + at, source, source.first + line, k + step, end);
    });
  }

  // The same for one slice after another, which may need no more arithmetic than moving a pointer on.
  class Reader {
   public:
    INGOT_DEVICE Reader(const Source& source, Index begin) : source_(source) {
      if constexpr (kSteps) {
        stride_ = source.offset(0, kChunksDeep * kEach) - source.offset(0, 0);
        each_chunk([&](int turn, int line, int step, unsigned) {
          // Lines past the last repeat earlier ones, since their sums are dropped.
          const Index own = smaller(source.first + line, source.lines - (kByLines ? 1 : kEach));
          from_[turn] = source.elements + source.offset(own, begin + step);
        });
      }
    }

    INGOT_DEVICE void fetch(Chunk* slice, Index k, Index end) {
      if constexpr (kSteps) {
        const auto depth = static_cast<int>(smaller(end - k, kChunksDeep * kEach));
        each_chunk([&](int turn, int, int step, unsigned at) {
          ingot_device::copy_async(slice + at, reinterpret_cast<const Chunk*>(from_[turn]), step < depth);
          from_[turn] += stride_;
        });
      } else {
        SharedSlice::fetch(slice, source_, k, end);
      }
    }

   private:
    static constexpr bool kSteps = kByLines == Source::kAlongDepth && Source::kSpan == Span::slices;

    const Source& source_;
    const T* from_[kTurns] = {};
    Index stride_ = 0;
  };

  // The four squares of a left operand that start at this chunk, and `line` lines after the warp's `first`.
  INGOT_DEVICE static void read_left(uint32_t (&words)[4], const Chunk* slice, unsigned first, int line, int chunk) {
    read<2>(words, slice, first, line, chunk);
  }

  // The whole depth of eight lines of a right operand.
  INGOT_DEVICE static void read_right(uint32_t (&words)[4], const Chunk* slice, unsigned first, int line) {
    read<1>(words, slice, first, line, 0);
  }

 private:
  // The chunks of each row are shuffled, so that those of a square are all in different banks.
  INGOT_DEVICE static unsigned place(unsigned row, unsigned chunk) {
    constexpr unsigned kSpan = kWidth < 8 ? kWidth : 8, kSpread = !kByLines && sizeof(T) == 4 ? 2 : 1;
    return row * kWidth + (chunk ^ (row * kSpread / (8 / kSpan) % kSpan));
  }

  // Calls visit(turn, line, step in depth, place) for each of this thread's.
  template <typename Visit>
  INGOT_DEVICE static void each_chunk(Visit visit) {
    if (kChunks < kBlockThreads && threadIdx.x >= kChunks) return;
    const unsigned chunk = threadIdx.x % kWidth;
    INGOT_UNROLL
    for (int turn = 0; turn < kTurns; ++turn) {
      const unsigned row = threadIdx.x / kWidth + turn * (kBlockThreads / kWidth);
      visit(turn, static_cast<int>(kByLines ? row : chunk * kEach), static_cast<int>(kByLines ? chunk * kEach : row),
            place(row, chunk));
    }
  }

  // What is known when compiling is added last, so that reads share their registers for addresses.
  template <unsigned Down>
  INGOT_DEVICE static void read(uint32_t (&words)[4], const Chunk* slice, unsigned first, int line, int chunk) {
    constexpr int kRow = kWidth;
    const unsigned lane = threadIdx.x % kWarp, down = lane / 8 % Down, deeper = lane / 8 / Down;
    if constexpr (kByLines) {
      const Chunk* const own = slice + (place(lane % 8, chunk + deeper) + (first + down * 8) * kWidth);
      ingot_device::load_matrices<false>(words, own + line * kRow);
    } else if constexpr (sizeof(T) == 2) {
      const unsigned square = (first + line) / 8 + down;
      const Chunk* const own = slice + (place(lane % 8, square % 8) + deeper * 8 * kWidth);
      ingot_device::load_matrices<true>(words, own + square / 8 * 8 + chunk * 8 * kRow);
    } else {
      INGOT_UNROLL
      for (int square = 0; square < 4; ++square) {
        const unsigned own = first + line + square % Down * 8 + lane / 4;
        const Chunk* const holder =
            slice + place(lane % 4, own / 4) + (chunk + square / static_cast<int>(Down)) * 4 * kRow;
        words[square] = ingot_device::load_shared(&holder->lanes[own % 4]);
      }
    }
  }

  INGOT_DEVICE static void fetch_chunk(Chunk* to, const Source& source, Index line, Index k, Index end) {
    if constexpr (kByLines == Source::kAlongDepth && Source::kSpan >= Span::line) {
      // Finding an offset even for a chunk that does not exist takes no branch.
      const Index at = source.offset(smaller(line, source.lines - 1), smaller(k, end - 1));
      const bool exists = line < source.lines && k < end && (Source::kSpan != Span::chunks || at >= 0);
      const auto* const from = reinterpret_cast<const Chunk*>(source.elements + (exists ? at : 0));
      if constexpr (Source::kSpan == Span::line) {
        const bool is_whole = (kByLines ? k + kEach <= end : line + kEach <= source.lines) && starts_chunk(from);
        is_whole || !exists ? ingot_device::copy_async(to, from, exists) : gather(to, source, line, k, end);
      } else {
        exists || source.fill == 0 ? ingot_device::copy_async(to, from, exists) : repeat(to, source.fill);
      }
    } else {
      gather(to, source, line, k, end);
    }
  }

  INGOT_DEVICE static void gather(Chunk* to, const Source& source, Index line, Index k, Index end) {
    struct alignas(Chunk) {
      T lanes[kEach];
    } gathered;
    INGOT_UNROLL
    for (int i = 0; i < kEach; ++i)
      gathered.lanes[i] = source.element(line + (kByLines ? 0 : i), k + (kByLines ? i : 0), end);
    *to = reinterpret<Chunk>(gathered);
  }

  INGOT_DEVICE static bool starts_chunk(const Chunk* from) {
    return reinterpret_cast<uintptr_t>(from) % sizeof(Chunk) == 0;
  }

  // Only bytes have a fill other than 0.
  INGOT_DEVICE static void repeat(Chunk* to, T fill) {
    const uint32_t word = static_cast<uint8_t>(fill) * 0x01010101U;
    *to = {{word, word, word, word}};
  }
};

}  // namespace
}  // namespace ingot_runtime
