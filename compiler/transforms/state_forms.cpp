#include "compiler/transforms/state_forms.h"

#include <algorithm>

#include "compiler/ir/known.h"
#include "compiler/ir/rewrite.h"
#include "compiler/ops/movement.h"
#include "compiler/transforms/final_branches.h"

namespace ingot {
namespace {

using FixedSizes = std::map<std::string, Dim>;

Values states_among(const Values& inputs, const std::vector<std::string>& names) {
  return mapped(names, [&](const std::string& name) { return *std::ranges::find(inputs, name, &Value::name); });
}

// An exporter's stand-in for an output that a branch lacks has no elements, and a shape that the state cannot have.
bool is_placeholder_for(Value next, Value state) {
  if (next.constant() == nullptr || next.rank() != state.rank()) return false;
  for (int axis = 0; axis < next.rank(); ++axis) {
    if (next.shape()[axis] == 0 && state.shape()[axis].low() > 0) return true;
  }
  return false;
}

// The final `if`, where its condition is that a state is not empty.
const Node* choice_by_cache(const Graph& graph, const Values& states) {
  const Node* choice = final_branches(graph);
  if (choice == nullptr || !choice->inputs[0].known()) return nullptr;
  for (const Value state : states) {
    for (const Dim& size : state.shape()) {
      Assumptions none;
      if (!size.is_constant() && apply_to_sizes(Fn::less, {0, size}, DType::boolean, none) == choice->inputs[0].known()->front())
        return choice;
    }
  }
  return nullptr;
}

void find_required_sizes(const Graph& graph, const Values& states, FixedSizes& fixed) {
  std::set<Dim, DimOrder> open;
  for (const Value state : states) open.insert(state.shape().begin(), state.shape().end());
  for (const auto& node : graph.body.nodes) {
    if (node->op != Op::require) continue;
    const Dim zero = node->as<op::Require>().zero;
    for (const Dim& difference : {zero, -zero}) {
      const std::int64_t value = -difference.offset();
      const Dim size = difference + value;
      if (size.as_symbol() != nullptr && open.contains(size) && value > 0 && size.low() <= value && value <= size.high())
        fixed.emplace(size.as_symbol()->name, value);
    }
  }
}

// A state that only the first call makes has the sizes that it is made with.
void find_sizes_made_once(const Graph& graph, const Values& states, FixedSizes& fixed) {
  const Node* choice = choice_by_cache(graph, states);
  for (std::size_t i = 0; choice != nullptr && i < states.size(); ++i) {
    const Value next = graph.body.results[graph.body.results.size() - states.size() + i];
    const std::size_t place = std::ranges::find(choice->outputs, next) - choice->outputs.begin();
    if (!is_placeholder_for(choice->regions[0].results[place], states[i])) continue;
    const Shape& made = choice->regions[1].results[place].shape();
    for (int axis = 1; axis < states[i].rank(); ++axis) {
      const Dim& size = states[i].shape()[axis];
      if (size.as_symbol() != nullptr && size.high() == kLargestSize && made[axis].is_constant())
        fixed.emplace(size.as_symbol()->name, made[axis]);
    }
  }
}

Graph with_fixed_sizes(Graph graph, const FixedSizes& fixed) {
  change_sizes(graph.body, [&](const Dim& size) {
    return substitute(size, [&](const Atom& symbol) {
      return fixed.contains(symbol.name) ? std::optional(fixed.at(symbol.name)) : std::nullopt;
    });
  });
  // What only relabelled such a size would hide that a state is added to.
  return rewrite(graph, [](Rewriter&, const Node& node, const Values& inputs) -> std::optional<Values> {
    if (node.op == Op::reshape && inputs[0].shape() == node.output().shape()) return inputs;
    if (node.op == Op::require && node.as<op::Require>().zero == 0) return Values();
    return std::nullopt;
  });
}

Value made_by_first_call(Builder& builder, Value state, Value next) {
  if (next.rank() != state.rank() || next.dtype() != state.dtype() || next == state) return next;
  const std::string name = fmt::format("the state '{}'", state.name());
  const auto open = std::ranges::find_if(state.shape(), [](const Dim& size) { return !size.is_constant(); });
  if (open == state.shape().end()) return ops::with_shape(builder, next, state.shape(), name + " cannot change its size");
  const bool has_one_open = is_static(Shape(open + 1, state.shape().end()));
  const Node* concat = next.node_if(Op::concat);
  if (!has_one_open || (concat != nullptr && concat->inputs[0] == state)) return next;
  builder.require_equal(*open, 0, name + " must be empty when the others are: reset them all");
  return ops::concatenate(builder, {state, next}, open - state.shape().begin());
}

}  // namespace

Graph settle_state_forms(Graph graph, const std::vector<std::string>& names) {
  FixedSizes fixed;
  find_required_sizes(graph, states_among(graph.body.parameters, names), fixed);
  find_sizes_made_once(graph, states_among(graph.body.parameters, names), fixed);
  const bool is_merged = choice_by_cache(graph, states_among(graph.body.parameters, names)) != nullptr;
  if (!fixed.empty()) graph = with_fixed_sizes(std::move(graph), fixed);
  if (!is_merged) return graph;
  return edit_final_branches(graph, [&](Builder& builder, bool has_cache, Values& results, const Values& inputs) {
    auto next = results.end() - std::ssize(names);
    for (const Value state : states_among(inputs, names)) {
      if (!has_cache) {
        *next = made_by_first_call(builder, state, *next);
      } else if (is_placeholder_for(*next, state)) {
        *next = state;
      }
      ++next;
    }
  });
}

}  // namespace ingot
