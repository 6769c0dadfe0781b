// Quantises a model's products and convolutions to 8 bits. Weights get a scale for each output. Activations get a fixed
// range where one has been measured, and are otherwise scaled at run time.
#pragma once

#include "compiler/transforms/layers.h"

namespace ingot {

// A copy in which these layers are integer ones.
Graph quantize_layers(const Graph& graph, std::vector<Layer> layers);

// Two copies for measuring, which add the variables that they need. In the first, each call widens
// range_variable(i), an f32[2], to the lowest and the highest input of layer i.
Graph watch_ranges(const Graph& graph, const std::vector<Layer>& layers, std::vector<Variable>& variables);
std::string range_variable(std::size_t layer);
// In the second, a layer is quantised only while the i64 kChosenLayer holds its number.
Graph switch_layers(const Graph& graph, const std::vector<Layer>& layers, std::vector<Variable>& variables);
inline constexpr const char* kChosenLayer = "ingot.chosen_layer";

}  // namespace ingot
