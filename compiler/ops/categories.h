// Looking up numbers or strings among constant keys.
#pragma once

#include "compiler/ir/builder.h"

namespace ingot::ops {

// The place of each element among the keys, or -1, as i64. Of equal keys the last counts, and NaN finds a NaN.
Value index_of(Builder& builder, Value x, const Array& keys);

// The value that goes with each element's key, or else the fallback.
Value look_up(Builder& builder, Value x, const Array& keys, Value values, Value fallback);

}  // namespace ingot::ops
