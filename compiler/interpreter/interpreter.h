// The reference interpreter: plain, unfused, and sharing no kernel with generated code, so that each checks the other.
#pragma once

#include "compiler/ir/graph.h"

namespace ingot {

// One instance of a module, with its own variables. The module must outlive it.
class Interpreter {
 public:
  explicit Interpreter(const Module& module);

  // Throws an Error if the inputs do not fit, or if the graph fails: an index out of range, an assertion.
  std::vector<Array> run(const Graph& graph, const std::vector<Array>& inputs);

  std::map<std::string, Array> variables;
  // Receives each printed line, with its newline. Standard output by default.
  std::function<void(std::string_view)> print;
  // If set, sees every value as it is computed.
  std::function<void(Value, const Array&)> observe;
};

// The values of the graph's open sizes for these inputs. Throws an Error, showing both types, if they do not fit.
Sizes bind_inputs(const Graph& graph, const std::vector<Array>& inputs);

// The value's elements, if they follow from constants alone. Front ends use it for arguments that must be known.
std::optional<Array> evaluate_constant(Value value);

}  // namespace ingot
