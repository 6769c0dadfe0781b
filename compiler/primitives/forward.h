// What a forward derivative's rule works with. It takes the tangents of a node's inputs, and adds nodes that give the
// result's. Where inputs tie, it shares between them as the gradient does.
#pragma once

#include "compiler/primitives/formula.h"

namespace ingot {

struct Forward {
  Builder& builder;
  const Node& node;
  Values tangents;  // One for each input, of its type. Null stands for zeros, and at least one is not null.

  Value tangent_or_zeros(std::size_t input) const;
  Formula operator()(Value value) const { return {builder, value}; }
};

// For a primitive that is linear in all its float inputs together, and for one that is linear in each of two.
Value linear_tangent(const Forward& forward);
Value bilinear_tangent(const Forward& forward);

// Joins elements of the node's float inputs as the node does, but with another function, and of other tensors.
using Joining = std::function<Value(Fn function, const Values& parts)>;
// For a primitive that multiplies elements of its first `count` inputs, some of which may be zero.
Value product_tangent(const Forward& forward, std::size_t count, const Joining& join);

}  // namespace ingot
