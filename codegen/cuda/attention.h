// Finds attention among fused kernels: a product, a softmax along its rows with any maps before it, and a product.
#pragma once

#include "codegen/kernel/matrices.h"
#include "codegen/plan/program.h"

namespace ingot::codegen {

struct Attention {
  Chain stages;
  Matrices scoring, mixing;
  Value link;             // The first kernel's result, as the second has it.
  Value scores;           // The softmax's input there.
  std::string_view kind;  // One of runtime/cuda/attention.h's Softmax.
};

std::vector<Attention> find_attention(const Graph& graph);

}  // namespace ingot::codegen
