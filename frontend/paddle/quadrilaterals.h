// Rotated boxes, each as its four corners in order: [x, y] four times, along a last axis.
#pragma once

#include "compiler/ir/builder.h"

namespace ingot::paddle {

// The area that two convex ones share, over that of their union, or 0. The other axes broadcast.
Value overlap_of_quadrilaterals(Builder& builder, Value first, Value second);

}  // namespace ingot::paddle
