// Decides which convolutions of bytes go to runtime/kernels/staged.h.
#pragma once

#include "codegen/kernel/kernel.h"

namespace ingot::codegen {

struct Staged {
  Arguments constants;
};

std::optional<Staged> plan_staged(const Node& node, const Target& target);

// The filter as a matrix, in which each line of the window is whole steps of the layout.
Weight staged_filter(const Node& node, const PanelLayout& layout);

}  // namespace ingot::codegen
