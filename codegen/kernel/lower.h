// Lowers a kernel node to plain scalar loops, the same for every target.
#pragma once

#include "codegen/kernel/emitter.h"

namespace ingot::codegen {

Kernel lower_to_loops(const Node& kernel);

// A part of a result that is read as [items][lines][width]: the lines from `first` to `last` of one item. The code
// for it goes in `scope`.
struct Band {
  Dim items, lines;
  Dim item, first, last;
  Scope* scope = nullptr;
};

// The axis that has the lines, if those before it make up the items.
std::optional<int> line_axis(const Shape& shape, const Dim& items, const Dim& lines);

// For map and row kernels.
bool can_lower_by_lines(const Node& kernel, const Dim& items, const Dim& lines);
void lower_to_loops(const Node& kernel, Emitter& emitter, const Band& band);

// A kernel that meets a bad index reads position 0 instead, so it must not be run on an axis that has none.
struct Precondition {
  Dim lookups;  // How many positions are looked up.
  Dim size;
};
std::vector<Precondition> preconditions(const Node& kernel);

}  // namespace ingot::codegen
