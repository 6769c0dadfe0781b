// The gradient of any graph, as a graph of its own.
#pragma once

#include "compiler/ir/builder.h"

namespace ingot {

inline constexpr std::string_view kEntrySuffix = "_vjp";
inline constexpr const char* kCotangentSuffix = "_cotangent";

struct GradientRequest {
  std::vector<std::string> outputs;  // Any of the graph's named values.
  std::vector<std::string> inputs;   // Or variables.
};

// It takes the graph's inputs and a cotangent for each output, gives the gradients, and changes no variable.
Graph gradient_entry(const Module& module, const Graph& graph, const GradientRequest& request,
                     const SizeRanges& ranges);

}  // namespace ingot
