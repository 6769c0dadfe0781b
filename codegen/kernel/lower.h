// Lowers a kernel node to plain scalar loops, the same for every target.
#pragma once

#include "codegen/kernel/kernel.h"

namespace ingot::codegen {

Kernel lower_to_loops(const Node& kernel);

// A kernel that meets a bad index reads position 0 instead, so it must not be run on an axis that has none.
struct Precondition {
  Dim lookups;  // How many positions are looked up.
  Dim size;
};
std::vector<Precondition> preconditions(const Node& kernel);

}  // namespace ingot::codegen
