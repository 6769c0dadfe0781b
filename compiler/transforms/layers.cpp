#include "compiler/transforms/layers.h"

#include <algorithm>
#include <cmath>

#include "compiler/analysis/queries.h"
#include "compiler/ir/primitive.h"
#include "compiler/ir/rewrite.h"

namespace ingot {
namespace {

// Rounds first and moves afterwards, so that it is narrow elements that move.
Value rounded_early(Builder& builder, const Rounding& rounding, const Layer& layer, Value x) {
  const Node* node = x.node();
  if (node == nullptr || !only_moves(*node) || !rounding.is_elementwise(layer))
    return rounding.activations(builder, layer, x);
  Values inputs = node->inputs;
  inputs[0] = rounded_early(builder, rounding, layer, inputs[0]);
  return builder.add(node->op, inputs, node->attributes);
}

// The results of convolutions that exist only rounded, each with a layer that reads it. Residual sums and pools then
// read those too. Any other tensor is rounded for its layer alone, which keeps a transformer's residual stream exact.
ValueMap<const Layer*> find_rounded_tensors(const Graph& graph, const std::vector<Layer>& layers,
                                            const Rounding& rounding) {
  const NodeMap<std::size_t> numbers = numbers_of(layers);
  ValueSet after_conv, needed_whole;
  const auto keep_results = [&](const Block& block) {
    for (const Value result : block.results) needed_whole.insert(before_moves(result));
  };
  keep_results(graph.body);
  for_each_node(graph.body, [&](const Node& node) {
    for (const Block& region : node.regions) keep_results(region);
    const bool is_fixed_layer = numbers.contains(&node) && rounding.is_elementwise(layers[numbers.at(&node)]);
    const bool passes_on = node.op == Op::map || node.op == Op::window || node.op == Op::concat || only_moves(node);
    for (const Value input : node.inputs) {
      if (passes_on && after_conv.contains(input)) after_conv.insert(node.output());
      if (!passes_on && !is_fixed_layer && node.op != Op::reduce) needed_whole.insert(before_moves(input));
    }
    if (is_fixed_layer && node.op == Op::conv) after_conv.insert(node.output());
  });

  // A layer in a branch or a loop has seen only some of an outer tensor's values, so its range may not hold them all.
  NodeMap<const Block*> homes;
  for_each_node(graph.body, [&](const Node& node) {
    for (const Block& region : node.regions) {
      for (const auto& inner : region.nodes) homes[inner.get()] = &region;
    }
  });
  const ValueMap<int> uses = count_uses(graph.body);
  ValueMap<const Layer*> tensors;
  for (const Layer& layer : layers) {
    for (Values pending = {before_moves(layer.activations())}; rounding.is_elementwise(layer) && !pending.empty();) {
      const Value x = pending.back();
      pending.pop_back();
      if (!after_conv.contains(x) || needed_whole.contains(x) || tensors.find(x) != nullptr) continue;
      if (const Block* home = homes[x.node()]; home != homes[layer.node]) continue;
      tensors[x] = &layer;
      const Node& node = *x.node();
      if (node.op != Op::concat && (node.op != Op::window || node.function() != Fn::maximum)) continue;
      for (const Value input : node.inputs) {
        if (uses.at(input) == 1 && before_moves(input) == input) pending.push_back(input);
      }
    }
  }
  return tensors;
}

}  // namespace

Ints Layer::depth_axes() const {
  const int rank = array().rank();
  return node->op == Op::conv ? identity_permutation(rank - 1) : Ints{rank - 1 - weights};
}

std::string Layer::name() const { return brief(node->location); }

LayerNames::LayerNames(const Module& as_read) {
  for (const Graph& graph : as_read.graphs) {
    for_each_node(graph.body, [&](const Node& node) {
      std::vector<std::string>& names = names_[node.location];
      for (const Value output : node.outputs) add_once(names, output.name());
      for (const Value input : node.inputs) {
        if (before_moves(input).constant() != nullptr) add_once(names, before_moves(input).name());
      }
    });
  }
}

bool LayerNames::matches(const Layer& layer, const std::string& pattern) const {
  const auto fits = [&](const std::string& name) { return !name.empty() && fits_pattern(pattern, name); };
  const auto found = names_.find(layer.node->location);
  return fits(layer.name()) || (found != names_.end() && std::ranges::any_of(found->second, fits));
}

std::vector<Layer> find_layers(const Graph& graph) {
  std::vector<Layer> layers;
  for_each_node(graph.body, [&](const Node& node) {
    if (trait_of(node) != Trait::contraction || node.output().dtype() != DType::f32) return;
    const bool on_left = node.op == Op::dot && node.output().rank() == 2 && node.inputs[0].constant() != nullptr;
    const Layer layer{&node, on_left ? 0 : 1};
    if (node.inputs[layer.weights].constant() == nullptr || layer.array().size() == 0) return;
    const std::span reals(reinterpret_cast<const float*>(layer.array().data()), layer.array().size());
    if (std::ranges::all_of(reals, [](float each) { return std::isfinite(each); })) layers.push_back(layer);
  });
  return layers;
}

NodeMap<std::size_t> numbers_of(const std::vector<Layer>& layers) {
  NodeMap<std::size_t> numbers;
  for (std::size_t i = 0; i < layers.size(); ++i) numbers[layers[i].node] = i;
  return numbers;
}

Graph widen_products(const Graph& graph) {
  return rewrite(graph, [](Rewriter& rewriter, const Node& node, const Values& inputs) -> std::optional<Values> {
    if (trait_of(node) != Trait::contraction || !is_half(node.output().dtype())) return std::nullopt;
    Builder& builder = rewriter.builder();
    const Values wide = mapped(inputs, [&](Value input) { return builder.cast(input, DType::f32); });
    return Values{builder.cast(builder.add(node.op, wide, node.attributes), node.output().dtype())};
  });
}

Value rounded_layer(Builder& builder, const Rounding& rounding, const Layer& layer, Value x, bool is_done) {
  if (!is_done) x = rounded_early(builder, rounding, layer, x);
  const Value weights = rounding.weights(builder, layer);
  if (layer.weights == 1) return builder.add(layer.node->op, {x, weights}, layer.node->attributes);
  // Tiles take their weights on the right.
  const Value rows = builder.transpose(x, {1, 0});
  return builder.transpose(builder.add(Op::dot, {rows, builder.transpose(weights, {1, 0})}), {1, 0});
}

Graph round_layers(const Graph& graph, const std::vector<Layer>& layers, const Rounding& rounding) {
  const NodeMap<std::size_t> numbers = numbers_of(layers);
  const ValueMap<const Layer*> rounded = find_rounded_tensors(graph, layers, rounding);
  return rewrite(graph, [&](Rewriter& rewriter, const Node& node, const Values& inputs) -> std::optional<Values> {
    const Layer* layer = numbers.contains(&node) ? &layers[numbers.at(&node)] : nullptr;
    const auto* reader = node.outputs.size() == 1 ? rounded.find(node.output()) : nullptr;
    if (layer == nullptr && reader == nullptr) return std::nullopt;
    Builder& builder = rewriter.builder();
    const Value result = layer == nullptr ? rewriter.copy(node, inputs)[0]
                                          : rounded_layer(builder, rounding, *layer, inputs[1 - layer->weights],
                                                          rounded.find(before_moves(layer->activations())) != nullptr);
    return Values{reader != nullptr ? rounding.activations(builder, **reader, result) : result};
  });
}

Graph narrow_layers(const Graph& graph, std::vector<Layer> layers, DType dtype) {
  std::erase_if(layers, [](const Layer& layer) { return has_short_sums(*layer.node); });
  const auto weights = [=](Builder& builder, const Layer& layer) {
    Array narrow(dtype, layer.array().shape());
    for (std::int64_t i = 0; i < narrow.size(); ++i) {
      narrow.set_real(i, layer.array().real(i));
      if (std::isfinite(narrow.real(i))) continue;
      throw Error(fmt::format("layer '{}' has a weight of {}, which {} cannot hold", layer.name(),
                              element_to_string(layer.array(), i), name_of(dtype)),
                  "leave it as it is with " + option(Option::keep));
    }
    const Value stored = builder.constant(narrow);
    builder.label(stored, layer.node->inputs[layer.weights].name());
    return builder.cast(stored, DType::f32);
  };
  const auto activations = [=](Builder& builder, const Layer&, Value x) {
    const Value narrow = widened_from(x);
    return narrow && narrow.dtype() == dtype ? x : builder.cast(builder.cast(x, dtype), DType::f32);
  };
  return round_layers(graph, layers, {weights, activations, [](const Layer&) { return true; }});
}

}  // namespace ingot
