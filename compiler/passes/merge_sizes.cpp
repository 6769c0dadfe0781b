#include "compiler/passes/merge_sizes.h"

#include <algorithm>

#include "compiler/analysis/queries.h"
#include "compiler/ir/rewrite.h"

namespace ingot {
namespace {

using Originals = std::map<std::string, Dim>;  // By the name of the symbol that repeats one.

// Symbols that callers, branches or loops can see keep their names.
Names pinned_symbols(const Block& body) {
  Names pinned;
  for (const Value result : body.results) collect_symbols(result.shape(), pinned);
  for (const auto& node : body.nodes) {
    if (node->regions.empty()) continue;
    for (const Value operand : operands_of(*node)) collect_symbols(operand.shape(), pinned);
    for (const Value output : node->outputs) collect_symbols(output.shape(), pinned);
  }
  return pinned;
}

Originals find_repeats(const Block& body) {
  const Names pinned = pinned_symbols(body);
  Originals originals;
  ValueMap<Shape> bound;
  for (const auto& node : body.nodes) {
    if (node->op != Op::bind_size) continue;
    const Dim size = node->as<op::BindSize>().symbol;
    const Atom& symbol = *size.as_symbol();
    Shape& earlier = bound[node->inputs[0]];
    const auto original = std::ranges::find_if(earlier, [&](const Dim& other) {
      return other.as_symbol()->low == symbol.low && other.as_symbol()->operands == symbol.operands;
    });
    if (original == earlier.end()) {
      earlier.push_back(size);
    } else if (!pinned.contains(symbol.name)) {
      originals.emplace(symbol.name, *original);
    }
  }
  return originals;
}

Attribute renamed(const Attribute& attribute, const Originals& originals) {
  if (const auto* dim = std::get_if<Dim>(&attribute.content())) {
    return substitute(*dim, [&](const Atom& symbol) {
      const auto found = originals.find(symbol.name);
      return found == originals.end() ? std::nullopt : std::optional(found->second);
    });
  }
  const auto* items = std::get_if<Attribute::List>(&attribute.content());
  if (items == nullptr) return attribute;
  Attribute::List list;
  for (const Attribute& item : *items) list.push_back(renamed(item, originals));
  return list;
}

}  // namespace

Graph merge_sizes(Graph graph, const PassOptions& options) {
  if (!any_node(graph.body, Op::bind_size)) return graph;
  const Originals originals = find_repeats(graph.body);
  if (originals.empty()) return graph;
  // A repeat stays bound for as long as another symbol's capacity mentions it.
  const auto rename = [&](Rewriter& rewriter, const Node& node, const Values& inputs) -> std::optional<Values> {
    if (node.op == Op::bind_size || !node.regions.empty()) return std::nullopt;
    Attributes attributes;
    for (const auto& [name, attribute] : node.attributes.entries()) attributes.set(name, renamed(attribute, originals));
    if (node.op == Op::require && renamed(node.as<op::Require>().zero, originals) == Attribute(0)) return Values{};
    return rewriter.builder().add_node(node.op, inputs, attributes);
  };
  try {
    return merge_duplicates(prune(rewrite(graph, rename), options), options);
  } catch (const Error&) {
    return graph;  // Equal sizes came to be written in two ways.
  }
}

}  // namespace ingot
