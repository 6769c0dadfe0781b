// ONNX's sparse tensors, which Ingot holds densely.
#pragma once

#include "frontend/arrays/arrays.h"

namespace ingot::onnx {

// The tensor that a SparseTensorProto stands for. Throws an Error if it is damaged or too large.
Array parse_sparse_tensor(const Bytes& message, const ExternalData& external);

}  // namespace ingot::onnx
