// Exporters compute sizes in floating point, as in floor(float(height) * 0.5). This follows such arithmetic back to
// Dims, so that the size stays symbolic rather than seeming to depend on data.
#pragma once

#include "compiler/ir/graph.h"

namespace ingot::onnx {

// The elements of a small float tensor, truncated, if they follow exactly from constants and sizes. Sizes are taken to
// be small enough for f32 to hold.
std::optional<Shape> truncated_sizes(Value value);

}  // namespace ingot::onnx
