// Chooses whether a convolution runs on runtime/kernels/depthwise.h, and the shape of its tile.
#pragma once

#include "codegen/kernel/kernel.h"

namespace ingot::codegen {

// Whether the node is a convolution with one filter for each of its channels, or with groups of 2, 4 or 8 that keep
// their width.
bool is_depthwise(const Node& node);

struct Depthwise {
  Arguments tile;  // The taps, stride, dilation and outputs of a tile along the last axis, and the width of a group.
};

// Nothing for one that is transposed, has three axes or has a huge window.
std::optional<Depthwise> plan_depthwise(const Node& node);

}  // namespace ingot::codegen
