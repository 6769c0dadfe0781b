// Value numbering with one table for all the blocks in scope. Nodes with regions or effects are never merged.
#include <algorithm>

#include "compiler/ir/rewrite.h"
#include "compiler/passes/passes.h"
#include "compiler/primitives/primitive.h"
#include "compiler/primitives/scalar.h"

namespace ingot {
namespace {

bool is_commutative(const Node& node) {
  if (node.op != Op::map || node.inputs.size() != 2) return false;
  const std::string& function = node.attributes.text("function");
  // Between zeros of both signs, these two pick by position.
  if (is_float(node.inputs[0].dtype()) && (function == "maximum" || function == "minimum")) return false;
  return scalar_function(function).commutative;
}

// What a node computes: an old node for its primitive and attributes, on inputs in the new graph.
struct Computation {
  const Node* node;
  Values inputs;
  std::size_t hash = 0;

  Computation(const Node& source, Values new_inputs) : node(&source), inputs(std::move(new_inputs)) {
    if (is_commutative(source)) {
      std::sort(inputs.begin(), inputs.end(),
                [](Value a, Value b) { return std::less<>()(a.definition(), b.definition()); });
    }
    const auto mix = [&](std::size_t part) { hash = (hash ^ part) * 0x9e3779b97f4a7c15U + (hash >> 29); };
    mix(static_cast<std::size_t>(source.op));
    for (const Value input : inputs) mix(std::hash<Value>()(input));
    for (const auto& entry : source.attributes.entries()) mix(std::hash<std::string>()(to_string(entry.second)));
    if (const Array* array = source.output().constant()) {
      const auto* bytes = reinterpret_cast<const char*>(array->data());
      mix(std::hash<std::string_view>()({bytes, static_cast<std::size_t>(array->byte_count())}));
    }
  }

  friend bool operator==(const Computation& a, const Computation& b) {
    return a.hash == b.hash && a.node->op == b.node->op && a.inputs == b.inputs &&
           a.node->attributes == b.node->attributes;
  }
};

struct ComputationHash {
  std::size_t operator()(const Computation& computation) const { return computation.hash; }
};

class Merger {
 public:
  std::optional<Values> operator()(Rewriter& rewriter, const Node& node, const Values& inputs) {
    if (!node.regions.empty()) return copy_with_scopes(rewriter, node, inputs);
    if (node.outputs.size() != 1 || trait_of(node) == Trait::effect) return std::nullopt;
    const auto [entry, is_new] = available_.try_emplace(Computation(node, inputs));
    if (is_new) {
      entry->second = rewriter.copy(node, inputs)[0];
      history_.push_back(&entry->first);
    }
    return Values{entry->second};
  }

 private:
  Values copy_with_scopes(Rewriter& rewriter, const Node& node, const Values& inputs) {
    std::vector<Block> regions;
    for (const Block& region : node.regions) {
      const std::size_t outside = history_.size();
      regions.push_back(rewriter.copy_region(region));
      for (; history_.size() > outside; history_.pop_back()) available_.erase(available_.find(*history_.back()));
    }
    return rewriter.builder().add_node(node.op, inputs, node.attributes, std::move(regions));
  }

  std::unordered_map<Computation, Value, ComputationHash> available_;
  std::vector<const Computation*> history_;  // The keys of `available_`, oldest first.
};

}  // namespace

Graph merge_duplicates(const Graph& graph, const PassOptions& /*options*/) {
  Merger merger;
  return rewrite(graph, std::ref(merger));
}

}  // namespace ingot
