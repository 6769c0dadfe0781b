#include "frontend/onnx/collected_lists.h"

#include <algorithm>

namespace ingot::onnx {
namespace {

bool is_a(const NodeProto& node, std::string_view type) { return node.domain.empty() && node.op_type == type; }

std::int64_t uses_in(const NodeProto& node, const std::string& name) {
  const auto captures = [&](const AttributeProto& each) { return each.graph && each.graph->captures.contains(name); };
  return std::ranges::count(node.inputs, name) + std::ranges::count_if(node.attributes, captures);
}

std::int64_t uses_in(const GraphProto& graph, const std::string& name) {
  std::int64_t uses = std::ranges::count(graph.outputs, name);
  for (const NodeProto& node : graph.nodes) uses += uses_in(node, name);
  return uses;
}

auto find_producer(GraphProto& graph, std::string_view type, const std::string& name) {
  return std::ranges::find_if(graph.nodes, [&](const NodeProto& node) {
    return is_a(node, type) && node.outputs.size() == 1 && node.outputs[0] == name;
  });
}

// Turns carried value `index` of the loop into its last stacked output, if it is such a list.
void stack_list(GraphProto& graph, NodeProto& loop, GraphProto& body, std::size_t index) {
  if (index + 2 >= body.inputs.size() || index + 1 >= body.outputs.size() || index >= loop.outputs.size()) return;
  if (find_producer(graph, "SequenceEmpty", loop.inputs[index + 2]) == graph.nodes.end()) return;
  const std::string list = body.inputs[index + 2].name, longer = body.outputs[index + 1], whole = loop.outputs[index];
  const auto insert = find_producer(body, "SequenceInsert", longer);
  if (insert == body.nodes.end() || insert->inputs.size() != 2 || insert->inputs[0] != list) return;
  const auto joins = [&](const NodeProto& node) {
    return is_a(node, "ConcatFromSequence") && node.inputs == std::vector{whole};
  };
  if (uses_in(body, list) != 1 || uses_in(body, longer) != 1) return;
  if (!whole.empty() && uses_in(graph, whole) != std::ranges::count_if(graph.nodes, joins)) return;

  for (NodeProto& node : graph.nodes) {
    if (!joins(node)) continue;
    node.domain = kInternalDomain;
    node.op_type = kJoinStacked;
  }
  loop.outputs.resize(body.outputs.size() - 1);
  loop.outputs.push_back(whole);
  body.outputs.push_back(insert->inputs[1]);
  body.nodes.erase(insert);
  const auto offset = static_cast<std::ptrdiff_t>(index);
  loop.inputs.erase(loop.inputs.begin() + offset + 2);
  loop.outputs.erase(loop.outputs.begin() + offset);
  body.inputs.erase(body.inputs.begin() + offset + 2);
  body.outputs.erase(body.outputs.begin() + offset + 1);
}

}  // namespace

void stack_collected_lists(GraphProto& graph) {
  for (NodeProto& node : graph.nodes) {
    for (AttributeProto& attribute : node.attributes) {
      if (!attribute.graph) continue;
      stack_collected_lists(*attribute.graph);
      if (!is_a(node, "Loop") || attribute.name != "body") continue;
      for (std::size_t end = node.inputs.size(); end > 2; --end) stack_list(graph, node, *attribute.graph, end - 3);
    }
  }
  std::set<std::string> unused;
  for (const NodeProto& node : graph.nodes) {
    if (is_a(node, "SequenceEmpty") && node.outputs.size() == 1 && uses_in(graph, node.outputs[0]) == 0)
      unused.insert(node.outputs[0]);
  }
  std::erase_if(graph.nodes,
                [&](const NodeProto& node) { return !node.outputs.empty() && unused.contains(node.outputs[0]); });
}

}  // namespace ingot::onnx
