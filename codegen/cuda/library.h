// Primitives that are calls of a routine in runtime/cuda/, with the scratch memory that it needs.
#pragma once

#include "codegen/kernel/kernel.h"

namespace ingot::codegen {

// Nothing unless the kernel ends in a sort, a Fourier transform or a suppression.
std::optional<Kernel> lower_to_gpu_library(const Node& kernel);

}  // namespace ingot::codegen
