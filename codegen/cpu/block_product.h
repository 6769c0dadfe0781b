// Lowers a product by weights that are quantised in blocks to runtime/kernels/block_contraction.h.
#pragma once

#include "codegen/generate.h"
#include "codegen/kernel/kernel.h"

namespace ingot::codegen {

bool is_block_product(const Node& kernel);
Kernel lower_block_product(const Node& kernel, const Target& target);

}  // namespace ingot::codegen
