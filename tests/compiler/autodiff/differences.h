// Checks gradients against central differences of the forward graph, in f64 on the interpreter.
#pragma once

#include <string>

#include "compiler/ir/graph.h"

namespace ingot::testing {

struct Function {
  std::string inputs;  // "x: f64[n, 3], w: f64[3]"
  std::string body;    // It assigns y.
  Sizes sizes = {};
  std::string declarations = {};
  bool has_zeros = false;  // About a third of the inputs' elements are exactly 0.
};

// First derivatives by every input and then second ones, as built and after the passes. Then jvp and jacobian against
// those, and vmap against a call for each row. Gives the first difference in
// words, or nothing.
std::string check_derivatives(const Function& function, std::uint64_t seed = 0);

}  // namespace ingot::testing
