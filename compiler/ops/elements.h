// Exporters compute a list of sizes or scales as one vector, in which some may be known though others depend on data.
#pragma once

#include "compiler/ir/builder.h"

namespace ingot::ops {

// One element of a small tensor of static shape, as a scalar that depends only on what that element does.
Value element_of(Builder& builder, Value tensor, std::int64_t index);

}  // namespace ingot::ops
