// ONNX's quantised operators, and those that ONNX Runtime's quantiser adds to them.
#pragma once

#include "frontend/onnx/call.h"

namespace ingot::onnx {

void add_quantization_operators(OperatorTable& table);

// What Cast and CastLike give for a storage type, on which ONNX has rules of its own.
Value cast_to_storage(Call& call, DType dtype);

}  // namespace ingot::onnx
