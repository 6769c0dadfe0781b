// The tile for Intel's AMX, of u8 by i8 or of bf16. A register holds 16 rows of 64 bytes, so 16 lines of a panel load
// as they lie. Registers 0 to 3 are 32 by 32 sums, 4 and 5 the left operand's rows, and 6 and 7 two panels.
//
// It takes whole pieces, since its strips are taller than a NarrowStrip. They go a few panels at a time, which keeps
// the stack small.
#pragma once

#include "narrow_contraction.h"

namespace ingot_runtime {
namespace {

#ifdef __x86_64__
#define INGOT_TMM(number) "%%tmm" #number
#define INGOT_LOAD_TMM(number, from, stride)                                                       \
  __asm__ volatile("tileloadd {(%0,%1,1), " INGOT_TMM(number) "|" INGOT_TMM(number) ", [%0+%1*1]}" \
                   :                                                                               \
                   : "r"(from), "r"(Index{stride})                                                 \
                   : "memory")
#define INGOT_STORE_TMM(number, to, stride)                                                         \
  __asm__ volatile("tilestored {" INGOT_TMM(number) ", (%0,%1,1)|[%0+%1*1], " INGOT_TMM(number) "}" \
                   :                                                                                \
                   : "r"(to), "r"(Index{stride})                                                    \
                   : "memory")
#define INGOT_ZERO_TMM(number) __asm__ volatile("tilezero " INGOT_TMM(number) : :)
#define INGOT_MULTIPLY_TMM(sums, left, right)                                                           \
  if constexpr (kSame<Left, uint8_t>) {                                                                 \
    __asm__ volatile(INGOT_X86_3("tdpbusd", INGOT_TMM(sums), INGOT_TMM(left), INGOT_TMM(right)) : :);   \
  } else {                                                                                              \
    __asm__ volatile(INGOT_X86_3("tdpbf16ps", INGOT_TMM(sums), INGOT_TMM(left), INGOT_TMM(right)) : :); \
  }

template <typename Left, typename Right>
struct AmxTile {
  static void take_pieces(const void* data, Index next, Index end, int) {
    const NarrowJob& job = *static_cast<const NarrowJob*>(data);
    __asm__ volatile("ldtilecfg %0" : : "m"(kShapes));
    AmxTile tile(job);
    job.blocking.for_each(next, end, [&](const Piece& piece) { tile.multiply(piece); });
    // Registers in use would make each signal's frame, and each switch of threads, 8 KiB larger.
    __asm__ volatile("tilerelease" : :);
  }

 private:
  static constexpr int kSide = 16, kRows = 2 * kSide, kColumns = 4 * kPanel, kStretch = 256, kStep = 64;

  struct alignas(64) Shapes {
    uint8_t palette, start_row, reserved[14];
    uint16_t bytes[16];
    uint8_t rows[16];
  };
  static constexpr Shapes kShapes = {1, 0, {}, {64, 64, 64, 64, 64, 64, 64, 64}, {16, 16, 16, 16, 16, 16, 16, 16}};

  // Evenly spaced rows of the left operand, over some of the depth.
  struct Rows {
    const uint8_t* first;
    Index stride, done, bytes;
  };

  explicit AmxTile(const NarrowJob& job) : job_(job), depth_(job.segments * job.length) {}

  void multiply(const Piece& piece) {
    job_.find(job_, piece, starts_);
    count_ = piece.rows;
    const Index in_place = lies_evenly() ? depth_ / kStep * kStep : 0;
    Index copied = -1;
    for (Index first = piece.first; first < piece.last; first += kColumns) {
      const Index last = smaller(first + kColumns, piece.last);
      const int8_t* weights = job_.right + piece.weights + (first - piece.first) * job_.blocking.lines * 4;
      if (in_place > 0) add({starts_[0], starts_[1] - starts_[0], 0, in_place}, weights, last - first);
      for (Index done = in_place; done < larger(depth_, 1); done += kStretch) {
        const Index bytes = smaller(depth_ - done, kStretch);
        if (done != copied) copy_rows(done, bytes);
        copied = done;
        add({lines_[0], kStretch, done, bytes}, weights, last - first);
      }
      job_.epilogue(piece.batch, piece.row, piece.rows, first, last, sums_[0], kColumns);
    }
  }

  bool lies_evenly() const {
    if (job_.segments != 1 || count_ < kSide || job_.zeros != nullptr) return false;
    int row = 2;
    while (row < count_ && starts_[row] - starts_[row - 1] == starts_[1] - starts_[0]) ++row;
    return row == count_;
  }

  // Each row is filled up with zeros to a whole step. The sums of rows that are not there are never read.
  void copy_rows(Index done, Index bytes) {
    if (bytes == 0) return;
    const Index length = job_.length, first = done / length, skipped = done % length;
    for (int row = 0; row < count_; ++row) {
      const uint8_t* const* starts = starts_ + row * job_.segments + first;
      if (length % kStep != 0) {
        __builtin_memset(lines_[row] + (bytes - 1) / kStep * kStep, 0, kStep);
        job_.join(starts, length, skipped, bytes, lines_[row]);
        continue;
      }
      for (Index at = 0, from = skipped; at < bytes; at += kStep, from += kStep) {
        if (from == length) ++starts, from = 0;
        __builtin_memcpy(lines_[row] + at, *starts + from, kStep);
      }
    }
  }

  void add(const Rows& rows, const int8_t* weights, Index columns) {
    const Index panel_bytes = job_.blocking.lines * kAlignment;
    for (Index column = 0; column < columns; column += 2 * kPanel, weights += 2 * panel_bytes) {
      // An odd panel is multiplied twice.
      const int8_t *first = weights + rows.done * kPanel, *second = first + (column + kPanel < columns) * panel_bytes;
      count_ > kSide ? add_panels<true>(rows, first, second, column) : add_panels<false>(rows, first, second, column);
    }
  }

  // The lower registers step back to stay inside the strip. The rows that they share get the same sums twice.
  template <bool HasLower>
  void add_panels(const Rows& rows, const int8_t* first, const int8_t* second, Index column) {
    constexpr Index kStride = sizeof sums_[0];
    const int lower = HasLower ? count_ - kSide : 0;
    int32_t *const top = sums_[0] + column, *const bottom = sums_[lower] + column;
    if (rows.done == 0) {
      INGOT_ZERO_TMM(0);
      INGOT_ZERO_TMM(1);
      INGOT_ZERO_TMM(2);
      INGOT_ZERO_TMM(3);
    } else {
      INGOT_LOAD_TMM(0, top, kStride);
      INGOT_LOAD_TMM(1, top + kPanel, kStride);
      if constexpr (HasLower) INGOT_LOAD_TMM(2, bottom, kStride);
      if constexpr (HasLower) INGOT_LOAD_TMM(3, bottom + kPanel, kStride);
    }
    for (Index at = 0; at < rows.bytes; at += kStep) {
      const Index lines = ceil_quotient(rows.bytes - at, 4);
      INGOT_LOAD_TMM(4, rows.first + at, rows.stride);
      INGOT_LOAD_TMM(6, whole_step(first + at * kPanel, lines), kAlignment);
      INGOT_MULTIPLY_TMM(0, 4, 6)
      INGOT_LOAD_TMM(7, whole_step(second + at * kPanel, lines), kAlignment);
      INGOT_MULTIPLY_TMM(1, 4, 7)
      if constexpr (HasLower) {
        INGOT_LOAD_TMM(5, rows.first + lower * rows.stride + at, rows.stride);
        INGOT_MULTIPLY_TMM(2, 5, 6)
        INGOT_MULTIPLY_TMM(3, 5, 7)
      }
    }
    INGOT_STORE_TMM(0, top, kStride);
    INGOT_STORE_TMM(1, top + kPanel, kStride);
    if constexpr (HasLower) INGOT_STORE_TMM(2, bottom, kStride);
    if constexpr (HasLower) INGOT_STORE_TMM(3, bottom + kPanel, kStride);
  }

  // The last lines of a panel are filled up with zeros too.
  INGOT_INLINE const int8_t* whole_step(const int8_t* weights, Index lines) {
    if (lines >= kSide) return weights;
#pragma GCC unroll 1
    for (Index i = 0; i < kSide * kAlignment; i += kLanes * 4) {
      const auto* from = reinterpret_cast<const int32_t*>(weights);
      store(last_lines_ + i / 4, i < lines * kAlignment ? load(from + i / 4, Whole{}) : Vector<int32_t>{}, Whole{});
    }
    return reinterpret_cast<const int8_t*>(last_lines_);
  }

  alignas(64) int32_t sums_[kRows][kColumns];
  alignas(64) uint8_t lines_[kRows][kStretch];
  alignas(64) int32_t last_lines_[kSide * kPanel];
  const uint8_t* starts_[kRows * kMostTallSegments];
  const NarrowJob& job_;
  Index depth_;  // In bytes.
  int count_ = 0;
};
#endif

}  // namespace
}  // namespace ingot_runtime
