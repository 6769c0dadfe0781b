// Products of one operand by several weights, such as attention's queries, keys and values, become one wider product.
// Its parts are slices, which cost their readers nothing. A part that an epilogue would follow is left alone.
#include <algorithm>

#include "compiler/ir/primitive.h"
#include "compiler/ir/rewrite.h"
#include "compiler/ops/movement.h"
#include "compiler/passes/passes.h"

namespace ingot {
namespace {

using Readers = ValueMap<std::vector<const Node*>>;

struct Part {
  const Node* product;
  Value result;  // The product, or its sum with the bias.
  Value bias;
};

// Whether every reader gets at the value through a view that would keep it out of an epilogue anyway.
bool is_only_viewed(Value value, const Readers& readers, const ValueMap<int>& uses) {
  const std::vector<const Node*>* nodes = readers.find(value);
  if (nodes == nullptr || std::ssize(*nodes) != uses.at(value)) return false;
  return std::ranges::all_of(*nodes, [&](const Node* node) {
    if (node->op == Op::reshape) return is_only_viewed(node->output(), readers, uses);
    return node->op == Op::transpose || node->op == Op::slice || node->op == Op::dot;
  });
}

std::optional<Part> as_part(const Node& node, const Readers& readers, const ValueMap<int>& uses) {
  Part part{&node, node.output()};
  const std::vector<const Node*>* nodes = readers.find(part.result);
  if (nodes != nullptr && uses.at(part.result) == 1 && (*nodes)[0]->op == Op::map) {
    const Node& sum = *(*nodes)[0];
    const Value other = sum.inputs.back() == part.result ? sum.inputs.front() : sum.inputs.back();
    const Dim& columns = part.result.shape().back();
    if (sum.output().map_if(Fn::add) == nullptr || other.constant() == nullptr || other.rank() == 0 ||
        other.shape().back() != columns || element_count(other.shape()) != columns) {
      return std::nullopt;
    }
    part = {&node, sum.output(), other};
  }
  return is_only_viewed(part.result, readers, uses) ? std::optional(part) : std::nullopt;
}

class Merging {
 public:
  Merging(const Graph& graph, const PassOptions& options) : graph_(graph), options_(options) { search(graph.body); }

  bool found_any() const { return !groups_.empty(); }

  std::optional<Values> replace(Rewriter& rewriter, const Node& node, const Values& inputs) {
    if (const auto group = groups_.find(&node); group != groups_.end())
      merge(rewriter.builder(), inputs[0], group->second);
    const Value* slice = node.outputs.size() == 1 ? slices_.find(node.output()) : nullptr;
    return slice != nullptr ? std::optional(Values{*slice}) : std::nullopt;
  }

 private:
  void search(const Block& block) {
    std::unordered_map<Value, std::vector<const Node*>> by_operand;
    for (const auto& node : block.nodes) {
      for (const Block& region : node->regions) search(region);
      if (node->op == Op::dot && node->inputs[1].constant() != nullptr && node->inputs[1].rank() == 2)
        by_operand[node->inputs[0]].push_back(node.get());
    }
    std::erase_if(by_operand, [](const auto& entry) { return entry.second.size() < 2; });
    if (by_operand.empty()) return;
    if (!uses_) uses_ = count_uses(graph_.body);
    Readers readers;
    for (const auto& node : block.nodes) {
      for (const Value input : node->inputs) readers[input].push_back(node.get());
    }
    for (const auto& [operand, products] : by_operand) {
      std::vector<Part> parts;
      for (const Node* product : products) {
        // Weights that something else reads would be stored twice.
        const Value weights = product->inputs[1];
        if (uses_->at(weights) != 1 || options_.shared_weights.contains(weights.constant()->data())) continue;
        if (const std::optional<Part> part = as_part(*product, readers, *uses_)) parts.push_back(*part);
      }
      if (parts.size() > 1) groups_[parts[0].product] = parts;
    }
  }

  // The weights are joined by nodes, for fold-constants to compute.
  void merge(Builder& builder, Value x, const std::vector<Part>& parts) {
    Values weights, biases;
    for (const Part& part : parts) {
      weights.push_back(builder.constant(*part.product->inputs[1].constant()));
      Shape row(x.rank(), 1);
      row.back() = part.result.shape().back();
      // Adding -0 changes nothing, not even the sign of a zero.
      biases.push_back(
          part.bias
              ? builder.constant(*part.bias.constant())
              : builder.broadcast(builder.reshape(builder.scalar(part.result.dtype(), -0.0), Shape(x.rank(), 1)), row));
    }
    Value whole = builder.add(Op::dot, {x, builder.add(op::Concat{1}, weights)});
    if (std::ranges::any_of(parts, [](const Part& part) { return static_cast<bool>(part.bias); }))
      whole = builder.map(Fn::add, {whole, builder.add(op::Concat{x.rank() - 1}, biases)});
    Dim start = 0;
    for (const Part& part : parts) {
      slices_[part.result] = ops::narrow(builder, whole, x.rank() - 1, start, part.result.shape().back());
      start = start + part.result.shape().back();
    }
  }

  const Graph& graph_;
  const PassOptions& options_;
  std::optional<ValueMap<int>> uses_;
  std::unordered_map<const Node*, std::vector<Part>> groups_;  // By their first product.
  ValueMap<Value> slices_;
};

}  // namespace

Graph merge_products(Graph graph, const PassOptions& options) {
  if (options.small || !any_node(graph.body, Op::dot)) return graph;
  Merging merging(graph, options);
  if (!merging.found_any()) return graph;
  const auto rule = [&](Rewriter& rewriter, const Node& node, const Values& inputs) {
    return merging.replace(rewriter, node, inputs);
  };
  return prune(fold_constants(prune(rewrite(graph, rule), options), options), options);
}

}  // namespace ingot
