// The GPU's own conversions of 16-bit floats, and other arithmetic that is only as precise as they need.
#pragma once

#include "platform.h"
// This comes after it, since it tells it that this is device code.
#include "../simd/maths.h"

namespace ingot_runtime {
namespace {

#ifdef __CUDACC__
// These take the place of arithmetic.h's. They give every NaN the same bits.
INGOT_FUNCTION float from_f16(uint16_t bits) {
  float wide;
  asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(bits));
  return wide;
}

INGOT_FUNCTION uint16_t to_f16(float wide) {
  uint16_t bits;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(wide));
  return bits;
}

INGOT_FUNCTION float rough_exp(float x) {
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(x) : "f"(x * 1.44269504F));
  return x;
}
#else
INGOT_FUNCTION float rough_exp(float x) { return exp(x); }
#endif

// Two f16 or bf16 in a word.
template <bool Brain>
INGOT_FUNCTION uint32_t pair_of(float low, float high) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
  uint32_t word;
  if constexpr (Brain) {
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(word) : "f"(high), "f"(low));
  } else {
    asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(word) : "f"(high), "f"(low));
  }
  return word;
#else
  return Brain ? to_bf16(low) | uint32_t{to_bf16(high)} << 16 : to_f16(low) | uint32_t{to_f16(high)} << 16;
#endif
}

}  // namespace
}  // namespace ingot_runtime
