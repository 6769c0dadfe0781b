// Evaluates small integer tensors symbolically, so that arithmetic on shapes leaves nothing to do at run time.
#pragma once

#include "compiler/ir/graph.h"

namespace ingot {

// Enough for the pads of a tensor of the largest rank.
inline constexpr std::int64_t kMostKnownElements = 2 * kLargestRank;

// What arithmetic on Dims takes for granted, and a call must check: that `least` is at most `most`.
struct Assumption {
  Dim least, most;
  std::string message;  // For a call in which it is not so.
};
using Assumptions = std::vector<Assumption>;

// The elements of the node's only output, if they follow from constants and sizes alone.
std::optional<std::vector<Dim>> infer_known(const Node& node, Assumptions& assumptions);

// A scalar function of integers, as a Dim. Nothing if it has no such form, or if its result is sure to wrap.
std::optional<Dim> apply_to_sizes(Fn function, const std::vector<Dim>& arguments, DType result,
                                  Assumptions& assumptions);

// Whether arithmetic that gives this value is about sizes. A large multiple of one, as in a hash, is meant to wrap.
bool looks_like_size(const Dim& value, DType dtype);

// For each element of a map's or a reduction's larger side, the element of the smaller side that goes with it.
Ints stretched_places(const Shape& larger, const Shape& smaller);

// For a node that only moves elements, where each of its result's comes from, counting through all its inputs in turn.
// Nothing for any other node, or if its indices are not constant.
std::optional<Ints> moved_places(const Node& node);

}  // namespace ingot
