// Ensembles of decision trees, as model files describe them.
#pragma once

#include "compiler/ir/builder.h"

namespace ingot::ops {

// Leaves are numbered from 0, and the splits after them. A node may be reached in more than one way.
struct Forest {
  enum class Test : std::uint8_t { at_most, below, equal };
  struct Split {
    std::int64_t feature;
    double threshold;  // A feature is compared with it exactly, whatever its own type.
    std::int64_t if_true, if_false;
    Test test;
    bool nan_is_true;
  };
  struct Vote {
    std::int64_t leaf, target;
    double weight;
  };

  std::int64_t leaves = 0;
  std::vector<Split> splits;
  Ints roots;
  std::vector<Vote> votes;
};

// For the floats x, [rows, features], the votes of the leaves that each row reaches, joined for each target by add,
// minimum or maximum. Throws an Error if the forest has a cycle or a number out of range.
Value walk_forest(Builder& builder, Value x, const Forest& forest, std::int64_t targets, Fn function);

// What a walk_forest node computes, as a loop of gathers that takes all trees down a level at a time.
Value walk_by_levels(Builder& builder, const Node& node, Value x);

}  // namespace ingot::ops
