// Asks an x86-64 processor which of a portable library's kernels it can run.
#pragma once

#include "vector.h"

namespace ingot_runtime {
namespace {

struct CpuFeatures {
  bool avx2;    // With FMA, BMI and BMI2.
  bool avx512;  // With all those, and its VL, BW and DQ parts.
};

#ifdef __x86_64__
struct Registers {
  uint32_t a, b, c, d;
};

inline Registers cpuid(uint32_t leaf) {
  Registers answer;
  __asm__ volatile("cpuid" : "=a"(answer.a), "=b"(answer.b), "=c"(answer.c), "=d"(answer.d) : "a"(leaf), "c"(0));
  return answer;
}

inline bool has_all(uint32_t bits, uint32_t wanted) { return (bits & wanted) == wanted; }

inline CpuFeatures cpu_features() {
  constexpr uint32_t kFma = 1 << 12, kXsave = 1 << 27, kAvx = 1 << 28;
  constexpr uint32_t kBmi = 1 << 3, kAvx2 = 1 << 5, kBmi2 = 1 << 8;
  constexpr uint32_t kAvx512F = 1 << 16, kAvx512Dq = 1 << 17, kAvx512Bw = 1 << 30, kAvx512Vl = 1U << 31;
  constexpr uint32_t kYmmState = 0x06, kZmmState = 0xe0;
  if (cpuid(0).a < 7 || !has_all(cpuid(1).c, kFma | kXsave | kAvx)) return {};
  // The system must also save the wider registers when it switches threads.
  uint32_t saved = 0;
  __asm__ volatile("xgetbv" : "=a"(saved) : "c"(0) : "edx");
  const uint32_t extended = cpuid(7).b;
  const bool avx2 = has_all(saved, kYmmState) && has_all(extended, kAvx2 | kBmi | kBmi2);
  return {avx2, avx2 && has_all(saved, kZmmState) && has_all(extended, kAvx512F | kAvx512Dq | kAvx512Bw | kAvx512Vl)};
}
#endif

}  // namespace
}  // namespace ingot_runtime
