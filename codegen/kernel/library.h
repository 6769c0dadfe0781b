// Primitives that are one call of a routine in runtime/, with the scratch memory and the tables that it needs.
#pragma once

#include "codegen/kernel/elements.h"

namespace ingot::codegen {

// Whether a Fourier transform of this length needs no convolution.
bool has_only_small_factors(std::int64_t n);

// The inputs of a non-maximum suppression, and its constants.
Arguments suppression_inputs(const Node& node, Elements& elements);
Arguments suppression_constants(const Node& node);
// The call of a solve or a cholesky in that header.
Invoke call_system(std::string_view header, const Node& node, Emitter& emitter, Elements& elements);

Invoke call_sort(const Node& node, Elements& elements);
Invoke call_cpu_system(const Node& node, Emitter& emitter, Elements& elements);
Invoke call_fourier(const Node& node, Emitter& emitter, Elements& elements);
Invoke call_strings(const Node& node, Emitter& emitter, Elements& elements);
bool uses_strings(const Kernel& kernel);  // Whether it has such a call, which takes the Texts for its threads.
Invoke call_suppress(const Node& node, Emitter& emitter, Elements& elements);

}  // namespace ingot::codegen
