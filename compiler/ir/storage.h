// The bits of the storage types: 8-bit and 4-bit floats, and 4-bit and 2-bit integers.
#pragma once

#include "compiler/ir/dtype.h"

namespace ingot {

double decode_stored(DType dtype, std::uint8_t bits);  // Ignores the bits past the type's width.

// The nearest value of a float type, ties to even, or upwards in f8e8m0. One that is too large becomes infinity where
// the type has it, else NaN, else the largest value. f8e8m0 has no sign and no zero, and gives NaN for those.
std::uint8_t encode_stored(DType dtype, float value);

double highest_stored(DType dtype);  // The largest finite value of a float type.

}  // namespace ingot
