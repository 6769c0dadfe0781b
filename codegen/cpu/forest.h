// Packs a forest's tables for runtime/kernels/forest.h.
#pragma once

#include "codegen/kernel/kernel.h"

namespace ingot::codegen {

bool is_forest(const Node& kernel);
Kernel lower_forest(const Node& kernel);

}  // namespace ingot::codegen
