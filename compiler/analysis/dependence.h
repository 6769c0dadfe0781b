// Follows a mark from some values to all that are computed from them, through loops and branches.
#pragma once

#include "compiler/ir/graph.h"

namespace ingot {

struct Dependence {
  ValueSet marked;
  std::function<bool(const Node&)> hands_on;  // Asked of nodes without regions.
  bool follows_conditions = false;            // Whether all that a marked condition decides is marked too.

  void spread_through(const Block& block);
  bool has_marked_condition(const Node& control) const;
};

}  // namespace ingot
