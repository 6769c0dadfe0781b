// What several families of PyTorch's operators have in common.
#pragma once

#include "compiler/transforms/autodiff/gradients.h"
#include "frontend/pytorch/call.h"

namespace ingot::pytorch {

// The result, and the mask of what is kept, which has `shape` and broadcasts.
Values drop_out(Builder& builder, Value x, double ratio, const Shape& shape);

// A row that is all minus infinity gives zeros.
Value softmax_or_zeros(Builder& builder, Value x, int axis);

// The p-norm over these axes.
Value vector_norm(Builder& builder, Value x, double order, const Ints& axes, bool keepdims);

// Runs a layer that takes [batch, channels, space...] on a tensor that may lack the batch.
Values with_batch(Builder& builder, Value x, int spatial_rank, const std::function<Values(Value)>& layer);

}  // namespace ingot::pytorch
