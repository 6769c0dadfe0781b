// What is checked of a whole ONNX model before any of it is imported.
#pragma once

#include <functional>

#include "frontend/onnx/proto.h"

namespace ingot::onnx {

// Throws an Error that lists every operator which is neither supported nor a function of the model, with its nodes.
void require_operators(const ModelProto& model, const std::function<bool(const std::string&)>& is_supported);

// Throws an Error if functions call themselves, or if inlining them would pass the limits on nesting and node count.
void require_modest_size(const ModelProto& model, const std::function<bool(const std::string&)>& is_supported);

}  // namespace ingot::onnx
