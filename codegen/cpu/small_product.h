// Products on a microcontroller, for runtime/kernels/small_contraction.h.
#pragma once

#include "codegen/cpu/product.h"

namespace ingot::codegen {

// Nothing unless the weights are in memory, as constant bytes or as f32, and have a fixed size.
std::optional<Product> find_small_product(const Node& kernel, const Target& target);

}  // namespace ingot::codegen
