// Primitives that are calls of a routine in runtime/cuda/, with the scratch memory that it needs.
#pragma once

#include "codegen/cuda/sorts.h"

namespace ingot::codegen {

// Nothing unless the kernel ends in a sort, a Fourier transform, a suppression or a factorisation.
std::optional<Kernel> lower_to_gpu_library(const Node& kernel, const SortedStarts& starts);

}  // namespace ingot::codegen
