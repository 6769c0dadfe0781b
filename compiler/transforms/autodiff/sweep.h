// The walk backwards over the nodes of a block, and the cotangents that it has summed so far.
#pragma once

#include "compiler/analysis/intervals.h"
#include "compiler/transforms/autodiff/activity.h"

namespace ingot::autodiff {

class Sweep {
 public:
  Sweep(Builder& builder, const Activity& activity, Counters counters = {})
      : builder(builder), activity(activity), counters(std::move(counters)) {}

  Builder& builder;
  const Activity& activity;
  Counters counters;  // Of the loops around the block.

  // As in Backward. Each does nothing for a value that is not active.
  void give(Value value, Value share);
  void give_stretch(Value value, int axis, const Dim& start, Value share);
  void give_product(Value value, Value a, Value b);

  Value sum(Value value);   // Null if it has been given nothing.
  Value take(Value value);  // The same, and forgets it.
  Value take_or_zeros(Value value);

  // The node is one of `home`'s.
  void visit(Node& node, Block& home);
  void visit_all(Block& block);

  // If set, it may keep a product for later and return true.
  std::function<bool(Value value, Value a, Value b)> defer_product;

 private:
  struct Stretch {
    int axis;
    Dim start;
    Value share;
  };
  struct Shares {
    Value whole;
    std::vector<Stretch> stretches;
  };

  void add_stretches(Value key, std::vector<Stretch> stretches);

  ValueMap<Shares> shares_;
};

// Each adds an `if` or a `while` that goes backwards, and has the forward one keep what that needs.
void sweep_branches(Sweep& outer, Node& node, Block& home);
void sweep_loop(Sweep& outer, Node& node, Block& home);

}  // namespace ingot::autodiff
