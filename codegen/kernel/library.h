// Primitives that are one call of a routine in runtime/, with the scratch memory and the tables that it needs.
#pragma once

#include "codegen/kernel/elements.h"

namespace ingot::codegen {

// Whether a Fourier transform of this length needs no convolution.
bool has_only_small_factors(std::int64_t n);

Statement call_sort(const Node& node, Elements& elements);
Statement call_fourier(const Node& node, Emitter& emitter, Elements& elements);
Statement call_suppress(const Node& node, Emitter& emitter, Elements& elements);

}  // namespace ingot::codegen
