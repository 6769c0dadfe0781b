// Bytes on a Cortex-M4, M7 or M33, whose SMLAD adds two products of 16 bits. A word of four bytes is widened to its
// even and its odd pair. The strip holds the rows already widened, a word of each in turn.
//
// Each step is one statement of assembly. Left to itself, the compiler loads ahead and then spills the sums.
#pragma once

#include "plain_tile.h"

#ifdef INGOT_DSP
// Widens the bytes in `odd`, with sxtb16 or uxtb16.
#define INGOT_SPLIT(sign, even, odd) \
  #sign "xtb16 %[" #even "], %[" #odd "]\n" #sign "xtb16 %[" #odd "], %[" #odd "], ror #8\n"
#define INGOT_ADD_FOUR(sum, even, odd) \
  "smlad %[" #sum "], %[a], %[" #even "], %[" #sum "]\nsmlad %[" #sum "], %[b], %[" #odd "], %[" #sum "]\n"

namespace ingot_runtime {
namespace {

template <typename Left, int Rows, int Columns>
struct DualTile {
  static_assert(Rows == 2 && Columns == 2);
  static constexpr int kRows = Rows, kColumns = Columns, kRowColumns = 4, kChannels = 4, kStep = 4;

  template <int Depth, int Length>
  INGOT_INLINE static void put(uint8_t* strip, int row, int position, const uint8_t* from) {
    static_assert(2 * Rows * rounded_to(Depth, kStep) <= strip_bytes(Depth, 1));
    uint8_t* to = strip + 2 * (position * Rows + row * kStep);
    repeat<Length / kStep>(from, [&]() INGOT_INLINE {
      uint32_t a, b;
      __asm__ volatile("ldr %[b], [%[from]], #4\n" INGOT_SPLIT(u, a, b) "strd %[a], %[b], [%[to]], #16"
                       : [a] "=&r"(a), [b] "=&r"(b), [from] "+r"(from), [to] "+r"(to)
                       :
                       : "memory");
    });
  }

  // The last step may read up to three weights too many, which meet zeros.
  template <int Depth, int Pitch, int Width>
  INGOT_INLINE static void multiply(const uint8_t* strip, const int8_t* right, int32_t* sums) {
    int32_t s0 = 0, s1 = 0, s2 = 0, s3 = 0;
    repeat<rounded_to(Depth, kStep) / kStep>(right, [&]()
                                                        INGOT_INLINE {
                                                          uint32_t a, b, c, d, e,
                                                              f = word_at(right + (Width - 1) * Depth);
                                                          __asm__ volatile("ldr %[d], [%[right]], #4\n" INGOT_SPLIT(s, c, d) INGOT_SPLIT(s, e, f)
                       "ldrd %[a], %[b], [%[left]], #8\n" INGOT_ADD_FOUR(s0, c, d) INGOT_ADD_FOUR(s1, e, f)
                       "ldrd %[a], %[b], [%[left]], #8\n" INGOT_ADD_FOUR(s2, c, d) INGOT_ADD_FOUR(s3, e, f)
                       : [s0] "+r"(s0), [s1] "+r"(s1), [s2] "+r"(s2), [s3] "+r"(s3), [left] "+r"(strip), [right] "+r"(right),
                         [a] "=&r"(a), [b] "=&r"(b), [c] "=&r"(c), [d] "=&r"(d), [e] "=&r"(e), [f] "+r"(f)
                       :
                       : "memory");
                                                        });
    sums[0] = s0, sums[kSumColumns] = s2;
    if (Width > 1) sums[1] = s1, sums[kSumColumns + 1] = s3;
  }

  template <int Depth, int Pitch, int Width>
  INGOT_INLINE static void multiply_row(const uint8_t* left, const int8_t* right, int32_t* sums) {
    int32_t totals[Width] = {};
    repeat<Depth / kStep>(right, [&]() INGOT_INLINE {
      uint32_t a, b;
      __asm__ volatile("ldr %[b], [%[left]], #4\n" INGOT_SPLIT(u, a, b)
                       : [a] "=&r"(a), [b] "=&r"(b), [left] "+r"(left)
                       :
                       : "memory");
      unroll<Width>([&](int i) INGOT_INLINE {
        uint32_t c, d = word_at(right + i * Depth);
        __asm__ volatile(INGOT_SPLIT(s, c, d) INGOT_ADD_FOUR(sum, c, d)
                         : [sum] "+&r"(totals[i]), [c] "=&r"(c), [d] "+&r"(d)
                         : [a] "r"(a), [b] "r"(b)
                         : "memory");
      });
      right += kStep;
    });
    unroll<Width>([&](int i) INGOT_INLINE {
      for (int k = 0; k < Depth % kStep; ++k) totals[i] = add_product(totals[i], left[k], right[i * Depth + k]);
      sums[i] = totals[i];
    });
  }

  template <int Taps, int Width>
  INGOT_INLINE static void multiply_channels(const uint8_t* const* taps, int first, const int8_t* filter, int pitch,
                                             int32_t* sums) {
    if (Width == 1) return PlainTile<Left, 1, 1>::template multiply_channels<Taps, 1>(taps, first, filter, pitch, sums);
    int32_t s0 = 0, s1 = 0, s2 = 0, s3 = 0;
    filter += first;
    each_tap<Taps>([&](int tap) INGOT_INLINE {
      uint32_t a, c, d, b = word_at(taps[tap] + first);
      __asm__ volatile("ldr %[d], [%[filter]]\nadd %[filter], %[pitch]\n" INGOT_SPLIT(u, a, b) INGOT_SPLIT(s, c, d)
                       "smlabb %[s0], %[a], %[c], %[s0]\nsmlabb %[s1], %[b], %[d], %[s1]\n"
                       "smlatt %[s2], %[a], %[c], %[s2]\nsmlatt %[s3], %[b], %[d], %[s3]"
                       : [s0] "+&r"(s0), [s1] "+&r"(s1), [s2] "+&r"(s2), [s3] "+&r"(s3), [filter] "+&r"(filter),
                         [a] "=&r"(a), [b] "+&r"(b), [c] "=&r"(c), [d] "=&r"(d)
                       : [pitch] "r"(pitch)
                       : "memory");
    });
    sums[0] = s0, sums[1] = s1, sums[2] = s2, sums[3] = s3;
  }

 private:
  INGOT_INLINE static uint32_t word_at(const void* from) { return load(static_cast<const uint32_t*>(from)); }

  // Each step advances `pointer`, which therefore counts them.
  template <int Steps, typename Byte, typename Step>
  INGOT_INLINE static void repeat(const Byte*& pointer, Step step) {
    constexpr int kUnrolled = 4, kInLoop = Steps < 2 * kUnrolled ? 0 : Steps / kUnrolled * kUnrolled;
    const auto one = [&](int) INGOT_INLINE { step(); };
    if constexpr (kInLoop > 0) {
      const Byte* const end = pointer + kInLoop * kStep;
      do unroll<kUnrolled>(one);
      while (pointer != end);
    }
    unroll<Steps - kInLoop>(one);
  }
};

}  // namespace
}  // namespace ingot_runtime
#endif
