#include "compiler/ir/rewrite.h"

namespace ingot {
namespace {

// Returns whether there were any.
bool erase_from(Block& block, const std::function<bool(const Node&)>& unwanted) {
  bool inside = false, here = false;
  for (const auto& node : block.nodes) {
    if (unwanted(*node)) {
      here = true;
      continue;
    }
    for (Block& region : node->regions) inside = erase_from(region, unwanted) || inside;
  }
  if (!here) return inside;
  // The outputs go last, so that `unwanted` may look at them.
  std::vector<std::unique_ptr<Definition>> erased;
  for (auto& definition : block.definitions) {
    if (definition->node != nullptr && unwanted(*definition->node)) erased.push_back(std::move(definition));
  }
  std::erase(block.definitions, nullptr);
  std::erase_if(block.nodes, [&](const auto& node) { return unwanted(*node); });
  return true;
}

Attribute with_sizes_changed(const Attribute& attribute, const std::function<Dim(const Dim&)>& change) {
  if (const auto* size = std::get_if<Dim>(&attribute.content())) return change(*size);
  const auto* items = std::get_if<Attribute::List>(&attribute.content());
  if (items == nullptr) return attribute;
  Attribute::List result;
  for (const Attribute& item : *items) result.push_back(with_sizes_changed(item, change));
  return result;
}

}  // namespace

Value Rewriter::operator[](Value old_value) const {
  const Value* found = values_.find(old_value);
  return found != nullptr ? *found : Value();
}

Values Rewriter::operator[](const Values& old_values) const {
  return mapped(old_values, [&](Value value) { return (*this)[value]; });
}

void Rewriter::set(Value old_value, Value new_value) {
  if (new_value && new_value.name().empty()) new_value.definition()->name = old_value.name();
  values_[old_value] = new_value;
}

void Rewriter::keep_outer_values(const Block& block) {
  for (const auto& node : block.nodes) {
    for (const Value operand : operands_of(*node)) values_[operand] = operand;
  }
  for (const Value result : block.results) values_[result] = result;
}

void Rewriter::visit(const Node& node) {
  const Location outer = builder_.location();
  builder_.set_location(node.location);
  const Values inputs = (*this)[node.inputs];
  std::optional<Values> outputs = rule_ ? rule_(*this, node, inputs) : std::nullopt;
  if (!outputs) outputs = copy(node, inputs);
  INGOT_ASSERT(outputs->size() == node.outputs.size());
  for (std::size_t i = 0; i < outputs->size(); ++i) set(node.outputs[i], (*outputs)[i]);
  builder_.set_location(outer);
}

Values Rewriter::copy(const Node& node, const Values& inputs) {
  auto regions = mapped(node.regions, [&](const Block& region) { return copy_region(region); });
  return builder_.add_node(node.op, inputs, node.attributes, std::move(regions));
}

Block Rewriter::copy_region(const Block& block) {
  return builder_.region([&] { return splice(block, copy_parameters(block)); });
}

Values Rewriter::copy_parameters(const Block& block) {
  return mapped(block.parameters,
                [&](Value parameter) { return builder_.parameter(parameter.name(), parameter.type()); });
}

Values Rewriter::splice(const Block& block, const Values& arguments) {
  INGOT_ASSERT(arguments.size() == block.parameters.size());
  for (std::size_t i = 0; i < arguments.size(); ++i) set(block.parameters[i], arguments[i]);
  for (const auto& node : block.nodes) visit(*node);
  return (*this)[block.results];
}

Graph rewrite(const Graph& graph, const Rewriter::Rule& rule) {
  Builder builder(graph.name);
  Rewriter rewriter(builder, rule);
  Values results = rewriter.splice(graph.body, rewriter.copy_parameters(graph.body));
  Graph result = builder.finish(std::move(results), graph.output_names);
  result.labels.clear();
  result.scales = graph.scales;
  result.streaming = graph.streaming;
  return result;
}

Graph clone(const Graph& graph) { return rewrite(graph, nullptr); }

void change_sizes(Block& block, const std::function<Dim(const Dim&)>& change) {
  for (const auto& definition : block.definitions) {
    for (Dim& size : definition->type.shape) size = change(size);
    if (!definition->known) continue;
    for (Dim& element : *definition->known) element = change(element);
  }
  for (const auto& node : block.nodes) {
    Attributes attributes;
    for (const auto& [name, attribute] : node->attributes.entries())
      attributes.set(name, with_sizes_changed(attribute, change));
    node->attributes = std::move(attributes);
    for (Block& region : node->regions) change_sizes(region, change);
  }
}

void erase_nodes(Graph& graph, const std::function<bool(const Node&)>& unwanted) {
  graph.labels.clear();
  if (erase_from(graph.body, unwanted)) graph.revision = new_revision();
}

}  // namespace ingot
