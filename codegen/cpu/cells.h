// A recurrent cell as one kernel: the product that makes its gates, and all that turns them into the next states.
#pragma once

#include "codegen/cpu/product.h"
#include "codegen/plan/program.h"

namespace ingot::codegen {

struct CellPlan {
  Chain stages;
  ValueSet exposed;  // The stages' results that other nodes read.
};

using SettingOf = std::function<Setting(const Node& kernel)>;

// None has a kernel that is `taken`.
std::vector<CellPlan> find_cells(const Graph& graph, const NodeSet& taken, const SettingOf& setting_of);

Kernel lower_cell(const CellPlan& cell, const Setting& setting);

}  // namespace ingot::codegen
