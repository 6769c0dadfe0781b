// Decides which convolutions go to runtime/kernels/thin.h.
#pragma once

#include "compiler/ir/graph.h"

namespace ingot::codegen {

// The arguments of the routine.
struct Thin {
  Ints constants;  // The floats in a line of the window and between two windows, the columns, and the least width.
  Ints vertical;   // The window's height, its stride and its dilation.
};

std::optional<Thin> plan_thin(const Node& node);

}  // namespace ingot::codegen
