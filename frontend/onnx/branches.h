// ONNX's If. Its branches may give different ranks, as where PyTorch squeezes an open axis. No value can have both, so
// then the rest of the graph is read after each branch.
#pragma once

#include "frontend/onnx/call.h"

namespace ingot::onnx {

Results if_else(Call& call);

// What if_else throws where the ranks differ, for the graph that holds it to catch.
struct Fork {
  Value condition;
  const GraphProto* then_graph;
  const GraphProto* else_graph;
  Type then_type;  // Of the first result that differs.
  Type else_type;
};

// The graph's results. `finish` reads a branch and then all that follows the If. A branch that nothing can follow fails
// the call that takes it. The work comes out of `budget`, and once that is spent the condition must be known.
Data follow(Importer& importer, const Fork& fork, const std::function<Data(const GraphProto&)>& finish, int& budget);

}  // namespace ingot::onnx
