// Lowers attention's three kernels to one call of runtime/kernels/attention.h.
#pragma once

#include "codegen/generate.h"
#include "codegen/kernel/attention.h"

namespace ingot::codegen {

// Whether the routine can read the keys and the values where they are.
bool suits_cpu(const Attention& attention);
Kernel lower_attention(const Attention& attention, const Target& target);

}  // namespace ingot::codegen
