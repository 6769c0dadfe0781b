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

bool is_depthwise(const Layer& layer) {
  return layer.node->op == Op::conv && layer.node->as<op::Conv>().groups > 1 && layer.array().shape().end()[-2] == 1;
}

// Symmetric, from -127 to 127, with a scale for each output.
Value quantized_weights(Builder& builder, const Layer& layer) {
  const Array& weights = layer.array();
  const Ints axes = layer.depth_axes(), strides = row_major_strides(weights.shape());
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

const Rounding kBytes = {quantized_weights,
                         [](Builder& builder, const Layer& layer, Value x) {
                           return layer.range ? within(builder, x, *layer.range)
                                              : scaled_at_run_time(builder, layer, x);
                         },
                         [](const Layer& layer) { return layer.range.has_value(); }};

}  // namespace

Graph quantize_layers(const Graph& graph, std::vector<Layer> layers) {
  // A depthwise layer does too little arithmetic to pay for finding a scale.
  std::erase_if(layers, [](const Layer& layer) {
    return (!layer.range && is_depthwise(layer)) ||
           element_count(permute(layer.array().shape(), layer.depth_axes())) > ops::kDeepestExactSum;
  });
  return prune(compute_in_integers(round_layers(graph, layers, kBytes), {}), {});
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
    Block integers =
        builder.region([&] { return Values{rounded_layer(builder, kBytes, layer, inputs[1 - layer.weights])}; });
    return builder.if_else(chosen, std::move(integers), builder.region([&] { return rewriter.copy(node, inputs); }));
  });
}

}  // namespace ingot
