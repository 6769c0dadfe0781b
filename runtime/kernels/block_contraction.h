// Products by weights of 2, 4 or 8 bits, which have a scale and a zero point for each block of the depth.
//
// The codes are packed as [columns / 16][lines][16] words. The lowest bits of a word's four bytes are four steps in
// depth of one column, the next bits the next four, and so on. So a shift and a mask make bytes of them. The scales and
// the zero points are [columns / 16][blocks][16].
//
// A few rows read the codes as they lie, at the speed of memory. For more, a stretch of a panel is first unpacked into
// L1.
#pragma once

#include "block_tile.h"
#include "contraction.h"
#include "widen.h"

namespace ingot_runtime {
namespace {

struct BlockWeights {
  Index columns, blocks;
  const uint8_t* codes;
  const void *scales, *zeros;
};

// For many rows, a piece of work is a band of them against this many columns.
constexpr Index kBandRows = 132, kPieceColumns = 32;
// For few, it is a panel from each of several streams that lie far apart, since a core reads those faster than one.
constexpr int kFewBlockRows = 3, kBlockStreams = 4;

struct BlockJob {
  BlockWeights weights;
  Index rows, band_rows;
  const void* left;
  // The sums of each stream are [kFewBlockRows][kPieceColumns].
  void (*multiply_few)(const BlockJob& job, Index panel, Index apart, int streams, float* sums);
  void (*multiply_many)(const BlockJob& job, Index row, Index rows, Index panel, Index panels, float* sums);
  Epilogue epilogue;
};

constexpr Index kStreamSums = kFewBlockRows * kPieceColumns;

inline void multiply_block_streams(const void* data, Index next, Index end, int) {
  const BlockJob& job = *static_cast<const BlockJob*>(data);
  const Index panels = ceil_quotient(job.weights.columns, kPanel), apart = ceil_quotient(panels, kBlockStreams);
  alignas(64) float sums[kBlockStreams * kStreamSums];
  for (; next < end; ++next) {
    int streams = 0;
    for (; next + streams * apart < panels; ++streams) {
      for (Index row = 0; row < job.rows; ++row)
        __builtin_memset(sums + streams * kStreamSums + row * kPieceColumns, 0, kPanel * sizeof(float));
    }
    job.multiply_few(job, next, apart, streams, sums);
    for (int i = 0; i < streams; ++i) {
      const Index first = (next + i * apart) * kPanel, last = smaller(first + kPanel, job.weights.columns);
      job.epilogue(0, 0, static_cast<int>(job.rows), first, last, sums + i * kStreamSums, kPieceColumns);
    }
  }
}

inline void multiply_block_bands(const void* data, Index next, Index end, int) {
  const BlockJob& job = *static_cast<const BlockJob*>(data);
  const Index groups = ceil_quotient(job.weights.columns, kPieceColumns);
  alignas(64) float sums[kBandRows * kPieceColumns];
  for (; next < end; ++next) {
    const Index row = next / groups * job.band_rows, rows = smaller(job.band_rows, job.rows - row);
    const Index first = next % groups * kPieceColumns, last = smaller(first + kPieceColumns, job.weights.columns);
    __builtin_memset(sums, 0, rows * kPieceColumns * sizeof(float));
    job.multiply_many(job, row, rows, first / kPanel, ceil_quotient(last - first, kPanel), sums);
    job.epilogue(0, row, static_cast<int>(rows), first, last, sums, kPieceColumns);
  }
}

// Bands are about equal, and are whole strips of `tile_rows`.
INGOT_NOINLINE inline void run_block_job(Threads& threads, BlockJob job, Index block, Index few, Index tile_rows) {
  if (job.rows == 0) return;
  const Index columns = job.weights.columns,
              work = (smaller(job.rows, kBandRows) + 1) * job.weights.blocks * block / kLanes;
  if (job.rows <= few) {
    return threads.share(ceil_quotient(columns, kPanel * kBlockStreams), work * kPanel * kBlockStreams,
                         multiply_block_streams, &job);
  }
  const Index strips = ceil_quotient(job.rows, tile_rows);
  job.band_rows = ceil_quotient(strips, ceil_quotient(strips, kBandRows / tile_rows)) * tile_rows;
  threads.share(ceil_quotient(job.rows, job.band_rows) * ceil_quotient(columns, kPieceColumns), work * kPieceColumns,
                multiply_block_bands, &job);
}

// One block of one panel, and by a step of `next`, those after it.
template <int Bits, int Block, typename Scale, typename Zero>
struct PanelBlock {
  static constexpr int kBits = Bits, kFields = 8 / Bits;
  static constexpr Index kBytes = Block * Bits / 8 * kPanel;

  const BlockWeights& weights;
  Index at;  // Counted over all panels.

  INGOT_INLINE Words words(int line, int vector) const {
    return load(reinterpret_cast<const int32_t*>(weights.codes + at * kBytes) + line * kPanel + vector * kLanes,
                Whole{});
  }
  // Four steps in depth, as bytes.
  INGOT_INLINE Words quad(int step, int vector) const {
    const auto all = reinterpret<Vector<uint32_t>>(words(step / kFields, vector));
    return reinterpret<Words>(all >> step % kFields * Bits & 0x01010101U * ((1U << Bits) - 1));
  }
  INGOT_INLINE Vector<float> scale(int vector) const {
    return load_as_floats<Scale>(weights.scales, at * kPanel + vector * kLanes, Whole{});
  }
  INGOT_INLINE Vector<float> zero([[maybe_unused]] int vector) const {
    if constexpr (kSame<Zero, void>) {
      return splat(static_cast<float>(1 << (Bits - 1)));
    } else {
      return load_as_floats<Zero>(weights.zeros, at * kPanel + vector * kLanes, Whole{});
    }
  }
  // The code less its zero point.
  INGOT_INLINE Vector<float> centred(int step, int byte, int vector, Vector<float> centre) const {
    const auto all = reinterpret<Vector<uint32_t>>(words(step / kFields, vector));
    return convert<float>(reinterpret<Words>(all >> (step % kFields * Bits + byte * 8) & ((1U << Bits) - 1))) - centre;
  }
  // The weights that lie this many bytes of codes ahead. The addresses are integers, as they may pass the end.
  INGOT_INLINE void prefetch(Index ahead) const {
    const uintptr_t codes = reinterpret_cast<uintptr_t>(weights.codes) + at * kBytes + ahead;
#pragma GCC unroll 16
    for (Index byte = 0; byte < kBytes; byte += kAlignment)
      __builtin_prefetch(reinterpret_cast<const void*>(codes + byte));
    const uintptr_t scales = reinterpret_cast<uintptr_t>(weights.scales);
    __builtin_prefetch(reinterpret_cast<const void*>(scales + (at + 2 * ahead / kBytes) * kPanel * sizeof(Scale)));
  }
};

// The same, unpacked.
template <int Bits, int Block>
struct UnpackedBlock {
  static constexpr int kBits = Bits;

  Words quads[Block / 4][kPanelVectors];
  Vector<float> scales[kPanelVectors], zeros[kPanelVectors];

  INGOT_INLINE Words quad(int step, int vector) const { return quads[step][vector]; }
  INGOT_INLINE Vector<float> scale(int vector) const { return scales[vector]; }
  INGOT_INLINE Vector<float> zero(int vector) const { return zeros[vector]; }
};

// A block of a row of the left operand. These are stored by strips, and in each strip by blocks and then by rows.
template <int Block>
struct LeftBlock {
  int32_t quads[Block / 4];
  float scale, negated_sum;
};
static_assert(sizeof(LeftBlock<16>) == 4 * (4 + kBlockTerms));

// The sums of products over a block, exactly. A tile that takes only 4 bits of a code takes the halves in turn.
template <typename Tile, int Rows, int Block, typename Source, typename Use>
INGOT_INLINE inline void sum_block(const LeftBlock<Block>* left, const Source& right, Use use) {
  constexpr int kHalves = Source::kBits > Tile::kCodeBits ? 2 : 1, kSteps = smaller(Block, 32) / 4;
  constexpr int kRuns = kHalves * Block / 4 / kSteps;
  constexpr int32_t kFlip = Source::kBits == 8 && Tile::kTakesSignedCodes ? -0x7f7f7f80 : 0;
  Words earlier[Rows][kPanelVectors];
#pragma GCC unroll 2
  for (int run = 0; run < kRuns; ++run) {
    typename Tile::Partial partial[Rows][kPanelVectors];
    const int half = run % kHalves, start = run / kHalves * kSteps;
#pragma GCC unroll 8
    for (int step = 0; step < kSteps; ++step) {
      Words codes[kPanelVectors];
#pragma GCC unroll 4
      for (int i = 0; i < kPanelVectors; ++i) {
        codes[i] = right.quad(start + step, i) ^ kFlip;
        if constexpr (kHalves == 2) codes[i] = codes[i] >> 4 * half & 0x0f0f0f0f;
      }
#pragma GCC unroll 12
      for (int row = 0; row < Rows; ++row) {
        const Words bytes = splat(load(left[row].quads + start + step));
#pragma GCC unroll 4
        for (int i = 0; i < kPanelVectors; ++i)
          partial[row][i] = step == 0 ? Tile::first(codes[i], bytes) : Tile::add(partial[row][i], codes[i], bytes);
      }
    }
#pragma GCC unroll 32
    for (int i = 0; i < Rows * kPanelVectors; ++i) {
      const int row = i / kPanelVectors, vector = i % kPanelVectors;
      Words total = Tile::total(partial[row][vector]) * (half == 0 ? 1 : 16);
      if (run > 0) total += earlier[row][vector];
      if (run + 1 < kRuns) {
        earlier[row][vector] = total;
      } else {
        use(row, vector, total, right.zero(vector) - (kFlip != 0 ? 128.0F : 0.0F));
      }
    }
  }
}

template <typename Tile, int Rows, int Block, typename Source>
INGOT_INLINE inline void add_block(const LeftBlock<Block>* left, const Source& right, float* sums) {
  sum_block<Tile, Rows>(left, right, [&](int row, int vector, Words total, Vector<float> zero) INGOT_INLINE {
    const Vector<float> centred = fma(zero, splat(load(&left[row].negated_sum)), convert<float>(total));
    float* const sum = sums + row * kPieceColumns + vector * kLanes;
    store(sum, fma(centred, right.scale(vector) * load(&left[row].scale), load(sum, Whole{})), Whole{});
  });
}

// Calls body(block, source, sums) for each block of each stream, taking the streams in turn.
template <typename Source, typename Body>
INGOT_INLINE inline void for_streams(const BlockJob& job, Index panel, Index apart, int streams, float* sums,
                                     Body body) {
  const BlockWeights weights = job.weights;  // A copy, which the stores cannot be taken to change.
  for (Index block = 0; block < weights.blocks; ++block) {
    for (int i = 0; i < streams; ++i) {
      const Source right{weights, (panel + i * apart) * weights.blocks + block};
      right.prefetch(kStreamAhead / 2);
      body(block, right, sums + i * kStreamSums);
    }
  }
}

template <typename Tile, int Rows, int Bits, int Block>
INGOT_NOINLINE void add_unpacked(const LeftBlock<Block>* left, const UnpackedBlock<Bits, Block>* right, Index count,
                                 float* sums) {
  for (Index block = 0; block < count; ++block) {
    // The sums must stay in their own memory. GCC would keep a copy of them on the stack.
    __asm__("" : "+r"(sums));
    add_block<Tile, Rows>(left + block * Rows, right[block], sums);
  }
}

// Calls body(Count<rows>{}), for a number of rows from 1 to Most.
template <int Number>
struct Count {
  static constexpr int kValue = Number;
};
template <int Most, typename Body>
INGOT_INLINE inline void with_count(Index rows, Body body) {
  if constexpr (Most > 1) {
    if (rows < Most) return with_count<Most - 1>(rows, body);
  }
  body(Count<Most>{});
}

template <typename Tile, int MostRows, int Block, typename Source>
inline void stream_byte_blocks(const BlockJob& job, Index panel, Index apart, int streams, float* sums) {
  const auto* const left = static_cast<const LeftBlock<Block>*>(job.left);
  with_count<MostRows>(job.rows, [&](auto count) {
    constexpr int kRows = decltype(count)::kValue;
    for_streams<Source>(job, panel, apart, streams, sums,
                        [&](Index block, const Source& right, float* own)
                            INGOT_INLINE { add_block<Tile, kRows>(left + block * kRows, right, own); });
  });
}

template <typename Tile, int TileRows, int MostRows, int Block, typename Source>
inline void multiply_byte_blocks(const BlockJob& job, Index first_row, Index rows, Index first_panel, Index panels,
                                 float* sums) {
  constexpr Index kStretch = 640 / Block;
  const Index blocks = job.weights.blocks;
  const auto* const left = static_cast<const LeftBlock<Block>*>(job.left) + first_row * blocks;
  UnpackedBlock<Source::kBits, Block> unpacked[kStretch];
  for (Index panel = first_panel; panel < first_panel + panels; ++panel, sums += kPanel) {
    for (Index done = 0; done < blocks; done += kStretch) {
      const Index count = smaller(kStretch, blocks - done);
      for (Index block = 0; block < count; ++block) {
        const Source source{job.weights, panel * blocks + done + block};
        source.prefetch(kStretch * Source::kBytes);
        for (int i = 0; i < kPanelVectors; ++i) {
#pragma GCC unroll 8
          for (int step = 0; step < Block / 4; ++step) unpacked[block].quads[step][i] = source.quad(step, i);
          unpacked[block].scales[i] = source.scale(i);
          unpacked[block].zeros[i] = source.zero(i);
        }
      }
      for (Index row = 0; row < rows; row += TileRows) {
        with_count<smaller(TileRows, MostRows)>(rows - row, [&](auto strip) {
          constexpr int kRows = decltype(strip)::kValue;
          add_unpacked<Tile, kRows>(left + row * blocks + done * kRows, unpacked, count, sums + row * kPieceColumns);
        });
      }
    }
  }
}

template <int Block>
INGOT_NOINLINE void lay_out_left(Threads& threads, Index rows, Index blocks, Index tile_rows, const uint8_t* bytes,
                                 const float* scales, LeftBlock<Block>* left) {
  parallel_for<1>(threads, rows, blocks * Block, [=](Index first, Index last) {
    for (Index row = first; row < last; ++row) {
      const Index top = row / tile_rows * tile_rows, height = smaller(tile_rows, rows - top);
      for (Index block = 0; block < blocks; ++block) {
        const uint8_t* const from = bytes + (row * blocks + block) * Block;
        LeftBlock<Block>& to = left[top * blocks + block * height + row - top];
        uint8_t lowered[Block];
        uint16_t sum = 0;
        for (int i = 0; i < Block; ++i) {
          lowered[i] = from[i] ^ 0x80U;
          sum = static_cast<uint16_t>(sum + from[i]);
        }
        __builtin_memcpy(to.quads, lowered, Block);
        store(&to.scale, load(scales + row * blocks + block));
        store(&to.negated_sum, static_cast<float>(128 * Block - sum));
      }
    }
  });
}

// The left operand is bytes less 128, with a scale for each block. Zero is void if every zero point is the middle code.
template <int Bits, int Block, typename Scale, typename Zero, int MostRows, bool Portable, typename Finish>
inline void contract_byte_blocks(Threads& threads, const BlockWeights& weights, Index rows, const uint8_t* left,
                                 const float* left_scales, int32_t* scratch, Finish finish) {
  using Source = PanelBlock<Bits, Block, Scale, Zero>;
  BlockJob job{weights, rows, 0, scratch, nullptr, nullptr, epilogue_of(finish)};
  Index tile_rows = 0;
// NOLINTBEGIN(bugprone-macro-parentheses): the name of a template takes none.
#define INGOT_TRY_BLOCK_TILE(type, header, needs, left, right, sums, width, step, rows, panels)                     \
  if constexpr (Has::needs.is_compiled(Portable)) {                                                                 \
    if (tile_rows == 0 && Has::needs.is_usable(threads.extensions)) {                                               \
      using Tile = type<Types::left, Types::right>;                                                                 \
      constexpr int kFew = smaller(smaller(kFewBlockRows, rows), MostRows);                                         \
      job.multiply_few = stream_byte_blocks<Tile, kFew, Block, Source>;                                             \
      if constexpr (MostRows > kFew) job.multiply_many = multiply_byte_blocks<Tile, rows, MostRows, Block, Source>; \
      tile_rows = rows;                                                                                             \
    }                                                                                                               \
  }
  // NOLINTEND(bugprone-macro-parentheses)
  INGOT_BLOCK_TILES(INGOT_TRY_BLOCK_TILE)
  lay_out_left(threads, rows, weights.blocks, tile_rows, left, left_scales,
               reinterpret_cast<LeftBlock<Block>*>(scratch));
  run_block_job(threads, job, Block, smaller(kFewBlockRows, tile_rows), tile_rows);
}

template <int Block, typename Source>
inline void stream_real_blocks(const BlockJob& job, Index panel, Index apart, int streams, float* sums) {
  const auto* const left = static_cast<const float*>(job.left);
  for_streams<Source>(job, panel, apart, streams, sums, [&](Index block, const Source& right, float* own) INGOT_INLINE {
    for (int i = 0; i < kPanelVectors; ++i, own += kLanes) {
      Vector<float> parts[4] = {};
      const Vector<float> zero = right.zero(i);
#pragma GCC unroll 32
      for (int k = 0; k < Block; ++k)
        parts[k % 4] = fma(right.centred(k / 4, k % 4, i, zero), splat(load(left + block * Block + k)), parts[k % 4]);
      store(own, fma(parts[0] + parts[1] + (parts[2] + parts[3]), right.scale(i), load(own, Whole{})), Whole{});
    }
  });
}

template <int MostRows, int Block, typename Source>
inline void multiply_real_blocks(const BlockJob& job, Index first_row, Index rows, Index first_panel, Index panels,
                                 float* sums) {
  const BlockWeights weights = job.weights;
  const Index depth = weights.blocks * Block;
  const float* const left = static_cast<const float*>(job.left) + first_row * depth;
  constexpr Index kStretch = larger(128 / Block, 1);
  alignas(64) float reals[kPieceColumns * kStretch * Block];
  const float* starts[kTileRows];
  for (Index done = 0; done < weights.blocks; done += kStretch) {
    const Index count = smaller(kStretch, weights.blocks - done);
    for (Index i = 0; i < panels * count * kPanelVectors; ++i) {
      const Index unit = i / kPanelVectors;
      const auto vector = static_cast<int>(i % kPanelVectors);
      const Source right{weights, (first_panel + unit / count) * weights.blocks + done + unit % count};
      const Vector<float> zero = right.zero(vector), scale = right.scale(vector);
#pragma GCC unroll 16
      for (int k = 0; k < Block; ++k) {
        store(reals + (unit * Block + k) * kPanel + vector * kLanes, right.centred(k / 4, k % 4, vector, zero) * scale,
              Whole{});
      }
    }
    for (Index row = 0; row < rows; row += kTileRows) {
      const auto height = static_cast<int>(smaller(kTileRows, rows - row));
      for (int i = 0; i < height; ++i) starts[i] = left + (row + i) * depth + done * Block;
      Strip strip{starts, 1, count * Block, sums + row * kPieceColumns, kPieceColumns, 0, 0, 1, true};
      multiply_strip<1, smaller(kTileRows, MostRows), 3, true>(strip, height, reals, panels * kPanel);
    }
  }
}

// The left operand is f32.
template <int Bits, int Block, typename Scale, typename Zero, int MostRows, typename Finish>
inline void contract_blocks(Threads& threads, const BlockWeights& weights, Index rows, const float* left,
                            Finish finish) {
  using Source = PanelBlock<Bits, Block, Scale, Zero>;
  BlockJob job{weights, rows, 0, left, stream_real_blocks<Block, Source>, nullptr, epilogue_of(finish)};
  if constexpr (MostRows > 1) job.multiply_many = multiply_real_blocks<MostRows, Block, Source>;
  run_block_job(threads, job, Block, 1, kTileRows);
}

}  // namespace
}  // namespace ingot_runtime
