// The optimisation pipeline. Each pass is a free function from a graph to an equivalent graph.
#pragma once

#include "compiler/ir/graph.h"

namespace ingot {

struct PassOptions {
  bool optimise = true;  // False for -O0, which runs only `fuse`, with one node to a kernel.
  bool small = false;    // -Os: no rewrite that grows the weights.
  bool strict = false;   // --strict: no rewrite that assumes finite values.
};

// The names that --after takes, in the order that they run.
std::vector<std::string> pass_names();

// Runs the pipeline, verifying after each pass, up to and including `last`, or all of it if that is empty.
// The whole pipeline ends in `fuse`, and gives what the back ends take.
Module run_passes(Module module, const PassOptions& options, const std::string& last = {});

// Groups all computation into `kernel` nodes. Outside them remain only constants, reshapes, control flow and effects.
Graph fuse(const Graph& graph, const PassOptions& options);

}  // namespace ingot
