// Lowers a kernel of the stage "scalar" to statements with no loop, the same for every target.
#pragma once

#include "codegen/kernel/kernel.h"

namespace ingot::codegen {

bool is_straight_line(const Node& kernel);
Kernel lower_to_straight_line(const Node& kernel);

}  // namespace ingot::codegen
