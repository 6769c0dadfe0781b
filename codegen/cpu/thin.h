// Decides which convolutions go to runtime/kernels/thin.h.
#pragma once

#include "codegen/kernel/kernel.h"

namespace ingot::codegen {

struct Thin {
  Arguments constants;
};

// For a product whose weights are constant or settled.
std::optional<Thin> plan_thin(const Node& node);

}  // namespace ingot::codegen
