// Quantises the weights of a model's products to 4 bits, in blocks of 32. Activations are rounded to bytes at run time.
#pragma once

#include "compiler/transforms/layers.h"

namespace ingot {

// A copy in which those of the layers that multiply by one matrix are so. An embedding that is tied to one shares it.
Graph quantize_in_blocks(const Graph& graph, std::vector<Layer> layers);

}  // namespace ingot
