// Tells a model's weights from its other initializers, by how each is used. ONNX itself does not mark them.
#pragma once

#include <functional>

#include "frontend/common/trainable.h"
#include "frontend/onnx/proto.h"

namespace ingot::onnx {

// Whether that input configures the node, as a running mean, a bound or a scale does.
bool is_setting(const NodeProto& node, std::size_t input);

// Lists the floating-point initializers, those of subgraphs too, and fills in their `unique_name` and roles.
// A tensor of equal elements that the exporter has stored once for several names becomes one initializer for each.
std::vector<StoredTensor> find_weights(ModelProto& model, const std::function<Array(const Initializer&)>& read);

}  // namespace ingot::onnx
