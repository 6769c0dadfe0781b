// Writes the host code of one graph: the functions that check its sizes and lay out its arena, and the one that runs
// it.
#pragma once

#include "codegen/cpu/kernel_table.h"
#include "codegen/package/interface.h"
#include "codegen/package/weights.h"
#include "codegen/plan/program.h"

namespace ingot::codegen {

// What the graphs of a library share.
struct LibraryParts {
  SymbolNames names;
  KernelTable kernels{names};
  Weights weights;
  std::vector<std::int64_t> variable_offsets;
  bool prints = false;
};

// <name>_sizes and <name>_plan, if the graph has open sizes.
void write_size_functions(const Program& program, const GraphInterface& interface, SymbolNames& names, CodeWriter& out);
// <name>_run.
void write_run_function(const Program& program, const GraphInterface& interface, LibraryParts& library,
                        CodeWriter& out);

// The arguments of Instance::fail for a message from a node, with the values of the symbols in `sizes` after it.
std::string failure_text(const Node* node, const std::string& message, const Dim& sizes, SymbolNames& names);

}  // namespace ingot::codegen
