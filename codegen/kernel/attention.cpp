#include "codegen/kernel/attention.h"

#include <algorithm>
#include <cmath>

#include "compiler/ir/primitive.h"

namespace ingot::codegen {
namespace {

bool is_number(Value value, double number) {
  const Array* known = value.constant();
  return known != nullptr && known->size() == 1 && known->real(0) == number;
}

// The first operand of function(x, number).
Value beside(Value value, Fn function, double number) {
  const Node* node = value.map_if(function);
  return node != nullptr && is_number(node->inputs[1], number) ? node->inputs[0] : Value();
}

// The x of where(condition, number, x), and the condition.
std::pair<Value, Value> unless_replaced(Value value, double number) {
  const Node* node = value.map_if(Fn::where);
  if (node == nullptr || !is_number(node->inputs[1], number)) return {value, {}};
  return {node->inputs[2], node->inputs[0]};
}

bool reduces_rows_of(Value total, Fn function, Value x) {
  const Node* node = total.node_if(Op::reduce);
  return node != nullptr && node->inputs[0] == x && node->function() == function &&
         node->as<op::Reduce>().axes == Ints{x.rank() - 1};
}

// Sets `scores` and `kind`. A softmax that gives 16-bit floats has its exponentials in a kernel of their own, whose
// result is then `apart`.
bool match_softmax(Value result, Attention& attention, Value& apart) {
  while (result.node_if(Op::reshape) != nullptr || (result.map_if(Fn::cast) != nullptr && is_half(result.dtype())))
    result = result.node()->inputs[0];
  const auto [weights, is_nan] = unless_replaced(result, 0);
  if (is_nan && (is_nan.map_if(Fn::isnan) == nullptr || is_nan.node()->inputs[0] != weights)) return false;
  const Node* quotient = weights.map_if(Fn::divide);
  if (quotient == nullptr) return false;
  const Value terms = quotient->inputs[0];
  apart = terms.node_if(Op::kernel) != nullptr ? terms : Value();
  const Node* exponential = (apart ? apart.node()->regions[0].results[0] : terms).map_if(Fn::exp);
  const Node* difference = exponential != nullptr ? exponential->inputs[0].map_if(Fn::subtract) : nullptr;
  if (difference == nullptr) return false;
  const auto [largest, is_hidden] = unless_replaced(difference->inputs[1], 0);
  const auto [total, is_empty] = unless_replaced(quotient->inputs[1], 1);
  if ((is_hidden || is_empty) && !(is_hidden && is_empty && beside(is_hidden, Fn::equal, -HUGE_VAL) == largest &&
                                   beside(is_empty, Fn::less, 1) == total))
    return false;
  attention.scores = difference->inputs[0];
  attention.kind = is_nan ? "zeros_if_nan" : is_hidden ? "zeros_if_hidden" : "plain";
  return attention.scores.dtype() == DType::f32 && reduces_rows_of(largest, Fn::maximum, attention.scores) &&
         reduces_rows_of(total, Fn::add, terms);
}

// Whether each score depends on the link's element at its own position alone, and on no other loop.
bool follows_link(const Block& region, const Attention& attention) {
  const Dim count = element_count(attention.scores.shape());
  ValueSet derived;
  derived.insert(attention.link);
  for (const auto& node : region.nodes) {
    if (derived.contains(attention.scores)) break;
    const Trait trait = trait_of(*node);
    if (trait == Trait::reduction || trait == Trait::stencil) return false;
    if (std::ranges::none_of(node->inputs, [&](Value input) { return derived.contains(input); })) continue;
    if ((node->op != Op::map && node->op != Op::reshape) || element_count(node->output().shape()) != count)
      return false;
    derived.insert(node->output());
  }
  return derived.contains(attention.scores) && element_count(attention.link.shape()) == count;
}

std::optional<Matrices> find_plain_product(const Node& kernel) {
  std::optional<Matrices> product = find_matrices(kernel);
  return product && product->node->op == Op::dot && is_float(product->node->output().dtype()) ? product : std::nullopt;
}

class Matcher {
 public:
  explicit Matcher(const Graph& graph) : uses_(count_uses(graph.body)) {}

  void search(const Block& block, std::vector<Attention>& found) {
    NodeSet free;  // The kernels of this block so far that are in no attention.
    for (const auto& node : block.nodes) {
      if (node->op != Op::kernel) {
        for (const Block& region : node->regions) search(region, found);
      } else if (std::optional<Attention> attention = ending_in(*node, free)) {
        found.push_back(std::move(*attention));
      } else {
        free.insert(node.get());
      }
    }
  }

 private:
  // The kernel whose result is `value`, if nothing but `uses` of it need that.
  const Node* producer(Value value, int uses, const NodeSet& free) const {
    for (; uses_.at(value) == uses && value.node_if(Op::reshape) != nullptr; uses = 1) value = value.node()->inputs[0];
    return uses_.at(value) == uses && value.node() != nullptr && free.contains(value.node()) ? value.node() : nullptr;
  }

  std::optional<Attention> ending_in(const Node& last, const NodeSet& free) const {
    const std::optional<Matrices> mixing = find_plain_product(last);
    if (!mixing) return std::nullopt;
    const Value weights = mixing->node->inputs[0];
    const Node* softmax = producer(weights, 1, free);
    Attention attention{.mixing = *mixing};
    Value apart;
    if (softmax == nullptr || element_count(weights.shape()) != mixing->batches * mixing->rows * mixing->depth() ||
        !match_softmax(softmax->regions[0].results[0], attention, apart) ||
        attention.scores.shape().back() != mixing->depth())
      return std::nullopt;
    std::vector<const Node*> later = {&last};
    if (apart) {
      later.insert(later.begin(), softmax);
      softmax = producer(apart, count_uses(softmax->regions[0]).at(apart), free);
      if (softmax == nullptr) return std::nullopt;
    }
    const ValueMap<int> inner_uses = count_uses(softmax->regions[0]);
    for (const Value link : operands_of(*softmax)) {
      const Node* first = producer(link, inner_uses.at(link), free);
      const std::optional<Matrices> scoring = first != nullptr ? find_plain_product(*first) : std::nullopt;
      attention.link = link;
      if (!scoring || computed_dtype(link.dtype()) != DType::f32 || scoring->batches != mixing->batches ||
          scoring->rows != mixing->rows || scoring->columns != mixing->depth() ||
          !follows_link(softmax->regions[0], attention))
        continue;
      attention.stages = {first, softmax};
      attention.stages.insert(attention.stages.end(), later.begin(), later.end());
      attention.scoring = *scoring;
      return attention;
    }
    return std::nullopt;
  }

  ValueMap<int> uses_;
};

}  // namespace

bool has_plain_mask(const Attention& attention) {
  ValueSet derived;
  for (const Value each : {attention.scoring.node->output(), attention.link}) derived.insert(each);
  bool hides = false;
  for (const Node* kernel : {attention.stages[0], attention.stages[1]}) {
    for (const auto& node : kernel->regions[0].nodes) {
      if (derived.contains(attention.scores) && kernel == attention.stages[1]) return hides;
      const auto count = std::ranges::count_if(node->inputs, [&](Value each) { return derived.contains(each); });
      if (count == 0) continue;
      const Fn function = node->op == Op::map ? node->function() : Fn::cast;
      const bool is_first = derived.contains(node->inputs[0]);
      const bool masks = function == Fn::add || function == Fn::subtract || (function == Fn::where && !is_first);
      const bool scales = function == Fn::multiply || function == Fn::cast || function == Fn::tanh ||
                          (function == Fn::divide && is_first);
      if (count > 1 || !is_float(node->output().dtype()) || (!masks && !scales)) return false;
      hides = hides || masks;
      derived.insert(node->output());
    }
  }
  return false;
}

std::vector<Attention> find_attention(const Graph& graph, const std::function<bool(const Attention&)>& suits) {
  std::vector<Attention> found;
  if (any_node(graph.body, Op::dot)) Matcher(graph).search(graph.body, found);
  std::erase_if(found, std::not_fn(suits));
  return found;
}

}  // namespace ingot::codegen
