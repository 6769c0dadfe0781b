// The interpreter checks sizes as it goes, and kernels check nothing. This adds a `require` for whatever a kernel
// counts on that cannot be proved. Operators have mostly done so already, but a primitive can be written by hand.
#include "compiler/ir/rewrite.h"
#include "compiler/passes/passes.h"
#include "compiler/primitives/primitive.h"

namespace ingot {
namespace {

// How far `a` is above `b`, or 0.
Dim excess(const Dim& a, const Dim& b) { return provably_less_equal(a, b) ? 0 : max(a - b, 0); }

void require(Builder& builder, const Dim& zero, const std::string& message) {
  if (zero == 0) return;
  if (zero.low() <= 0) return builder.require_equal(zero, 0, message);
  // Certain to fail, but perhaps in a branch that never runs.
  builder.add_node(Op::require, {}, {{"zero", zero}, {"message", message}});
}

void guard_slice(Builder& builder, const Node& node) {
  const Shape starts = node.attributes.dims("starts");
  const Ints steps = node.attributes.integers("steps");
  const Value x = node.inputs[0], slice = node.output();
  for (int axis = 0; axis < x.rank(); ++axis) {
    const Dim last = starts[axis] + (slice.shape()[axis] - 1) * steps[axis];
    const auto [low, high] = steps[axis] > 0 ? std::pair(starts[axis], last) : std::pair(last, starts[axis]);
    const Dim outside = max(excess(0, low), excess(high + 1, x.shape()[axis]));
    if (outside == 0) continue;
    require(builder, min(outside, element_count(slice.shape())),
            fmt::format("a slice of {} to {} reaches outside it", to_string(x.type()), to_string(slice.shape())));
  }
}

}  // namespace

Graph guard_sizes(const Graph& graph, const PassOptions&) {
  return rewrite(graph, [](Rewriter& rewriter, const Node& node, const Values&) -> std::optional<Values> {
    Builder& builder = rewriter.builder();
    if (primitive(node.op).evaluate == nullptr) return std::nullopt;
    Shape sizes = node.attributes.has("shape") ? node.output().shape() : Shape();
    if (node.op == Op::pad) {
      sizes = node.attributes.dims("before");
      for (const Dim& amount : node.attributes.dims("after")) sizes.push_back(amount);
    }
    for (const Dim& size : sizes)
      require(builder, excess(0, size), fmt::format("the size {} is negative", to_string(size)));
    if (node.op == Op::slice) guard_slice(builder, node);
    return std::nullopt;
  });
}

}  // namespace ingot
