// The distinct elements of a tensor.
#pragma once

#include "compiler/ir/builder.h"

namespace ingot::ops {

// The last three are i64 vectors.
struct Unique {
  Value values;
  Value first;    // Where each of the values first occurs.
  Value inverse;  // For each place along the axis, which of the values is there.
  Value counts;
};

// The distinct slices along an axis: ascending if `sorted`, and otherwise as they first occur. All NaNs are one value,
// the largest. Their number is a new symbol named after `size_hint`.
Unique unique(Builder& builder, Value x, std::int64_t axis, bool sorted, const std::string& size_hint = "distinct");

}  // namespace ingot::ops
