// A vector of 32-bit words, seen as twice as many of 16 bits.
#pragma once

#include "vector.h"

// GCC would put off the additions, and run out of registers.
#if defined(INGOT_AVX2) && !defined(INGOT_WIDEST_VECTORS) && (defined(__AVX512BW__) || !defined(__AVX512F__))
#define INGOT_PAIRS_IN_ASSEMBLY
#endif

namespace ingot_runtime {
namespace {

typedef int16_t Pairs __attribute__((vector_size(4 * kLanes)));
typedef uint16_t UnsignedPairs __attribute__((vector_size(4 * kLanes)));

}  // namespace
}  // namespace ingot_runtime
