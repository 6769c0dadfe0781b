// Pools that give a stated number of results along each axis of space of [batch, channels, space...].
#pragma once

#include "compiler/ir/builder.h"

namespace ingot::ops {

Value adaptive_pool(Builder& builder, Value x, const Shape& counts, bool averages);
// The largest elements, and where in its channel each is first found.
Values adaptive_max_with_positions(Builder& builder, Value x, const Shape& counts);

}  // namespace ingot::ops
