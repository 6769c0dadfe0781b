// Runs a pass on a graph in the text format, and checks both what is left and that it computes the same.
#pragma once

#include "compiler/ir/rewrite.h"
#include "compiler/passes/passes.h"

namespace ingot::testing {

// `source` is a module, in which the inputs called w and w1 to w9 are weights: constants of random elements.
// They are multiples of `unit` / 32, so that by default their sums are exact.
Module parse_with_weights(const std::string& source, double unit = 1);

// The graph's operators in order, without constants, and with regions in braces: "exp while {less} {add}".
std::string outline(const Graph& graph);

// Checks that the first graphs of both modules give the same outputs and print the same, on inputs of several sizes.
// With no tolerance the inputs include NaN, infinities and zeros, and the signs of zeros must agree.
void check_equivalent(const Module& before, const Module& after, double tolerance = 0);

using Transform = std::function<Graph(const Graph&)>;

// Transforms the first graph, verifies it and checks that it is equivalent.
Module transformed(const std::string& source, const Transform& transform, double tolerance = 0);

struct PassCase {
  std::string source;
  std::string expected;  // The outline afterwards.
};

void check_cases(const Transform& transform, const std::vector<PassCase>& cases, double tolerance = 0);

}  // namespace ingot::testing
