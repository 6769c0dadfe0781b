// A module as boxes and arrows, for Graphviz or as a finished picture.
#pragma once

#include "compiler/ir/graph.h"

namespace ingot {

struct Box {
  std::vector<std::string> lines;  // Printable text. The first is the title.
  std::string_view colour;
  std::vector<std::size_t> sources;  // The boxes with an arrow to this one. All come before it.
};
using Diagram = std::vector<Box>;

// A constant is a line in the box that uses it, and a fused kernel is one box. The nodes of other regions stand
// between their inputs and the box of their `if` or `while`.
Diagram make_diagram(const Module& module);

std::string to_dot(const Diagram& diagram);
std::string to_svg(const Diagram& diagram);  // Laid out here: it needs no other program.

}  // namespace ingot
