// The callback with which a routine hands a product's sums to the rest of its kernel.
#pragma once

#include "codegen/kernel/elements.h"
#include "codegen/kernel/matrices.h"

namespace ingot::codegen {

// finish(batch, row, first, last, sums), which stores the kernel's `root` for those columns. The routine gives whole
// panels of 16, but for the product's last.
Statement write_epilogue(Emitter& emitter, Elements& elements, Scope* scope, const Matrices& product, Value root);

inline Dim or_zero(const Dim& position) { return position.high() == 0 ? 0 : position; }

}  // namespace ingot::codegen
