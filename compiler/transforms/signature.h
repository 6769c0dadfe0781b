// Changes what a module's graphs take and give.
#pragma once

#include "compiler/ir/graph.h"

namespace ingot {

// An input, and the output that is fed back to it. In a pattern, each * stands for the same text in both.
struct StatePair {
  std::string input;
  std::string output;
};

// Keeps only the graph that is `chosen`, if one is, gives the first the `outputs`, if there are any, and makes
// variables of the states that fit the `patterns`. Returns that graph's inputs that the caller could give, in order,
// with those that are now needless.
std::vector<std::string> change_signatures(Module& module, const std::string& chosen,
                                           const std::vector<std::string>& outputs,
                                           const std::vector<StatePair>& patterns);

// Every value that an option can name: the outputs, the inputs, and what the source has given a name.
std::map<std::string, Value> named_values(const Graph& graph);

}  // namespace ingot
