// Checks compiled code against the interpreter, and finds the node at which they part.
#pragma once

#include "tools/driver/compare.h"
#include "tools/driver/engine.h"

namespace ingot {

struct Disagreement {
  std::string difference;  // In the graph's outputs, variables or printed text.
  std::string node;        // The first node that differs, its place and how; empty if no single node shows it.
};

// Nothing if the engines agree. Throws the interpreter's Error if the graph fails on these inputs.
std::optional<Disagreement> cross_check(const Module& module, const Graph& graph, const std::vector<Array>& inputs,
                                        const RunOptions& options, const Tolerance& tolerance);

}  // namespace ingot
