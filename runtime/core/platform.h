// What the target offers: its system services, and the vector instructions that this file is being built for.
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "compiler.h"

// MinGW's headers define this away for any compiler but GCC.
#ifdef _MSC_VER
#undef __attribute__
#endif

#if defined(__FAST_MATH__) || __FINITE_MATH_ONLY__
#error "fast-math would change this model's results: add -fno-fast-math"
#endif
#if __FLT_EVAL_METHOD__ == 1 || __FLT_EVAL_METHOD__ == 2
#error "excess precision would change this model's results: on 32-bit x86, add -msse2 -mfpmath=sse"
#endif
#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "the weights are little-endian"
#endif

#if defined(__unix__) || defined(__APPLE__) || defined(__wasi__) || defined(_WIN32)
#define INGOT_HOSTED 1
#else
#define INGOT_HOSTED 0
#endif
#if INGOT_HOSTED && !defined(__wasm__)
#define INGOT_FULL_SYSTEM 1
#else
#define INGOT_FULL_SYSTEM 0
#endif

// A symbol that a library's files share, and that a shared library does not show. A DLL shows only what it lists.
#ifdef _WIN32
#define INGOT_HIDDEN
#else
#define INGOT_HIDDEN __attribute__((visibility("hidden")))
#endif

// For Windows, GCC aligns the stack to 16 bytes, and yet spills wider vectors with moves that need more. These macros
// have the assembler use the unaligned moves, which are as fast, so that no flag is needed.
#if defined(_WIN32) && defined(__x86_64__) && !defined(__clang__)
#define INGOT_UNALIGN(aligned, unaligned) ".macro " #aligned " operands:vararg\n" #unaligned " \\operands\n.endm\n"
__asm__(INGOT_UNALIGN(vmovaps, vmovups) INGOT_UNALIGN(vmovapd, vmovupd) INGOT_UNALIGN(vmovdqa, vmovdqu)
            INGOT_UNALIGN(vmovdqa32, vmovdqu32) INGOT_UNALIGN(vmovdqa64, vmovdqu64));
#endif

// Sources for a microcontroller define INGOT_MICRO. They have no threads and no files, wherever they are built. They
// also build as C++11, as embedded tools often do, with the later features that GCC and Clang allow there.
#ifdef INGOT_MICRO
#undef INGOT_THREADS
#undef INGOT_FILES
#define INGOT_THREADS 0
#define INGOT_FILES 0
#if defined(__clang__) || __GNUC__ >= 12
#pragma GCC diagnostic ignored "-Wc++14-extensions"
#pragma GCC diagnostic ignored "-Wc++17-extensions"
#endif
// In place of the flags that other sources need.
#ifdef __clang__
#pragma STDC FP_CONTRACT OFF
#else
#pragma GCC optimize("fp-contract=off", "no-delete-null-pointer-checks")
#endif
#endif

// Each may be given on the command line, as 0 or 1.
#ifndef INGOT_THREADS
#define INGOT_THREADS INGOT_FULL_SYSTEM
#endif
#ifndef INGOT_HEAP
#define INGOT_HEAP INGOT_HOSTED
#endif
#ifndef INGOT_AMX
#define INGOT_AMX 1
#endif
#ifndef INGOT_FILES
#define INGOT_FILES INGOT_FULL_SYSTEM
#endif

// A portable library holds its kernels again for each of these, unless the compiler's flags already assume it.
#if defined(__x86_64__) && !defined(__AVX512F__) && !defined(INGOT_WIDEST_VECTORS)
#define INGOT_WITH_AVX512
#if !defined(__AVX2__) || !defined(__FMA__)
#define INGOT_WITH_AVX2
#endif
#endif

// Those copies are built by a pragma, which does not set the compiler's own macros.
#if defined(__AVX512F__) || defined(INGOT_FOR_AVX512)
#define INGOT_AVX512 1
#endif
#if defined(__AVX__) || defined(INGOT_FOR_AVX512) || defined(INGOT_FOR_AVX2)
#define INGOT_AVX 1
#endif
#if defined(__AVX2__) || defined(INGOT_FOR_AVX512) || defined(INGOT_FOR_AVX2)
#define INGOT_AVX2 1
#endif
#if defined(__FMA__) || defined(INGOT_FOR_AVX512) || defined(INGOT_FOR_AVX2) || defined(__aarch64__)
#define INGOT_FMA 1
#endif

#if defined(__F16C__) || defined(INGOT_AVX512) || defined(INGOT_FOR_AVX2)
#define INGOT_F16C 1
#endif

#if defined(__ARM_FEATURE_SIMD32) && defined(__thumb2__) && defined(__ARM_FEATURE_UNALIGNED)
#define INGOT_DSP
#endif

// Whether a macro is defined as 1.
#define INGOT_QUOTED(text) #text
#define INGOT_IS_SET(macro) (sizeof INGOT_QUOTED(macro) == 2)

// An x86 instruction with its result first, for either syntax of inline assembly.
#define INGOT_X86_2(name, to, a) name " {" a ", " to "|" to ", " a "}"
#define INGOT_X86_3(name, to, a, b) name " {" b ", " a ", " to "|" to ", " a ", " b "}"
// An AArch64 instruction on the vectors %0, %1 and %2, from its encoding. The assembler takes by name only those of the
// architecture that it was given.
#define INGOT_ARM_3(code)                                                                          \
  ".irp n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31\n" \
  ".set .Lingot_v\\n, \\n\n.endr\n.inst " code " | .Lingot_%0 | (.Lingot_%1 << 5) | (.Lingot_%2 << 16)"

#define INGOT_PRAGMA(text) _Pragma(#text)
#ifdef __clang__
#define INGOT_BEGIN_TARGET(features) \
  INGOT_PRAGMA(clang attribute push(__attribute__((target(features))), apply_to = function))
#define INGOT_END_TARGET INGOT_PRAGMA(clang attribute pop)
#else
#define INGOT_BEGIN_TARGET(features) INGOT_PRAGMA(GCC target(features))
#define INGOT_END_TARGET
#endif

// In MSVC's manner, Clang reads a template's body only at the end of the file, where no such pragma holds any more.
// Only then does this one find the later overload.
#if defined(_MSC_VER) && (defined(INGOT_FOR_AVX512) || defined(INGOT_FOR_AVX2))
char ingot_overload(long);
template <typename>
inline void ingot_check_templates() {
  static_assert(sizeof ingot_overload(0) == 1, "add /Zc:twoPhase, or -fno-delayed-template-parsing");
}
int ingot_overload(int);
template void ingot_check_templates<void>();
#endif

#if defined(INGOT_AVX512)
#define INGOT_INSTRUCTION_SET "avx512"
#elif defined(INGOT_AVX) && defined(INGOT_FMA)
#define INGOT_INSTRUCTION_SET "avx2"
#elif defined(INGOT_AVX)
#define INGOT_INSTRUCTION_SET "avx"
#elif defined(__SSE2__)
#define INGOT_INSTRUCTION_SET "sse2"
#elif defined(__ARM_NEON)
#define INGOT_INSTRUCTION_SET "neon"
#elif defined(INGOT_MICRO) && defined(__ARM_FEATURE_MVE)
#define INGOT_INSTRUCTION_SET "helium"
#elif defined(INGOT_MICRO) && defined(INGOT_DSP)
#define INGOT_INSTRUCTION_SET "dsp"
#elif defined(__wasm_simd128__)
#define INGOT_INSTRUCTION_SET "simd128"
#else
#define INGOT_INSTRUCTION_SET "scalar"
#endif
