// Products of small matrices that no tile suits: those of f64, and those whose right operand changes in each call.
#pragma once

#include "codegen/cpu/product.h"

namespace ingot::codegen {

// Nothing unless the kernel has such a product. `tiled` is what the tiles would make of it.
std::optional<Kernel> lower_tiny_product(const Node& kernel, const std::optional<Product>& tiled);

}  // namespace ingot::codegen
