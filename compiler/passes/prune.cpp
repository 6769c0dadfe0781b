// Marks what the outputs and effects need, and removes the rest. Each result of an `if` and each carried value of a
// `while` is needed or not on its own, so a value that only feeds itself around a loop is dead.
#include "compiler/analysis/queries.h"
#include "compiler/ir/primitive.h"
#include "compiler/ir/rewrite.h"
#include "compiler/passes/passes.h"

namespace ingot {
namespace {

// Whether carried value i of a loop is its initial value in every iteration.
bool is_unchanged(const Node& loop, std::size_t i) {
  const Block& body = loop.regions[1];
  return (body.results[i] == body.parameters[i] || body.results[i] == loop.inputs[i]) &&
         loop.inputs[i].type() == body.parameters[i].type();
}

class Liveness {
 public:
  explicit Liveness(const Graph& graph) {
    survey(graph.body, nullptr);
    for (const Value result : graph.body.results) need(result);
    while (!pending_values_.empty() || !pending_nodes_.empty()) {
      if (!pending_values_.empty()) {
        follow(take_last(pending_values_));
      } else {
        follow(*take_last(pending_nodes_));
      }
    }
  }

  bool needs(const Node& node) const { return nodes_.contains(&node); }
  bool needs(Value value) const { return values_.contains(value); }

  // Whether an `if` or a `while` has an output to lose.
  bool narrows_control() const {
    for (const Node* node : controls_) {
      for (std::size_t i = 0; i < node->outputs.size(); ++i) {
        if (!needs(node->outputs[i]) || (node->op == Op::while_ && is_unchanged(*node, i))) return true;
      }
    }
    return false;
  }

 private:
  // One result of an `if`, or one carried value of a `while`.
  struct Slot {
    const Node* node;
    int index;
  };

  template <typename T>
  static T take_last(std::vector<T>& items) {
    const T item = items.back();
    items.pop_back();
    return item;
  }

  void survey(const Block& block, const Node* parent) {
    for (const auto& node : block.nodes) {
      if (parent) parents_[node.get()] = parent;
      for (const DefinedSymbol& symbol : defined_symbols(*node)) {
        definers_[symbol.name()].push_back({node.get(), symbol.output});
      }
      // A read keeps its place among the effects, but has none of its own.
      if (trait_of(*node) == Trait::effect && node->op != Op::read) need(*node);
      if (node->op == Op::if_ || node->op == Op::while_) {
        controls_.push_back(node.get());
        for (int i = 0; i < node->outputs.size(); ++i) slots_[node->outputs[i]] = {node.get(), i};
        for (const Block& region : node->regions) {
          for (int i = 0; i < region.parameters.size(); ++i) slots_[region.parameters[i]] = {node.get(), i};
        }
      }
      for (const Block& region : node->regions) survey(region, node.get());
    }
  }

  void need(Value value) {
    if (values_.insert(value)) pending_values_.push_back(value);
  }

  void need(const Node& node) {
    if (nodes_.insert(&node)) pending_nodes_.push_back(&node);
  }

  template <typename T>
  void need_symbols(const T& mentioning) {
    if (definers_.empty()) return;
    Names names;
    collect_symbols(mentioning, names);
    for (const std::string& name : names) {
      const auto found = definers_.find(name);
      if (found == definers_.end()) continue;
      for (const auto [node, index] : found->second) {
        if (node->op == Op::bind_size) {
          need(*node);
        } else {
          need(node->outputs[index]);
        }
      }
      definers_.erase(found);
    }
  }

  void follow(Value value) {
    need_symbols(value.shape());
    const Slot* slot = slots_.find(value);
    if (slot == nullptr) {
      if (value.node()) need(*value.node());
      return;
    }
    const auto [node, i] = *slot;
    if (node->op == Op::if_) {
      need(*node);
      for (const Block& branch : node->regions) need(branch.results[i]);
      return;
    }
    need(node->inputs[i]);
    if (is_unchanged(*node, i)) return;
    need(*node);
    need(node->outputs[i]);
    need(node->regions[1].results[i]);
  }

  void follow(const Node& node) {
    if (const auto* parent = parents_.find(&node)) need(**parent);
    if (node.op == Op::if_) return need(node.inputs[0]);
    if (node.op == Op::while_) return need(node.regions[0].results[0]);
    need_symbols(node.attributes);
    for (const Value input : node.inputs) need(input);
    for (const Block& region : node.regions) {
      for (const Value result : region.results) need(result);
    }
  }

  NodeMap<const Node*> parents_;
  ValueMap<Slot> slots_;
  std::map<std::string, std::vector<Slot>> definers_;  // Of the symbols that nothing has needed yet.
  ValueSet values_;
  NodeSet nodes_;
  std::vector<const Node*> controls_;
  Values pending_values_;
  std::vector<const Node*> pending_nodes_;
};

// Copies an `if` with only the results at the positions in `kept`.
Values narrow_branches(Rewriter& rewriter, const Node& node, Value condition, const Ints& kept) {
  std::vector<Block> branches;
  branches.reserve(node.regions.size());
  for (const Block& branch : node.regions) {
    branches.push_back(rewriter.builder().region([&] { return permute(rewriter.splice(branch, {}), kept); }));
  }
  return rewriter.builder().add_node(op::If{permute(node.as<op::If>().shapes, kept)}, {condition}, std::move(branches));
}

// Copies a `while` that carries only the values at the positions in `kept`. The others are their initial values.
Values narrow_loop(Rewriter& rewriter, const Node& node, const Values& initial, const Ints& kept) {
  Builder& builder = rewriter.builder();
  const auto enter = [&](const Block& region) {
    Values arguments = initial;
    for (const std::int64_t i : kept) {
      arguments[i] = builder.parameter(region.parameters[i].name(), region.parameters[i].type());
    }
    return rewriter.splice(region, arguments);
  };
  std::vector<Block> regions;
  regions.push_back(builder.region([&] { return enter(node.regions[0]); }));
  regions.push_back(builder.region([&] { return permute(enter(node.regions[1]), kept); }));
  return builder.add_node(Op::while_, permute(initial, kept), node.attributes, std::move(regions));
}

}  // namespace

Graph prune(Graph graph, const PassOptions& /*options*/) {
  const Liveness liveness(graph);
  if (!liveness.narrows_control()) {
    erase_nodes(graph, [&](const Node& node) { return !liveness.needs(node); });
    return graph;
  }
  return rewrite(graph, [&](Rewriter& rewriter, const Node& node, const Values& inputs) -> std::optional<Values> {
    Values outputs(node.outputs.size());
    if (node.op != Op::if_ && node.op != Op::while_) {
      if (liveness.needs(node)) return std::nullopt;
      return outputs;
    }
    Ints kept;
    Values initial = inputs;
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      if (node.op == Op::while_ && is_unchanged(node, i)) {
        outputs[i] = inputs[i];
      } else if (liveness.needs(node.outputs[i])) {
        kept.push_back(static_cast<std::int64_t>(i));
      } else if (node.op == Op::while_) {
        initial[i] = Value();
      }
    }
    if (!liveness.needs(node)) return outputs;
    const Values narrowed = node.op == Op::if_ ? narrow_branches(rewriter, node, inputs[0], kept)
                                               : narrow_loop(rewriter, node, initial, kept);
    for (std::size_t i = 0; i < kept.size(); ++i) outputs[kept[i]] = narrowed[i];
    return outputs;
  });
}

}  // namespace ingot
