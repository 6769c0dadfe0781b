// Decision trees, all walked together, one level at a time.
#pragma once

#include <array>

#include "compiler/ir/builder.h"

namespace ingot::ops {

// Leaves are numbered from 0, and the splits after them.
struct Forest {
  struct Split {
    std::int64_t feature;
    double threshold;
    std::array<std::int64_t, 4> next;  // For a feature below the threshold, equal to it, above it, and NaN.
  };

  std::int64_t leaves = 0;
  std::vector<Split> splits;
  Ints roots;
};

// For the floats x, [rows, features], the leaf that each row reaches in each tree, as [rows, trees].
// Throws an Error if the forest has a cycle or a number out of range.
Value find_leaves(Builder& builder, Value x, const Forest& forest);

}  // namespace ingot::ops
