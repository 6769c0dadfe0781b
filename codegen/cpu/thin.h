// Decides which convolutions go to runtime/kernels/thin.h.
#pragma once

#include "codegen/kernel/kernel.h"

namespace ingot::codegen {

struct Thin {
  Arguments constants;
};

std::optional<Thin> plan_thin(const Node& node);

}  // namespace ingot::codegen
