// The products and convolutions whose precision can be lowered, and what every lower precision does alike.
//
// These take a graph whose constants are folded and whose layouts are settled, so a batch norm is already in its
// weights.
#pragma once

#include "compiler/ir/builder.h"

namespace ingot {

// A product or a convolution with constant f32 weights.
struct Layer {
  const Node* node;
  int weights;  // Which of its inputs they are.
  struct Range {
    double low, high;
  };
  std::optional<Range> range;  // Of the other input, if it has been measured.

  Value activations() const { return node->inputs[1 - weights]; }
  const Array& array() const { return *node->inputs[weights].constant(); }
  Ints depth_axes() const;  // Those of the weights that each sum runs over.
  std::string name() const;
};

// The names of layers' weights and results, noted before any pass has folded them away.
class LayerNames {
 public:
  explicit LayerNames(const Module& as_read);
  bool matches(const Layer& layer, const std::string& pattern) const;  // One of those, or its own. A * is any text.

 private:
  std::map<Location, std::vector<std::string>> names_;
};

std::vector<Layer> find_layers(const Graph& graph);  // In order.
NodeMap<std::size_t> numbers_of(const std::vector<Layer>& layers);

// The same results, with each product or convolution of f16 or bf16 written in f32 between casts.
Graph widen_products(const Graph& graph);

// A lower precision. Each function gives f32 that holds only numbers of that precision.
struct Rounding {
  std::function<Value(Builder&, const Layer&)> weights;
  std::function<Value(Builder&, const Layer&, Value x)> activations;
  // Whether a layer's activations are rounded element by element, so that it can be done where they are made.
  std::function<bool(const Layer&)> is_elementwise;
};

// `x` is the layer's activations, already rounded if `is_done`.
Value rounded_layer(Builder& builder, const Rounding& rounding, const Layer& layer, Value x, bool is_done = false);
// A copy in which these layers are rounded.
Graph round_layers(const Graph& graph, const std::vector<Layer>& layers, const Rounding& rounding);

// A copy in which these layers multiply f16 or bf16, with sums in f32. Those with short sums stay as they are.
Graph narrow_layers(const Graph& graph, std::vector<Layer> layers, DType dtype);

}  // namespace ingot
