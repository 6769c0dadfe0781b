// Chooses whether a convolution runs on runtime/kernels/depthwise.h, and the shape of its tile.
#pragma once

#include "codegen/kernel/kernel.h"

namespace ingot::codegen {

// Whether the node is a convolution with one filter for each of its channels.
bool is_depthwise(const Node& node);

struct Depthwise {
  Arguments tile;  // Along the last axis: the taps, the stride, the dilation, and the outputs in a tile.
};

// Nothing for one that is transposed, has three axes or has a huge window.
std::optional<Depthwise> plan_depthwise(const Node& node);

}  // namespace ingot::codegen
