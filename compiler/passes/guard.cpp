// The interpreter checks sizes as it goes, and kernels check nothing. This adds a `require` for whatever a kernel
// counts on that cannot be proved. Operators have mostly done so already, but a primitive can be written by hand.
#include "compiler/ir/primitive.h"
#include "compiler/ir/rewrite.h"
#include "compiler/passes/passes.h"

namespace ingot {
namespace {

// How far `a` is above `b`, or 0.
Dim excess(const Dim& a, const Dim& b) { return provably_less_equal(a, b) ? 0 : max(a - b, 0); }

struct Guard {
  Dim zero;
  std::string message;
};

void guard_slice(const Node& node, std::vector<Guard>& guards) {
  const auto [starts, shape, steps] = node.as<op::Slice>();
  const Value x = node.inputs[0], slice = node.output();
  for (int axis = 0; axis < x.rank(); ++axis) {
    const Dim last = starts[axis] + (slice.shape()[axis] - 1) * steps[axis];
    const auto [low, high] = steps[axis] > 0 ? std::pair(starts[axis], last) : std::pair(last, starts[axis]);
    const Dim outside = max(excess(0, low), excess(high + 1, x.shape()[axis]));
    if (outside == 0) continue;
    guards.push_back(
        {min(outside, element_count(slice.shape())),
         fmt::format("a slice of {} to {} reaches outside it", to_string(x.type()), to_string(slice.shape()))});
  }
}

std::vector<Guard> guards_for(const Node& node) {
  std::vector<Guard> guards;
  if (primitive(node.op).evaluate == nullptr) return guards;
  Shape sizes = node.attributes.has("shape") ? node.output().shape() : Shape();
  if (node.op == Op::pad) {
    sizes = node.as<op::Pad>().before;
    for (const Dim& amount : node.as<op::Pad>().after) sizes.push_back(amount);
  }
  for (const Dim& size : sizes) {
    if (const Dim lack = excess(0, size); lack != 0)
      guards.push_back({lack, fmt::format("the size {} is negative", to_string(size))});
  }
  if (node.op == Op::slice) guard_slice(node, guards);
  return guards;
}

void require(Builder& builder, const Guard& guard) {
  if (guard.zero.low() <= 0) return builder.require_equal(guard.zero, 0, guard.message);
  // Certain to fail, but perhaps in a branch that never runs.
  builder.add_node(op::Require{guard.zero, guard.message});
}

}  // namespace

Graph guard_sizes(Graph graph, const PassOptions&) {
  if (!any_node(graph.body, [](const Node& node) { return !guards_for(node).empty(); })) return graph;
  return rewrite(graph, [](Rewriter& rewriter, const Node& node, const Values&) -> std::optional<Values> {
    for (const Guard& guard : guards_for(node)) require(rewriter.builder(), guard);
    return std::nullopt;
  });
}

}  // namespace ingot
