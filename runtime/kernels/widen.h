// Loads of narrow elements as f32.
#pragma once

#include "../simd/arithmetic.h"
#include "instruction_sets.h"

namespace ingot_runtime {
namespace {

// T is one of Types.
template <typename T, typename Lanes>
INGOT_INLINE inline Vector<float> load_as_floats(const void* elements, Index at, Lanes lanes) {
  if constexpr (kSame<T, Types::f16>) {
    return from_f16(load(static_cast<const uint16_t*>(elements) + at, lanes));
  } else if constexpr (kSame<T, Types::bf16>) {
    return from_bf16(load(static_cast<const uint16_t*>(elements) + at, lanes));
  } else {
    return convert<float>(load(static_cast<const T*>(elements) + at, lanes));
  }
}

}  // namespace
}  // namespace ingot_runtime
