// Reads the .tflite files of LiteRT, which was TensorFlow Lite, and of TensorFlow Lite Micro.
#pragma once

#include "frontend/common/formats.h"

namespace ingot {

std::unique_ptr<ModelReader> open_tflite(const ModelRequest& request);

}  // namespace ingot
