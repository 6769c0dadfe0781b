#include "frontend/onnx/prune.h"

#include <algorithm>
#include <utility>

#include "compiler/support/error.h"
#include "compiler/support/text.h"
#include "compiler/transforms/output_parts.h"

namespace ingot::onnx {
namespace {

void add_uses(const NodeProto& node, std::set<std::string>& names) {
  for (std::string& name : names_used_by(node)) names.insert(std::move(name));
}

std::vector<std::string> defined_names(const GraphProto& graph) {
  std::vector<std::string> names;
  for (const NodeProto& node : graph.nodes) names.insert(names.end(), node.outputs.begin(), node.outputs.end());
  for (const ValueInfoProto& input : graph.inputs) names.push_back(input.name);
  for (const Initializer& initializer : graph.initializers) names.push_back(initializer.name);
  std::erase(names, "");
  return names;
}

bool holds(const ModelProto& model, const NodeProto& node, const std::string& name) {
  if (model.function_for(node) != nullptr && name.starts_with(node.display_name() + "/")) return true;
  return std::ranges::any_of(node.attributes, [&](const AttributeProto& attribute) {
    if (!attribute.graph) return false;
    return std::ranges::count(defined_names(*attribute.graph), name) > 0 ||
           std::ranges::any_of(attribute.graph->nodes,
                               [&](const NodeProto& inner) { return holds(model, inner, name); });
  });
}

// What to ask of the graph itself so that `name` is computed.
std::string outermost_name(const ModelProto& model, const std::vector<std::string>& defined, const std::string& name) {
  if (std::ranges::count(defined, name) > 0) return name;
  for (const NodeProto& node : model.graph.nodes) {
    const auto output = std::ranges::find_if(node.outputs, [](const std::string& each) { return !each.empty(); });
    if (output != node.outputs.end() && node.name == name) {
      throw Error(fmt::format("'{}' is a node, not a value", name), fmt::format("its result is called '{}'", *output));
    }
    if (output != node.outputs.end() && holds(model, node, name)) return *output;
  }
  const std::string nearest = suggest(name, defined);
  throw Error(fmt::format("the model has no value called '{}'", name),
              nearest.empty() ? "give the name of a node's output, as a viewer of ONNX files shows it" : nearest);
}

}  // namespace

void prune_to(ModelProto& model, const std::vector<std::string>& names) {
  GraphProto& graph = model.graph;
  const std::vector<std::string> defined = defined_names(graph);
  const std::vector<std::string> outputs = std::exchange(graph.outputs, {});
  for (const std::string& name : names) {
    const bool is_whole = std::ranges::count(defined, name) > 0;
    if (!is_whole && name.find('*') != std::string::npos) {
      const auto fits = [&](const std::string& other) { return fits_pattern(name, other); };
      // Other values often have an output's name as their stem.
      for (const std::string& other : std::ranges::any_of(outputs, fits) ? outputs : defined) {
        if (fits(other)) add_once(graph.outputs, other);
      }
      continue;
    }
    const std::optional<OutputPart> part = is_whole ? std::nullopt : parse_output_part(name);
    add_once(graph.outputs, outermost_name(model, defined, part ? part->name : name));
  }

  std::set<std::string> needed(graph.outputs.begin(), graph.outputs.end());
  std::vector<NodeProto> kept;
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    const auto is_needed = [&](const std::string& output) { return !output.empty() && needed.contains(output); };
    if (std::ranges::none_of(node->outputs, is_needed)) continue;
    add_uses(*node, needed);
    kept.push_back(std::move(*node));
  }
  std::ranges::reverse(kept);
  graph.nodes = std::move(kept);
}

std::set<std::string> used_names(const GraphProto& graph) {
  std::set<std::string> names(graph.outputs.begin(), graph.outputs.end());
  for (const NodeProto& node : graph.nodes) add_uses(node, names);
  return names;
}

}  // namespace ingot::onnx
