// Reads ONNX models. Weights stay in the mapped file, which the graph's constants keep alive.
#pragma once

#include "frontend/common/formats.h"

namespace ingot {

std::unique_ptr<ModelReader> open_onnx(const ModelRequest& request);

// The ONNX operators that are read, sorted.
std::vector<std::string> onnx_operator_names();

}  // namespace ingot
