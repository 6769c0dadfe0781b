// The forms in which staged.h keeps its operands: one for the DotTile's instruction, and one for the PairTile's.
//
// Each gives the Unit that a byte of the input becomes, the word of weights for a step, from the four bytes that it
// falls in, what a column's sum starts from, and the Total that holds a vector of sums.
#pragma once

#include "dot_tile.h"
#include "pair_tile.h"

namespace ingot_runtime {
namespace {

// Arm's dot product takes operands of one sign. So there each input is lowered by 128, and the sums make up for that.
struct StagedQuads {
  using Unit = uint8_t;
  using Words = Vector<int32_t>;
  using Total = Words;

  static constexpr InstructionSet kNeeds = kLanes == 16  ? Has::avx512_vnni
                                           : kLanes == 8 ? Has::avx_vnni
                                                         : Has::dot_product;
  static constexpr int kMostVectors = kTilePanels * kPanelVectors;
  static constexpr bool kLowersInputs = Has::aarch64.is_built;

  template <typename Units, typename Bytes>
  INGOT_INLINE static Units units(Bytes bytes) {
    return bytes ^ uint8_t { kLowersInputs ? 0x80 : 0 };
  }
  INGOT_INLINE static Words weights(Words quads, int) { return quads; }
  INGOT_INLINE static Words start(Words sums, Words quads) {
    return kLowersInputs ? sums - add_quads(Words{}, splat(-0x7f7f7f80), quads) : sums;
  }

  INGOT_INLINE static Total total(Words start) { return kLowersInputs ? start : Words{}; }
  template <int Vectors>
  INGOT_INLINE static void add(Total (&totals)[Vectors], Words left, const Words (&right)[Vectors]) {
#pragma GCC unroll 4
    for (int i = 0; i < Vectors; ++i) totals[i] = add_quads(totals[i], left, right[i]);
  }
  INGOT_INLINE static Words sums(Total total) { return total; }

 private:
  INGOT_INLINE static Words add_quads(Words sums, Words left, Words right) {
#if defined(__aarch64__) && !defined(INGOT_WIDEST_VECTORS)
    __asm__(INGOT_ARM_3("0x4e809400") : "+w"(sums) : "w"(left), "w"(right));  // sdot
    return sums;
#else
    return DotTile<uint8_t, int8_t>::add_words(sums, left, right);
#endif
  }
};

struct StagedPairs {
  using Unit = int16_t;
  using Words = Vector<int32_t>;
  using Total = PairSums;

  static constexpr int kMostVectors = PairTile<uint8_t, int8_t>::vectors_for(kMostStripRows, StagedQuads::kMostVectors);

  template <typename Units, typename Bytes>
  INGOT_INLINE static Units units(Bytes bytes) {
#if defined(INGOT_AVX2) && !defined(__clang__)
    if constexpr (sizeof(Units) == 32) {
      Units wide;  // GCC would widen each half.
      __asm__(INGOT_X86_2("vpmovzxbw", "%0", "%1") : "=x"(wide) : "xm"(bytes));
      return wide;
    }
#endif
    return __builtin_convertvector(bytes, Units);
  }
  INGOT_INLINE static Words weights(Words quads, int step) {
    const Vector<uint32_t> two = wrapping(quads) >> (step % 2 * 16);
    return reinterpret<Words>(reinterpret<Pairs>((two << 8 & 0xff00U) | (two << 16 & 0xff000000U)) >> 8);
  }
  INGOT_INLINE static Words start(Words sums, Words) { return sums; }

  INGOT_INLINE static Total total(Words) { return Total{}; }
  template <int Vectors>
  INGOT_INLINE static void add(Total (&totals)[Vectors], Words left, const Words (&right)[Vectors]) {
    Pairs pairs[Vectors];
#pragma GCC unroll 4
    for (int i = 0; i < Vectors; ++i) pairs[i] = reinterpret<Pairs>(right[i]);
    add_pairs(totals, reinterpret<Pairs>(left), pairs);
  }
  INGOT_INLINE static Words sums(const Total& total) { return total.sums(); }
};

}  // namespace
}  // namespace ingot_runtime
