// Lowers a contraction kernel onto the register tiles of runtime/.
#pragma once

#include "codegen/cpu/product.h"
#include "codegen/kernel/lower.h"

namespace ingot::codegen {

Kernel lower_to_tiles(const Node& kernel, const Product& product);

// Adds the code for the result, or for a band of it to the band's scope. What the operands need once, such as packing,
// goes before it.
void lower_to_tiles(const Node& kernel, const Product& product, Emitter& emitter, const Band* band = nullptr);

}  // namespace ingot::codegen
