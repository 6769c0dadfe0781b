// Reads TensorFlow's SavedModels and frozen graphs. docs/reference/tensorflow.md says what they become.
#pragma once

#include "frontend/common/formats.h"

namespace ingot {

bool is_tensorflow_model(const std::string& path);  // A SavedModel's folder or file, or a GraphDef.
std::unique_ptr<ModelReader> open_tensorflow(const ModelRequest& request);
std::vector<std::string> tensorflow_operator_names();

}  // namespace ingot
