// A microcontroller's tile in plain C, for bytes or floats. Its strip has the rows' elements side by side.
#pragma once

#include "small_contraction.h"

namespace ingot_runtime {
namespace {

INGOT_INLINE inline int32_t add_product(int32_t sum, int32_t a, int32_t b) { return add(sum, a * b); }
INGOT_INLINE inline float add_product(float sum, float a, float b) {
#ifdef __FP_FAST_FMAF
  return __builtin_fmaf(a, b, sum);
#else
  return sum + a * b;
#endif
}

template <typename Left, int Rows, int Columns>
struct PlainTile {
  using Sum = SumOf<Left>;
  static constexpr int kRows = Rows, kColumns = Columns, kRowColumns = 4, kChannels = 2, kStep = 1;

  template <int Depth, int Length>
  INGOT_INLINE static void put(uint8_t* strip, int row, int position, const Left* from) {
    static_assert(Rows * Depth * sizeof(Left) <= strip_bytes(Depth, sizeof(Left)));
    Left* const to = reinterpret_cast<Left*>(strip) + position * Rows + row;
#pragma GCC unroll 4
    for (int k = 0; k < Length; ++k) store_aligned(to + k * Rows, load(from + k));
  }

  template <int Depth, int Pitch, int Width, typename Right>
  INGOT_INLINE static void multiply(const uint8_t* strip, const Right* right, Sum* sums) {
    multiply_rows<Rows, Depth, Pitch, Width>(reinterpret_cast<const Left*>(strip), right, sums);
  }

  template <int Depth, int Pitch, int Width, typename Right>
  INGOT_INLINE static void multiply_row(const Left* left, const Right* right, Sum* sums) {
    multiply_rows<1, Depth, Pitch, Width>(left, right, sums);
  }

  template <int Taps, int Width, typename Right>
  INGOT_INLINE static void multiply_channels(const Left* const* taps, int first, const Right* filter, int pitch,
                                             Sum* sums) {
    Sum totals[Width] = {};
    filter += first;
    for (int tap = 0; tap < Taps; ++tap, filter += pitch) {
      unroll<Width>([&](int i) INGOT_INLINE {
        totals[i] = add_product(totals[i], load(taps[tap] + first + i), load(filter + i));
      });
    }
    unroll<Width>([&](int i) INGOT_INLINE { sums[i] = totals[i]; });
  }

 private:
  // Only a strip is sure to be aligned.
  template <int Count, int Depth, int Pitch, int Width, typename Right>
  INGOT_INLINE static void multiply_rows(const Left* left, const Right* right, Sum* sums) {
    Sum totals[Count][Width] = {};
#pragma GCC unroll 2
    for (int k = 0; k < Depth; ++k, left += Count, right += kIsFloat<Right> ? Pitch : 1) {
      unroll<Width>([&](int i) INGOT_INLINE {
        const Sum weight = load(right + i * column_step<Right>(Depth));
        unroll<Count>([&](int row) INGOT_INLINE {
          totals[row][i] = add_product(totals[row][i], Count > 1 ? load_aligned(left + row) : load(left), weight);
        });
      });
    }
    unroll<Count * Width>(
        [&](int i) INGOT_INLINE { sums[i / Width * kSumColumns + i % Width] = totals[i / Width][i % Width]; });
  }
};

}  // namespace
}  // namespace ingot_runtime
