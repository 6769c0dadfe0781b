#include "compiler/transforms/quantize.h"

#include <algorithm>
#include <cmath>

#include "compiler/ir/primitive.h"
#include "compiler/ir/rewrite.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/integer_products.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/quantization.h"
#include "compiler/passes/passes.h"

namespace ingot {
namespace {

using Range = Layer::Range;

// A scale below this would lose digits once it is multiplied by another.
constexpr double kLeastScale = 1e-18;

Value activations(const Layer& layer) { return layer.node->inputs[1 - layer.weights]; }
const Array& weights_of(const Layer& layer) { return *layer.node->inputs[layer.weights].constant(); }

// The axes of the weights that each sum runs over.
Ints depth_axes(const Layer& layer) {
  const int rank = weights_of(layer).rank();
  return layer.node->op == Op::conv ? identity_permutation(rank - 1) : Ints{rank - 1 - layer.weights};
}

bool is_depthwise(const Layer& layer) {
  return layer.node->op == Op::conv && layer.node->as<op::Conv>().groups > 1 &&
         weights_of(layer).shape().end()[-2] == 1;
}

// Symmetric, from -127 to 127, with a scale for each output.
Value quantized_weights(Builder& builder, const Layer& layer) {
  const Array& weights = weights_of(layer);
  const Ints axes = depth_axes(layer), strides = row_major_strides(weights.shape());
  const std::int64_t inner = strides[axes.back()], depth = element_count(permute(weights.shape(), axes));
  Ints shape = weights.shape();
  for (const std::int64_t axis : axes) shape[axis] = 1;
  Array scales(DType::f32, shape), bytes(DType::i8, weights.shape());
  const auto* reals = reinterpret_cast<const float*>(weights.data());
  auto* scale = reinterpret_cast<float*>(scales.mutable_data());
  auto* byte = reinterpret_cast<std::int8_t*>(bytes.mutable_data());
  const auto for_each_weight = [&](const auto& visit) {
    for (std::int64_t line = 0; line < weights.size() / inner; ++line) {
      for (std::int64_t i = 0; i < inner; ++i) visit(line * inner + i, scale[line / depth * inner + i]);
    }
  };
  for_each_weight([&](std::int64_t at, float& own) {
    own = std::max({own, std::abs(reals[at]) / 127, static_cast<float>(kLeastScale)});
  });
  for_each_weight(
      [&](std::int64_t at, float own) { byte[at] = static_cast<std::int8_t>(std::lrint(reals[at] / own)); });
  const Value values = builder.constant(bytes);
  return ops::dequantize(builder, values, builder.constant(scales), {});
}

Value through_bytes(Builder& builder, Value x, Value scale, Value zero_point) {
  return ops::dequantize(builder, ops::quantize(builder, x, scale, zero_point, DType::u8), scale, zero_point);
}

// The range is widened to hold 0, which padding needs, and then to put 0 on a step.
Value within(Builder& builder, Value x, const Range& range) {
  const double low = std::min(range.low, 0.0), high = std::max(range.high, 0.0);
  double zero = low < 0 ? std::round(255 * low / (low - high)) : 0;
  zero = std::clamp(zero, low < 0 ? 1.0 : 0.0, high > 0 ? 254.0 : 255.0);
  const double scale = std::max({zero > 0 ? -low / zero : 0, zero < 255 ? high / (255 - zero) : 0, kLeastScale});
  const Value step = builder.scalar(DType::f32, scale);
  return through_bytes(builder, x, step, builder.scalar(DType::u8, zero));
}

bool is_never_negative(Value x, int steps = 8) {
  if (x.constant() != nullptr) return x.rank() == 0 && x.constant()->real(0) >= 0;
  const Node* node = x.node();
  if (node == nullptr || steps == 0) return false;
  const auto holds = [&](Value input) { return is_never_negative(input, steps - 1); };
  if (x.map_if(Fn::relu) != nullptr || x.map_if(Fn::sigmoid) != nullptr) return true;
  if (x.map_if(Fn::maximum) != nullptr) return std::ranges::any_of(node->inputs, holds);
  const bool keeps_sign = trait_of(*node) == Trait::view || trait_of(*node) == Trait::assembly ||
                          node->op == Op::window || x.map_if(Fn::minimum) != nullptr;
  return keeps_sign && std::ranges::all_of(node->inputs, holds);
}

// A scale for each row of a product, or each image of a convolution, so that no example depends on the others.
Value scaled_at_run_time(Builder& builder, const Layer& layer, Value x) {
  Ints axes = {x.rank() - 2 + layer.weights};
  if (layer.node->op == Op::conv) {
    axes = identity_permutation(x.rank());
    axes.erase(axes.begin());
  }
  const auto extreme = [&](Fn function, Value of) {
    return ops::elementwise(builder, function, {builder.reduce(function, of, axes), 0});
  };
  const auto step = [&](Value span, double steps) {
    return ops::maximum(builder, ops::divide(builder, span, steps), kLeastScale);
  };
  if (is_never_negative(x)) return through_bytes(builder, x, step(extreme(Fn::maximum, x), 255), {});
  // All images share the zero point, since that is what their padding holds.
  if (layer.node->op == Op::conv) {
    const Value scale = step(extreme(Fn::maximum, builder.map(Fn::abs, {x})), 127);
    return through_bytes(builder, x, scale, builder.scalar(DType::u8, 128));
  }
  const Value low = extreme(Fn::minimum, x), scale = step(ops::subtract(builder, extreme(Fn::maximum, x), low), 255);
  return through_bytes(builder, x, scale,
                       ops::quantize(builder, builder.map(Fn::negative, {low}), scale, {}, DType::u8));
}

// Whether quantising the node's input gives the same as quantising its result.
bool only_moves(const Node& node) {
  const Array* filler = node.op == Op::pad ? node.inputs[1].constant() : nullptr;
  return node.op == Op::reshape || node.op == Op::transpose || (filler != nullptr && filler->real(0) == 0);
}

Value before_moves(Value x) {
  return x.node() != nullptr && only_moves(*x.node()) ? before_moves(x.node()->inputs[0]) : x;
}

// Quantises first and moves afterwards, so that it is bytes that move.
Value moved_within(Builder& builder, Value x, const Range& range) {
  const Node* node = x.node();
  if (node == nullptr || !only_moves(*node)) return within(builder, x, range);
  Values inputs = node->inputs;
  inputs[0] = moved_within(builder, inputs[0], range);
  return builder.add(node->op, inputs, node->attributes);
}

// `x` is its activations, already quantised if `is_done`.
Value quantized_layer(Builder& builder, const Layer& layer, Value x, bool is_done = false) {
  if (!is_done) x = layer.range ? moved_within(builder, x, *layer.range) : scaled_at_run_time(builder, layer, x);
  const Value weights = quantized_weights(builder, layer);
  if (layer.weights == 1) return builder.add(layer.node->op, {x, weights}, layer.node->attributes);
  // Tiles take their weights on the right.
  const Value rows = builder.transpose(x, {1, 0});
  return builder.transpose(builder.add(Op::dot, {rows, builder.transpose(weights, {1, 0})}), {1, 0});
}

NodeMap<std::size_t> numbers_of(const std::vector<Layer>& layers) {
  NodeMap<std::size_t> numbers;
  for (std::size_t i = 0; i < layers.size(); ++i) numbers[layers[i].node] = i;
  return numbers;
}

// The results of convolutions that exist only as bytes, with their ranges. Residual sums and pools then read those
// too. Any other tensor is quantised for its layer alone, which keeps a transformer's residual stream exact.
ValueMap<Range> find_byte_tensors(const Graph& graph, const std::vector<Layer>& layers) {
  const NodeMap<std::size_t> numbers = numbers_of(layers);
  ValueSet after_conv, needed_whole;
  const auto keep_results = [&](const Block& block) {
    for (const Value result : block.results) needed_whole.insert(before_moves(result));
  };
  keep_results(graph.body);
  for_each_node(graph.body, [&](const Node& node) {
    for (const Block& region : node.regions) keep_results(region);
    const bool is_fixed_layer = numbers.contains(&node) && layers[numbers.at(&node)].range;
    const bool passes_on = node.op == Op::map || node.op == Op::window || node.op == Op::concat || only_moves(node);
    for (const Value input : node.inputs) {
      if (passes_on && after_conv.contains(input)) after_conv.insert(node.output());
      if (!passes_on && !is_fixed_layer && node.op != Op::reduce) needed_whole.insert(before_moves(input));
    }
    if (is_fixed_layer && node.op == Op::conv) after_conv.insert(node.output());
  });

  const ValueMap<int> uses = count_uses(graph.body);
  ValueMap<Range> tensors;
  for (const Layer& layer : layers) {
    for (Values pending = {before_moves(activations(layer))}; layer.range && !pending.empty();) {
      const Value x = pending.back();
      pending.pop_back();
      if (!after_conv.contains(x) || needed_whole.contains(x) || tensors.find(x) != nullptr) continue;
      tensors[x] = *layer.range;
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

std::string Layer::name() const { return brief(node->location); }

bool Layer::is_called(const std::string& pattern) const {
  return std::ranges::any_of(std::array{name(), node->inputs[weights].name(), node->output().name()},
                             [&](const std::string& each) { return !each.empty() && fits_pattern(pattern, each); });
}

std::vector<Layer> find_layers(const Graph& graph) {
  std::vector<Layer> layers;
  for_each_node(graph.body, [&](const Node& node) {
    if (trait_of(node) != Trait::contraction || node.output().dtype() != DType::f32) return;
    const bool on_left = node.op == Op::dot && node.output().rank() == 2 && node.inputs[0].constant() != nullptr;
    const Layer layer{&node, on_left ? 0 : 1};
    if (node.inputs[layer.weights].constant() == nullptr || weights_of(layer).size() == 0) return;
    const std::span reals(reinterpret_cast<const float*>(weights_of(layer).data()), weights_of(layer).size());
    if (element_count(permute(weights_of(layer).shape(), depth_axes(layer))) <= ops::kDeepestExactSum &&
        std::ranges::all_of(reals, [](float each) { return std::isfinite(each); }))
      layers.push_back(layer);
  });
  return layers;
}

Graph quantize_layers(const Graph& graph, const std::vector<Layer>& layers) {
  const NodeMap<std::size_t> numbers = numbers_of(layers);
  const ValueMap<Range> bytes = find_byte_tensors(graph, layers);
  const auto rule = [&](Rewriter& rewriter, const Node& node, const Values& inputs) -> std::optional<Values> {
    const Layer* layer = numbers.contains(&node) ? &layers[numbers.at(&node)] : nullptr;
    // A depthwise layer does too little arithmetic to pay for finding a scale.
    if (layer != nullptr && !layer->range && is_depthwise(*layer)) layer = nullptr;
    const Range* range = node.outputs.size() == 1 ? bytes.find(node.output()) : nullptr;
    if (layer == nullptr && range == nullptr) return std::nullopt;
    Builder& builder = rewriter.builder();
    const Value result = layer == nullptr ? rewriter.copy(node, inputs)[0]
                                          : quantized_layer(builder, *layer, inputs[1 - layer->weights],
                                                            bytes.find(before_moves(activations(*layer))) != nullptr);
    return Values{range != nullptr ? within(builder, result, *range) : result};
  };
  return prune(compute_in_integers(rewrite(graph, rule), {}), {});
}

std::string range_variable(std::size_t layer) { return fmt::format("ingot.range_{}", layer); }

Graph watch_ranges(const Graph& graph, const std::vector<Layer>& layers, std::vector<Variable>& variables) {
  const NodeMap<std::size_t> numbers = numbers_of(layers);
  return rewrite(graph, [&](Rewriter& rewriter, const Node& node, const Values& inputs) -> std::optional<Values> {
    if (!numbers.contains(&node)) return std::nullopt;
    Builder& builder = rewriter.builder();
    const std::string name = range_variable(numbers.at(&node));
    variables.push_back({name, Array::from_reals(DType::f32, {2}, {HUGE_VAL, -HUGE_VAL})});
    const Value x = ops::flatten(builder, inputs[1 - layers[numbers.at(&node)].weights]);
    const Value before = builder.add(op::Read{name, DType::f32, {2}});
    Values ends;
    for (const Fn function : {Fn::minimum, Fn::maximum}) {
      const Value end = ops::narrow(builder, before, 0, std::ssize(ends), 1);
      ends.push_back(builder.map(function, {end, builder.reduce(function, x, {0})}));
    }
    builder.add_node(op::Write{name}, {builder.add(op::Concat{0}, ends)});
    return std::nullopt;
  });
}

Graph switch_layers(const Graph& graph, const std::vector<Layer>& layers, std::vector<Variable>& variables) {
  const NodeMap<std::size_t> numbers = numbers_of(layers);
  variables.push_back({kChosenLayer, Array::scalar(DType::i64, -1)});
  return rewrite(graph, [&](Rewriter& rewriter, const Node& node, const Values& inputs) -> std::optional<Values> {
    if (!numbers.contains(&node)) return std::nullopt;
    Builder& builder = rewriter.builder();
    const Layer& layer = layers[numbers.at(&node)];
    const Value chosen = ops::equal(builder, builder.add(op::Read{kChosenLayer, DType::i64, {}}),
                                    static_cast<double>(numbers.at(&node)));
    Block integers = builder.region([&] { return Values{quantized_layer(builder, layer, inputs[1 - layer.weights])}; });
    return builder.if_else(chosen, std::move(integers), builder.region([&] { return rewriter.copy(node, inputs); }));
  });
}

}  // namespace ingot
