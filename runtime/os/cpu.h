// Asks the processor whether it can run this build, and which of a portable library's kernels.
#pragma once

#include "../core/limits.h"
#include "../core/platform.h"

#if defined(__aarch64__) && defined(__linux__)
#include <sys/auxv.h>
#elif defined(__aarch64__) && defined(__APPLE__)
extern "C" int sysctlbyname(const char*, void*, size_t*, void*, size_t);
#elif defined(__aarch64__)
#include "win32.h"
#endif

// Code that must run before the processor has been asked is built for the architecture's first level. This file must
// come before any that is, since some compilers change their macros with the target.
#if defined(__x86_64__) && (defined(__SSE3__) || defined(__BMI__) || defined(__POPCNT__))
#define INGOT_ABOVE_BASELINE
#define INGOT_BASELINE "no-sse3,no-popcnt,no-bmi,no-bmi2,no-lzcnt,no-movbe,no-tbm"
#define INGOT_ON_ANY_CPU __attribute__((target(INGOT_BASELINE)))
#define INGOT_BEGIN_ANY_CPU INGOT_BEGIN_TARGET(INGOT_BASELINE)
#define INGOT_END_ANY_CPU INGOT_END_TARGET
#else
#define INGOT_ON_ANY_CPU
#define INGOT_BEGIN_ANY_CPU
#define INGOT_END_ANY_CPU
#endif

// The bit, if the macro is defined as 1.
#define INGOT_BIT_IF(macro, bit) (INGOT_IS_SET(macro) ? 1U << (bit) : 0U)

namespace ingot_runtime {
namespace {

#ifdef __x86_64__
// The words of CPUID's answers that tell of instructions, and XCR0: the registers that the system saves when it
// switches threads.
struct Features {
  uint32_t basic, extended_b, extended_c, extended_d, subleaf_1, amd, saved;
};

struct Registers {
  uint32_t a, b, c, d;
};

INGOT_ON_ANY_CPU inline Registers cpuid(uint32_t leaf, uint32_t subleaf = 0) {
  Registers answer;
  __asm__ volatile("cpuid" : "=a"(answer.a), "=b"(answer.b), "=c"(answer.c), "=d"(answer.d) : "a"(leaf), "c"(subleaf));
  return answer;
}

INGOT_ON_ANY_CPU inline bool cpu_has(const Features& wanted) {
  constexpr uint32_t kXsave = 1 << 27;
  const uint32_t basic = cpuid(1).c;
  const Registers extended = cpuid(0).a >= 7 ? cpuid(7) : Registers{};
  const uint32_t subleaf_1 = wanted.subleaf_1 != 0 && extended.a >= 1 ? cpuid(7, 1).a : 0;
  const uint32_t amd = wanted.amd != 0 ? cpuid(0x80000001).c : 0;
  uint32_t saved = 0;
  if ((basic & kXsave) != 0) __asm__ volatile("xgetbv" : "=a"(saved) : "c"(0) : "edx");
  return ((wanted.basic & ~basic) | (wanted.extended_b & ~extended.b) | (wanted.extended_c & ~extended.c) |
          (wanted.extended_d & ~extended.d) | (wanted.subleaf_1 & ~subleaf_1) | (wanted.amd & ~amd) |
          (wanted.saved & ~saved)) == 0;
}

// FMA, AVX and F16C; BMI, AVX2 and BMI2. Then also AVX-512's F, DQ, BW and VL.
constexpr Features kAvx2 = {1 << 12 | 1 << 28 | 1 << 29, 1 << 3 | 1 << 5 | 1 << 8, 0, 0, 0, 0, 0x06};
constexpr Features kAvx512 = {kAvx2.basic, kAvx2.extended_b | 1 << 16 | 1 << 17 | 1 << 30 | 1U << 31, 0, 0, 0, 0, 0xe6};

INGOT_ON_ANY_CPU inline bool cpu_has_avx2() { return cpu_has(kAvx2); }
INGOT_ON_ANY_CPU inline bool cpu_has_avx512() { return cpu_has(kAvx512); }

// Linux saves AMX's registers only for a process that has asked: arch_prctl(ARCH_REQ_XCOMP_PERM, XFEATURE_XTILEDATA).
// It refuses if a thread's stack for signals is too small for them.
INGOT_ON_ANY_CPU inline bool may_use_amx() {
  long result = -1;
#ifdef __linux__
  __asm__ volatile("syscall" : "=a"(result) : "a"(158L), "D"(0x1023L), "S"(18L) : "rcx", "r11", "memory");
#endif
  return result == 0;
}

// Those of the asked extensions that the processor has.
INGOT_ON_ANY_CPU inline unsigned cpu_extensions(unsigned asked) {
  constexpr struct {
    Extension bit;
    Features features;
  } kAll[] = {{kAvx512Vnni, {0, 0, 1 << 11, 0, 0, 0, kAvx512.saved}},
              {kAvxVnni, {0, 0, 0, 0, 1 << 4, 0, kAvx2.saved}},
              {kAvx512Bf16, {0, 0, 0, 0, 1 << 5, 0, kAvx512.saved}},
              {kAmx, {0, 0, 0, 1 << 22 | 1 << 24 | 1 << 25, 0, 0, 3 << 17}}};
  unsigned found = 0;
  for (const auto& each : kAll) {
    if ((asked & each.bit) != 0 && cpu_has(each.features) && (each.bit != kAmx || may_use_amx())) found |= each.bit;
  }
  return found;
}
#elif defined(__aarch64__) && defined(__linux__)
inline unsigned cpu_extensions(unsigned asked) {
  const auto bit_if = [](unsigned long type, int bit, unsigned extension) {
    return (getauxval(type) >> bit & 1) != 0 ? extension : 0U;
  };
  return asked & (bit_if(AT_HWCAP, 20, kDotProduct) | bit_if(AT_HWCAP2, 13, kI8mm) | bit_if(AT_HWCAP2, 14, kArmBf16));
}
#elif defined(__aarch64__) && defined(__APPLE__)
inline unsigned cpu_extensions(unsigned asked) {
  const auto bit_if = [asked](const char* name, unsigned extension) {
    int has = 0;
    size_t bytes = sizeof has;
    return (asked & extension) != 0 && sysctlbyname(name, &has, &bytes, nullptr, 0) == 0 && has != 0 ? extension : 0U;
  };
  return bit_if("hw.optional.arm.FEAT_DotProd", kDotProduct) | bit_if("hw.optional.arm.FEAT_I8MM", kI8mm) |
         bit_if("hw.optional.arm.FEAT_BF16", kArmBf16);
}
#elif defined(__aarch64__) && defined(_WIN32)
// The numbers are those of PF_ARM_V82_DP, PF_ARM_V82_I8MM and PF_ARM_V86_BF16_INSTRUCTIONS_AVAILABLE.
inline unsigned cpu_extensions(unsigned asked) {
  const auto bit_if = [](int feature, unsigned extension) {
    return IsProcessorFeaturePresent(feature) != 0 ? extension : 0U;
  };
  return asked & (bit_if(43, kDotProduct) | bit_if(66, kI8mm) | bit_if(68, kArmBf16));
}
#else
constexpr unsigned cpu_extensions(unsigned) { return 0; }
#endif

#ifdef INGOT_ABOVE_BASELINE
// What the compiler's flags let it use.
constexpr Features kAssumed = {
    INGOT_BIT_IF(__SSE3__, 0) | INGOT_BIT_IF(__SSSE3__, 9) | INGOT_BIT_IF(__FMA__, 12) | INGOT_BIT_IF(__SSE4_1__, 19) |
        INGOT_BIT_IF(__SSE4_2__, 20) | INGOT_BIT_IF(__MOVBE__, 22) | INGOT_BIT_IF(__POPCNT__, 23) |
        INGOT_BIT_IF(__AVX__, 28) | INGOT_BIT_IF(__F16C__, 29),
    INGOT_BIT_IF(__BMI__, 3) | INGOT_BIT_IF(__AVX2__, 5) | INGOT_BIT_IF(__BMI2__, 8) | INGOT_BIT_IF(__AVX512F__, 16) |
        INGOT_BIT_IF(__AVX512DQ__, 17) | INGOT_BIT_IF(__AVX512IFMA__, 21) | INGOT_BIT_IF(__AVX512CD__, 28) |
        INGOT_BIT_IF(__AVX512BW__, 30) | INGOT_BIT_IF(__AVX512VL__, 31),
    INGOT_BIT_IF(__AVX512VBMI__, 1) | INGOT_BIT_IF(__AVX512VBMI2__, 6) | INGOT_BIT_IF(__GFNI__, 8) |
        INGOT_BIT_IF(__AVX512VNNI__, 11) | INGOT_BIT_IF(__AVX512BITALG__, 12) | INGOT_BIT_IF(__AVX512VPOPCNTDQ__, 14),
    INGOT_BIT_IF(__AVX512FP16__, 23),
    INGOT_BIT_IF(__AVXVNNI__, 4) | INGOT_BIT_IF(__AVX512BF16__, 5),
    INGOT_BIT_IF(__LZCNT__, 5) | INGOT_BIT_IF(__SSE4A__, 6) | INGOT_BIT_IF(__XOP__, 11) | INGOT_BIT_IF(__FMA4__, 16) |
        INGOT_BIT_IF(__TBM__, 21),
    INGOT_BIT_IF(__AVX__, 0) * kAvx2.saved | INGOT_BIT_IF(__AVX512F__, 0) * kAvx512.saved};

// Asking is slow in a virtual machine, and N_sizes may come before each call.
INGOT_ON_ANY_CPU inline bool cpu_runs_build() {
  static bool is_known_to;
  if (__atomic_load_n(&is_known_to, __ATOMIC_RELAXED)) return true;
  if (!cpu_has(kAssumed)) return false;
  __atomic_store_n(&is_known_to, true, __ATOMIC_RELAXED);
  return true;
}
#elif defined(__aarch64__) && defined(__linux__)
inline bool cpu_runs_build() {
  constexpr unsigned long kFirst = INGOT_BIT_IF(__ARM_FEATURE_ATOMICS, 8) |
                                   INGOT_BIT_IF(__ARM_FEATURE_FP16_VECTOR_ARITHMETIC, 10) |
                                   INGOT_BIT_IF(__ARM_FEATURE_RCPC, 15) | INGOT_BIT_IF(__ARM_FEATURE_SHA3, 17) |
                                   INGOT_BIT_IF(__ARM_FEATURE_DOTPROD, 20) | INGOT_BIT_IF(__ARM_FEATURE_SVE, 22);
  constexpr unsigned long kSecond = INGOT_BIT_IF(__ARM_FEATURE_SVE2, 1) | INGOT_BIT_IF(__ARM_FEATURE_MATMUL_INT8, 13) |
                                    INGOT_BIT_IF(__ARM_FEATURE_BF16_VECTOR_ARITHMETIC, 14);
  return (kFirst | kSecond) == 0 || ((kFirst & ~getauxval(AT_HWCAP)) | (kSecond & ~getauxval(AT_HWCAP2))) == 0;
}
#else
constexpr bool cpu_runs_build() { return true; }
#endif

}  // namespace
}  // namespace ingot_runtime
