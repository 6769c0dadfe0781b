// Outputs that are only part of a value, such as logits[:,-1].
#pragma once

#include "compiler/ir/graph.h"

namespace ingot {

struct OutputPart {
  // An integer, or a slice's start, stop and step, each of which may be left out.
  using Item = std::vector<std::optional<std::int64_t>>;

  std::string name;
  std::vector<Item> items;
};

// Nothing unless the text is a name and then a subscript of integers and colons.
std::optional<OutputPart> parse_output_part(const std::string& text);

// Replaces the outputs at those places by their parts.
Graph take_output_parts(const Graph& graph, const std::map<std::size_t, OutputPart>& parts);

}  // namespace ingot
