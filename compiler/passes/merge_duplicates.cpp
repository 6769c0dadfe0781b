// Value numbering with one table for all the blocks in scope. Nodes with regions or effects are never merged.
#include <algorithm>
#include <unordered_set>

#include "compiler/ir/primitive.h"
#include "compiler/ir/rewrite.h"
#include "compiler/passes/passes.h"
#include "compiler/primitives/scalar.h"

namespace ingot {
namespace {

bool is_commutative(const Node& node) {
  if (node.op != Op::map || node.inputs.size() != 2) return false;
  const Fn function = node.function();
  // Between zeros of both signs, these two pick by position.
  if (is_float(node.inputs[0].dtype()) && (function == Fn::maximum || function == Fn::minimum)) return false;
  return scalar_function(function).commutative;
}

std::size_t mixed(std::size_t hash, std::size_t part) { return (hash ^ part) * 0x9e3779b97f4a7c15U + (hash >> 29); }

std::size_t hash_of(const Attribute& attribute) {
  const Attribute::Content& content = attribute.content();
  if (const auto* text = std::get_if<std::string>(&content)) return std::hash<std::string>()(*text);
  if (const auto* dim = std::get_if<Dim>(&content); dim && dim->is_constant()) return dim->value();
  std::size_t hash = 0;
  if (const auto* items = std::get_if<Attribute::List>(&content)) {
    for (const Attribute& item : *items) hash = mixed(hash + 1, hash_of(item));
    return hash;
  }
  if (const auto* array = std::get_if<Array>(&content)) {
    const auto* bytes = reinterpret_cast<const char*>(array->data());
    hash = std::hash<std::string_view>()({bytes, static_cast<std::size_t>(array->byte_count())});
    for (const std::int64_t size : array->shape()) hash = mixed(hash, size);
    return hash;
  }
  return std::hash<std::string>()(to_string(attribute));
}

// What a node computes.
struct Computation {
  const Node* node;
  std::size_t hash;

  explicit Computation(const Node& source) : node(&source), hash(static_cast<std::size_t>(source.op)) {
    const auto hash_input = std::hash<Value>();
    if (is_commutative(source)) {
      const std::size_t a = hash_input(source.inputs[0]), b = hash_input(source.inputs[1]);
      hash = mixed(mixed(hash, std::min(a, b)), std::max(a, b));
    } else {
      for (const Value input : source.inputs) hash = mixed(hash, hash_input(input));
    }
    for (const auto& entry : source.attributes.entries()) hash = mixed(hash, hash_of(entry.second));
  }

  friend bool operator==(const Computation& a, const Computation& b) {
    if (a.hash != b.hash || a.node->op != b.node->op || a.node->attributes != b.node->attributes) return false;
    const Values &left = a.node->inputs, &right = b.node->inputs;
    return left == right ||
           (is_commutative(*a.node) && std::equal(left.begin(), left.end(), right.rbegin(), right.rend()));
  }
};

struct ComputationHash {
  std::size_t operator()(const Computation& computation) const noexcept { return computation.hash; }
};

// Points each use of a duplicate at the original, which has the same type, so no node needs to be checked again.
class Merger {
 public:
  explicit Merger(Block& body) {
    available_.reserve(body.nodes.size());
    merge(body);
  }

  bool is_duplicate(const Node& node) const { return node.outputs.size() == 1 && originals_.contains(node.output()); }

 private:
  void merge(Block& block) {
    for (const auto& node : block.nodes) {
      redirect(node->inputs);
      for (Block& region : node->regions) {
        const std::size_t outside = history_.size();
        merge(region);
        for (; history_.size() > outside; history_.pop_back()) available_.erase(history_.back());
      }
      if (node->regions.empty() && node->outputs.size() == 1 && trait_of(*node) != Trait::effect) look_up(*node);
    }
    redirect(block.results);
  }

  void look_up(const Node& node) {
    const auto [entry, is_new] = available_.emplace(node);
    if (is_new) return history_.push_back(*entry);
    const Value original = originals_[node.output()] = entry->node->output();
    if (original.name().empty()) original.definition()->name = node.output().name();
  }

  void redirect(Values& values) const {
    for (Value& value : values) {
      if (const Value* original = originals_.find(value)) value = *original;
    }
  }

  std::unordered_set<Computation, ComputationHash> available_;
  std::vector<Computation> history_;  // The members of `available_`, oldest first.
  ValueMap<Value> originals_;
};

}  // namespace

Graph merge_duplicates(Graph graph, const PassOptions& /*options*/) {
  const Merger merger(graph.body);
  erase_nodes(graph, [&](const Node& node) { return merger.is_duplicate(node); });
  return graph;
}

}  // namespace ingot
