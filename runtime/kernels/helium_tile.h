// Bytes on a Cortex-M55 or M85, whose VMLADAVA adds 16 products to a sum. Both of its operands have one sign, so the
// strip holds each input less 128, and 128 times the sum of the weights is added back. It has a vector of each row in
// turn.
#pragma once

#include "plain_tile.h"

#ifdef __ARM_FEATURE_MVE
namespace ingot_runtime {
namespace {

typedef int8_t Bytes16 __attribute__((vector_size(16), may_alias));
typedef int32_t Words4 __attribute__((vector_size(16), may_alias));

// Advances the pointer past what it loads.
template <typename Byte>
INGOT_INLINE inline Bytes16 next_bytes(const Byte*& from) {
  Bytes16 bytes;
  __asm__ volatile("vldrb.8 %q0, [%1], #16" : "=w"(bytes), "+r"(from) : : "memory");
  return bytes;
}

INGOT_INLINE inline void add_sixteen_products(int32_t& sum, Bytes16 a, Bytes16 b) {
  __asm__ volatile("vmladava.s8 %0, %q1, %q2" : "+Te"(sum) : "w"(a), "w"(b));
}

INGOT_INLINE inline void add_sixteen(int32_t& sum, Bytes16 a) {
  __asm__ volatile("vaddva.s8 %0, %q1" : "+Te"(sum) : "w"(a));
}

template <typename Left, int Rows, int Columns>
struct HeliumTile {
  static constexpr int kRows = Rows, kColumns = Columns, kRowColumns = 2, kChannels = 8, kStep = 16;
  static constexpr int8_t kTopBit = -128;

  template <int Depth, int Length>
  INGOT_INLINE static void put(uint8_t* strip, int row, int position, const uint8_t* from) {
    static_assert(Rows * rounded_to(Depth, kStep) <= strip_bytes(Depth, 1));
    uint8_t* to = strip + position * Rows + row * kStep;
#pragma GCC unroll 4
    for (int k = 0; k < Length; k += kStep) {
      __asm__ volatile("vstrb.8 %q1, [%0], %2"
                       : "+r"(to)
                       : "w"(next_bytes(from) ^ kTopBit), "i"(Rows * kStep)
                       : "memory");
    }
  }

  // The last step may read up to 15 weights too many. They meet -128, and so cancel with what is added back.
  template <int Depth, int Pitch, int Width>
  INGOT_INLINE static void multiply(const uint8_t* strip, const int8_t* right, int32_t* sums) {
    static_assert(Width == 1);
    int32_t totals[Rows] = {}, weight_sum = 0;
#pragma GCC unroll 4
    for (int k = 0; k < Depth; k += kStep) {
      const Bytes16 weights = next_bytes(right);
      add_sixteen(weight_sum, weights);
      unroll<Rows>([&](int row) INGOT_INLINE { add_sixteen_products(totals[row], next_bytes(strip), weights); });
    }
    unroll<Rows>([&](int row) INGOT_INLINE { sums[row * kSumColumns] = restored(totals[row], weight_sum); });
  }

  template <int Depth, int Pitch, int Width>
  INGOT_INLINE static void multiply_row(const uint8_t* left, const int8_t* right, int32_t* sums) {
    int32_t totals[Width] = {}, weight_sums[Width] = {};
    const int8_t* columns[Width];
    unroll<Width>([&](int i) INGOT_INLINE { columns[i] = right + i * Depth; });
#pragma GCC unroll 4
    for (int k = 0; k < Depth / kStep; ++k) {
      const Bytes16 inputs = next_bytes(left) ^ kTopBit;
      unroll<Width>([&](int i) INGOT_INLINE {
        const Bytes16 weights = next_bytes(columns[i]);
        add_sixteen(weight_sums[i], weights);
        add_sixteen_products(totals[i], inputs, weights);
      });
    }
    unroll<Width>([&](int i) INGOT_INLINE {
      sums[i] = restored(totals[i], weight_sums[i]);
      for (int k = 0; k < Depth % kStep; ++k) sums[i] = add_product(sums[i], left[k], columns[i][k]);
    });
  }

  // Both operands are widened to 16 bits. The even and the odd channels then have a vector of sums each.
  template <int Taps, int Width>
  INGOT_INLINE static void multiply_channels(const uint8_t* const* taps, int first, const int8_t* filter, int pitch,
                                             int32_t* sums) {
    if (Width == 1) return PlainTile<Left, 1, 1>::template multiply_channels<Taps, 1>(taps, first, filter, pitch, sums);
    Words4 even{}, odd{};
    filter += first;
    each_tap<Taps>([&](int tap) INGOT_INLINE {
      Words4 inputs, weights, products;
      __asm__ volatile(
          "vldrb.u16 %q2, [%6]\n\tvldrb.s16 %q3, [%5]\n\tvmullb.s16 %q4, %q2, %q3\n\tvadd.i32 %q0, %q0, %q4\n\t"
          "vmullt.s16 %q4, %q2, %q3\n\tvadd.i32 %q1, %q1, %q4"
          : "+w"(even), "+w"(odd), "=&w"(inputs), "=&w"(weights), "=&w"(products), "+l"(filter)
          : "l"(taps[tap] + first)
          : "memory");
      filter += pitch;
    });
    __asm__ volatile("vstrw.32 %q0, [%2, %q4, uxtw #2]\n\tvstrw.32 %q1, [%3, %q4, uxtw #2]"
                     :
                     : "w"(even), "w"(odd), "r"(sums), "r"(sums + 1), "w"(Words4{0, 2, 4, 6})
                     : "memory");
  }

 private:
  INGOT_INLINE static int32_t restored(int32_t total, int32_t weight_sum) {
    return static_cast<int32_t>(wrapping(total) + (wrapping(weight_sum) << 7));
  }
};

}  // namespace
}  // namespace ingot_runtime
#endif
