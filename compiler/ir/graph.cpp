#include "compiler/ir/graph.h"

#include <algorithm>
#include <atomic>

#include "compiler/ir/primitive.h"

namespace ingot {
namespace {

// Appends the values that the block uses and that are not yet in `seen`, which also collects those that it defines.
void collect_captures(const Block& block, ValueSet& seen, Values& captures) {
  const auto use = [&](const Values& values) {
    for (const Value value : values) {
      if (seen.insert(value)) captures.push_back(value);
    }
  };
  for (const Value parameter : block.parameters) seen.insert(parameter);
  for (const auto& node : block.nodes) {
    use(node->inputs);
    for (const Block& region : node->regions) collect_captures(region, seen, captures);
    for (const Value output : node->outputs) seen.insert(output);
  }
  use(block.results);
}

}  // namespace

const Node* Value::node_if(Op op) const { return node() != nullptr && node()->op == op ? node() : nullptr; }

const Node* Value::map_if(Fn function) const {
  return node_if(Op::map) != nullptr && node()->function() == function ? node() : nullptr;
}

const Array* Value::constant() const {
  return node_if(Op::constant) != nullptr ? &node()->attributes.array("value") : nullptr;
}

Value Node::output() const {
  INGOT_ASSERT(outputs.size() == 1);
  return outputs.front();
}

std::uint64_t new_revision() {
  static std::atomic<std::uint64_t> latest;
  return ++latest;
}

std::string to_string(const Scale& scale) {
  return fmt::format("scale {}, zero point {}", scale.scale, scale.zero_point);
}

const Variable* Module::find_variable(std::string_view name) const {
  const auto found =
      std::find_if(variables.begin(), variables.end(), [&](const Variable& variable) { return variable.name == name; });
  return found != variables.end() ? &*found : nullptr;
}

const Graph& Module::graph(const std::string& name) const {
  std::string choices;
  for (const Graph& candidate : graphs) {
    if (name.empty() || candidate.name == name) return candidate;
    choices += (choices.empty() ? "" : ", ") + candidate.name;
  }
  if (graphs.empty()) fail("the model has no public graph");
  throw Error(fmt::format("the model has no public graph '{}'", name), "its graphs are: " + choices);
}

void for_each_node(const Block& block, const std::function<void(const Node&)>& visit) {
  for (const auto& node : block.nodes) {
    visit(*node);
    for (const Block& region : node->regions) for_each_node(region, visit);
  }
}

bool any_node(const Block& block, const std::function<bool(const Node&)>& matches) {
  const auto holds_one = [&](const Block& region) { return any_node(region, matches); };
  return std::any_of(block.nodes.begin(), block.nodes.end(), [&](const auto& node) {
    return matches(*node) || std::any_of(node->regions.begin(), node->regions.end(), holds_one);
  });
}

bool any_node(const Block& block, Op op) {
  return any_node(block, [op](const Node& node) { return node.op == op; });
}

Values operands_of(const Node& node) {
  Values operands = node.inputs;
  if (node.regions.empty()) return operands;
  ValueSet seen;
  for (const Block& region : node.regions) collect_captures(region, seen, operands);
  return operands;
}

ValueMap<int> count_uses(const Block& block) {
  ValueMap<int> uses;
  const auto count = [&](const Values& values) {
    for (const Value value : values) ++uses[value];
  };
  count(block.results);
  for_each_node(block, [&](const Node& node) {
    count(node.inputs);
    for (const Block& region : node.regions) count(region.results);
  });
  return uses;
}

bool has_effects(const Node& node) {
  if (trait_of(node) == Trait::effect) return true;
  return std::any_of(node.regions.begin(), node.regions.end(), [](const Block& region) {
    return std::any_of(region.nodes.begin(), region.nodes.end(), [](const auto& inner) { return has_effects(*inner); });
  });
}

bool has_symbolic_attribute(const Node& node) {
  bool found = false;
  for (const auto& [name, attribute] : node.attributes.entries()) {
    for_each_dim(attribute, [&](const Dim& dim) { found = found || !dim.is_constant(); });
  }
  return found;
}

std::vector<Dim> symbols_bound_by(const Node& node) {
  if (node.op == Op::bind_size) return {node.as<op::BindSize>().symbol};
  std::vector<Dim> symbols;
  if (node.op != Op::if_ && node.op != Op::while_) return symbols;
  const Values& first = node.op == Op::if_ ? node.regions[0].results : node.inputs;
  for (std::size_t i = 0; i < node.outputs.size(); ++i) {
    for (int axis = 0; axis < node.outputs[i].rank(); ++axis) {
      const Dim& size = node.outputs[i].shape()[axis];
      const bool settled = size == first[i].shape()[axis] && size == node.regions[1].results[i].shape()[axis];
      if (!settled && std::find(symbols.begin(), symbols.end(), size) == symbols.end()) symbols.push_back(size);
    }
  }
  return symbols;
}

std::vector<Dim> parameter_symbols(const Block& block) {
  std::vector<Dim> symbols;
  for (const Value parameter : block.parameters) {
    for (const Dim& size : parameter.shape()) {
      if (size.as_symbol() != nullptr && std::find(symbols.begin(), symbols.end(), size) == symbols.end())
        symbols.push_back(size);
    }
  }
  return symbols;
}

}  // namespace ingot
