// What stands behind a public Graph: a module of one graph, whose variables are cells.
#pragma once

#include "frontend/cpp/eager/trace.h"

namespace ingot::v1::detail {

struct Program {
  Module module;
  std::vector<std::shared_ptr<Cell>> cells;  // One for each variable.
  std::vector<bool> written;                 //

  Program(Module whole, std::vector<std::shared_ptr<Cell>> cells);
  const core::Graph& graph() const { return module.graphs[0]; }
  Module with_present_values() const;
};

// The inputs' names and types, and the outputs' names if they are given.
struct Signature {
  std::vector<std::string> inputs;
  std::vector<Type> types;
  std::vector<std::string> outputs;
};
Signature parse_signature(const std::string& text, const SizeRanges& ranges);
SizeRanges ranges_of(const Bounds& bounds);

// Runs the body on traced inputs. The variables that it uses join `bindings`, which several graphs may share.
core::Graph trace_graph(const Body& body, const std::string& name, const Signature& signature, const SizeRanges& ranges,
                        Bindings& bindings);
// The module of such graphs.
Module module_of(std::vector<core::Graph> graphs, Bindings& bindings);

// Calls `compute`, which runs the program on the inputs' elements, and puts the call on the tape if that is wanted.
Tensors call_recorded(const std::shared_ptr<const Program>& program, std::span<const Tensor> inputs,
                      const std::function<std::vector<Array>()>& compute);

}  // namespace ingot::v1::detail
