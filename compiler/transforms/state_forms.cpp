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

// Whether the graph ends in an `if` whose condition is that a state is not empty.
bool chooses_by_cache(const Graph& graph, const Values& states) {
  const Node* choice = final_branches(graph);
  if (choice == nullptr || !choice->inputs[0].known()) return false;
  for (const Value state : states) {
    for (const Dim& size : state.shape()) {
      Assumptions none;
      if (!size.is_constant() &&
          apply_to_sizes(Fn::less, {0, size}, DType::boolean, none) == choice->inputs[0].known()->front())
        return true;
    }
  }
  return false;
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
      if (size.as_symbol() != nullptr && open.contains(size) && value > 0 && size.low() <= value &&
          value <= size.high())
        fixed.emplace(size.as_symbol()->name, value);
    }
  }
}

// A result of the graph, as one of its final branches gives it.
Value result_of_branch(const Graph& graph, bool is_then, std::size_t index) {
  const Node& choice = *final_branches(graph);
  const auto place = std::ranges::find(choice.outputs, graph.body.results[index]) - choice.outputs.begin();
  return choice.regions[is_then ? 0 : 1].results[place];
}

// A state that only the first call makes has the sizes that it is made with.
void find_sizes_made_once(const Graph& graph, const Values& states, FixedSizes& fixed) {
  for (std::size_t i = 0; i < states.size(); ++i) {
    const std::size_t index = graph.body.results.size() - states.size() + i;
    if (!is_placeholder_for(result_of_branch(graph, true, index), states[i])) continue;
    const Shape& made = result_of_branch(graph, false, index).shape();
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
  if (open == state.shape().end())
    return ops::with_shape(builder, next, state.shape(), name + " cannot change its size");
  const bool has_one_open = is_static(Shape(open + 1, state.shape().end()));
  const Node* concat = next.node_if(Op::concat);
  if (!has_one_open || (concat != nullptr && concat->inputs[0] == state)) return next;
  builder.require_equal(*open, 0, name + " must be empty when the others are: reset them all");
  return ops::concatenate(builder, {state, next}, open - state.shape().begin());
}

// The count of a call's tokens, as the two branches have it. Positions that are sliced from a table make the later one
// an expression, which differs only where the table has run out.
struct TokenCount {
  Dim first, later;
};

std::optional<TokenCount> count_tokens(const Graph& graph, const Values& states) {
  const std::vector<Dim> given = parameter_symbols(graph.body);
  for (std::size_t i = 0; i < states.size(); ++i) {
    const std::size_t index = graph.body.results.size() - states.size() + i;
    const Value first = result_of_branch(graph, false, index), later = result_of_branch(graph, true, index);
    const Node* concat = later.node_if(Op::concat);
    if (concat == nullptr || concat->inputs[0] != states[i] || first.rank() != later.rank()) continue;
    const std::int64_t axis = concat->axis();
    TokenCount count{first.shape()[axis], later.shape()[axis] - states[i].shape()[axis]};
    if (!count.later.is_constant() && (count.first.is_constant() || std::ranges::count(given, count.first) > 0))
      return count;
  }
  return std::nullopt;
}

Value with_token_count(Builder& builder, Value result, const TokenCount& count, const Shape& held) {
  for (int axis = 0; axis < result.rank(); ++axis) {
    const Dim rest = result.shape()[axis] - count.later;
    if (rest == 0 || (axis < std::ssize(held) && rest == held[axis]))
      result = ops::with_size(builder, result, axis, rest + count.first, "the model has too few positions");
  }
  return result;
}

}  // namespace

Graph settle_state_forms(Graph graph, const std::vector<std::string>& names) {
  const auto states = [&] { return states_among(graph.body.parameters, names); };
  const bool is_merged = chooses_by_cache(graph, states());
  FixedSizes fixed;
  find_required_sizes(graph, states(), fixed);
  if (is_merged) find_sizes_made_once(graph, states(), fixed);
  if (!fixed.empty()) graph = with_fixed_sizes(std::move(graph), fixed);
  if (!is_merged) return graph;
  const std::optional<TokenCount> count = count_tokens(graph, states());
  return edit_final_branches(graph, [&](Builder& builder, bool has_cache, Values& results, const Values& inputs) {
    Values held = states_among(inputs, names);
    held.insert(held.begin(), results.size() - held.size(), Value());
    for (std::size_t i = 0; i < results.size(); ++i) {
      Value& result = results[i];
      if (!has_cache) {
        if (held[i]) result = made_by_first_call(builder, held[i], result);
      } else if (held[i] && is_placeholder_for(result, held[i])) {
        result = held[i];
      } else if (count) {
        result = with_token_count(builder, result, *count, held[i] ? held[i].shape() : Shape());
      }
    }
  });
}

}  // namespace ingot
