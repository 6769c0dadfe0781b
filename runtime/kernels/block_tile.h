// The tiles that multiply signed bytes by unsigned codes. Each adds the products of a word, which is four steps in
// depth, to a partial sum for each lane. A partial sum takes up to 32 steps, and is exact.
#pragma once

#include "../simd/pairs.h"
#include "instruction_sets.h"

namespace ingot_runtime {
namespace {

using Words = Vector<int32_t>;

// For processors with an instruction for that: x86's VNNI, and Arm's dot product.
template <typename Left, typename Right>
struct QuadTile {
  using Partial = Words;
  static constexpr int kCodeBits = 8;
  // Arm's takes operands of one sign, so a whole byte of code must be lowered by 128.
  static constexpr bool kTakesSignedCodes = Has::aarch64.is_built;

  INGOT_INLINE static Partial first(Words codes, Words left) { return add(Words{}, codes, left); }
  INGOT_INLINE static Words total(Partial sums) { return sums; }

  INGOT_INLINE static Partial add(Partial sums, [[maybe_unused]] Words codes, [[maybe_unused]] Words left) {
#if defined(INGOT_MODEL_DOTS)
    for (int byte = 0; byte < 4; ++byte)
      sums += (codes >> 8 * byte & 0xff) *
              (reinterpret<Words>(reinterpret<Vector<uint32_t>>(left) << (24 - 8 * byte)) >> 24);
#elif defined(INGOT_WIDEST_VECTORS)
#elif defined(INGOT_AVX512)
    __asm__(INGOT_X86_3("vpdpbusd", "%0", "%1", "%2") : "+v"(sums) : "v"(codes), "v"(left));
#elif defined(INGOT_AVX2)
    __asm__(INGOT_X86_3("%{vex%} vpdpbusd", "%0", "%1", "%2") : "+x"(sums) : "x"(codes), "x"(left));
#elif defined(__aarch64__)
    __asm__(INGOT_ARM_3("0x4e809400") : "+w"(sums) : "w"(codes), "w"(left));  // sdot
#endif
    return sums;
  }
};

// For all others. Sixteen products of a byte by 4 bits fit in 16 bits, so a block is widened only at its end.
template <typename Left, typename Right>
struct ShortTile {
  using Partial = Pairs;
  static constexpr int kCodeBits = 4;
  static constexpr bool kTakesSignedCodes = false;

#if defined(INGOT_PAIRS_IN_ASSEMBLY)
  INGOT_INLINE static Partial first(Words codes, Words left) {
    Partial products;
    __asm__ volatile(INGOT_X86_3("vpmaddubsw", "%0", "%1", "%2") : "=v"(products) : "v"(codes), "v"(left));
    return products;
  }
  // As volatile, these stay in order, in which they fit in the registers.
  INGOT_INLINE static Partial add(Partial sums, Words codes, Words left) {
    Partial products;
    __asm__ volatile(INGOT_X86_3("vpmaddubsw", "%1", "%2", "%3") "\n" INGOT_X86_3("vpaddw", "%0", "%0", "%1")
                     : "+v"(sums), "=&v"(products)
                     : "v"(codes), "v"(left));
    return sums;
  }
  INGOT_INLINE static Words total(Partial sums) {
    const Words ones = splat(0x10001);
    Words wide;
    __asm__(INGOT_X86_3("vpmaddwd", "%0", "%1", "%2") : "=v"(wide) : "v"(sums), INGOT_REGISTER_OR_MEMORY(ones));
    return wide;
  }
#else
  INGOT_INLINE static Partial first(Words codes, Words left) {
    const auto a = reinterpret<Pairs>(codes), b = reinterpret<Pairs>(left);
    return (a & 0xff) * (reinterpret<Pairs>(reinterpret<UnsignedPairs>(left) << 8) >> 8) + (a >> 8) * (b >> 8);
  }
  INGOT_INLINE static Partial add(Partial sums, Words codes, Words left) { return sums + first(codes, left); }
  INGOT_INLINE static Words total(Partial sums) {
    return (reinterpret<Words>(reinterpret<Vector<uint32_t>>(sums) << 16) >> 16) + (reinterpret<Words>(sums) >> 16);
  }
#endif
};

}  // namespace
}  // namespace ingot_runtime
