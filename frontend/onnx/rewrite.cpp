#include "frontend/onnx/rewrite.h"

#include <algorithm>
#include <unordered_map>
#include <utility>

namespace ingot::onnx {

void split_maps(GraphProto& graph) {
  std::set<std::string> maps;
  for (ValueInfoProto& input : std::exchange(graph.inputs, {})) {
    if (input.kind != "map" || input.element_type == 0) {
      graph.inputs.push_back(std::move(input));
      continue;
    }
    maps.insert(input.name);
    const std::vector<DeclaredSize> shape = {{.name = input.name + "_entries"}};
    graph.inputs.push_back({input.name + "_keys", "tensor", input.key_type, shape});
    graph.inputs.push_back({input.name + "_values", "tensor", input.element_type, shape});
  }
  for (NodeProto& node : graph.nodes) {
    if (node.inputs.size() == 1 && maps.contains(node.inputs[0]))
      node.inputs = {node.inputs[0] + "_keys", node.inputs[0] + "_values"};
  }
}

void merge_tokenizers(GraphProto& graph) {
  const auto is_counter = [](const NodeProto& node) { return node.qualified_type() == "TfIdfVectorizer"; };
  if (std::ranges::none_of(graph.nodes, is_counter)) return;
  std::unordered_map<std::string, NodeProto*> makers;
  std::unordered_map<std::string, int> uses;
  for (const std::string& name : graph.outputs) ++uses[name];
  for (NodeProto& node : graph.nodes) {
    if (node.outputs.size() == 1) makers[node.outputs[0]] = &node;
    for (const std::string& name : names_used_by(node)) ++uses[name];
  }
  const auto source_of = [&](const NodeProto& user, std::string_view type) {
    NodeProto* maker = user.inputs.size() == 1 && uses[user.inputs[0]] == 1 ? makers[user.inputs[0]] : nullptr;
    return maker != nullptr && maker->qualified_type() == type ? maker : nullptr;
  };
  std::set<std::string> merged;
  for (NodeProto& node : graph.nodes) {
    const NodeProto* flatten = is_counter(node) ? source_of(node, "Flatten") : nullptr;
    if (flatten == nullptr || !flatten->attributes.empty()) continue;
    const NodeProto* tokenizer = source_of(*flatten, "com.microsoft.Tokenizer");
    if (tokenizer == nullptr) continue;
    merged.insert({flatten->outputs[0], tokenizer->outputs[0]});
    node.inputs = tokenizer->inputs;
    node.attributes.insert(node.attributes.end(), tokenizer->attributes.begin(), tokenizer->attributes.end());
  }
  std::erase_if(graph.nodes,
                [&](const NodeProto& node) { return node.outputs.size() == 1 && merged.contains(node.outputs[0]); });
}

}  // namespace ingot::onnx
