// Arithmetic on sizes and positions.
#pragma once

#include "limits.h"
#include "scalar.h"

namespace ingot_runtime {
namespace {

INGOT_FUNCTION constexpr Index smaller(Index a, Index b) { return a < b ? a : b; }
INGOT_FUNCTION constexpr Index larger(Index a, Index b) { return a > b ? a : b; }
INGOT_FUNCTION constexpr Index broadcast_size(Index a, Index b) { return a == 1 ? b : a; }
INGOT_FUNCTION constexpr Index ceil_quotient(Index a, Index b) { return (a + b - 1) / b; }
INGOT_FUNCTION constexpr bool within(Index position, Index size) { return position >= 0 && position < size; }

// For operands that are not negative. A divisor of 0 gives 0.
INGOT_FUNCTION constexpr Index natural_quotient(Index a, Index b) {
  return b == 0 ? 0 : static_cast<Index>(static_cast<Bits<Index>>(a) / static_cast<Bits<Index>>(b));
}

// Rounds down, and gives 0 for a divisor of 0.
INGOT_FUNCTION constexpr Index floor_quotient(Index a, Index b) {
  return b == 0 ? 0 : a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0);
}

#if !INGOT_ON_DEVICE
// An index from data, where a negative one counts from the end. One out of range sets `fault` and gives 0, so that
// the kernel can finish inside its buffers. The size is never 0.
INGOT_FUNCTION Index checked_index(int64_t index, Index size, int* fault) {
  if (__builtin_expect(index >= -size && index < size, 1)) return static_cast<Index>(index < 0 ? index + size : index);
#if INGOT_THREADS
  __atomic_store_n(fault, 1, __ATOMIC_RELAXED);
#else
  *fault = 1;
#endif
  return 0;
}
#endif

}  // namespace
}  // namespace ingot_runtime
