// Finds attention among fused kernels: a product, a softmax along its rows with any maps before it, and a product.
#pragma once

#include "codegen/kernel/matrices.h"

namespace ingot::codegen {

struct Attention {
  std::vector<const Node*> stages;  // The softmax may be two of them.
  Matrices scoring, mixing;
  Value link;             // The first kernel's result, as the second has it.
  Value scores;           // The softmax's input there.
  std::string_view kind;  // One of runtime/core/limits.h's Softmax.
};

// Whether something may hide keys, and does so whatever the products are. A routine can then find out which it hides,
// by asking for the scores of products that are 0.
bool has_plain_mask(const Attention& attention);

// Those that suit a target.
std::vector<Attention> find_attention(const Graph& graph, const std::function<bool(const Attention&)>& suits);

}  // namespace ingot::codegen
