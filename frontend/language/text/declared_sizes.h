// Gives sizes that depend on data the names and bounds that types declare for them, after the graph is built.
#pragma once

#include <set>

#include "frontend/common/needs_input.h"

namespace ingot::text {

struct DeclaredSizes {
  // Both by a symbol's present name. The bounds mention only the sizes of inputs.
  std::map<std::string, std::string> names;
  std::map<std::string, Dim> bounds;
  // Names that a discarded attempt at a loop may have used up. If no symbol has one, the first with a suffix takes it.
  std::set<std::string> stems;
};

bool is_provisional(const Atom& symbol);

// Changes the symbols in place. Returns the name of one whose bound is still provisional, if there is any.
std::optional<std::string> apply_declared_sizes(Graph& graph, const DeclaredSizes& declared);

}  // namespace ingot::text
