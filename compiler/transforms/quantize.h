// Quantises a model's products and convolutions to 8 bits. Weights get a scale for each output. Activations get a fixed
// range where one has been measured, and are otherwise scaled at run time.
//
// These take a graph whose constants are folded and whose layouts are settled, so a batch norm is already in its
// weights.
#pragma once

#include "compiler/ir/graph.h"

namespace ingot {

// A product or a convolution with constant f32 weights.
struct Layer {
  const Node* node;
  int weights;  // Which of its inputs they are.
  struct Range {
    double low, high;
  };
  std::optional<Range> range;  // Of the other input.

  std::string name() const;
  bool is_called(const std::string& pattern) const;  // By that name, its weights' or its result's. A * is any text.
};

std::vector<Layer> find_layers(const Graph& graph);  // In order.

// A copy in which these layers are integer ones.
Graph quantize_layers(const Graph& graph, const std::vector<Layer>& layers);

// Two copies for measuring, which add the variables that they need. In the first, each call widens
// range_variable(i), an f32[2], to the lowest and the highest input of layer i.
Graph watch_ranges(const Graph& graph, const std::vector<Layer>& layers, std::vector<Variable>& variables);
std::string range_variable(std::size_t layer);
// In the second, a layer is quantised only while the i64 kChosenLayer holds its number.
Graph switch_layers(const Graph& graph, const std::vector<Layer>& layers, std::vector<Variable>& variables);
inline constexpr const char* kChosenLayer = "ingot.chosen_layer";

}  // namespace ingot
