// Reads PaddlePaddle's inference models. docs/reference/paddle.md says what they become.
#pragma once

#include "frontend/common/formats.h"

namespace ingot {

bool is_paddle_model(const std::string& path);  // A program in either format, or a folder that holds one.
std::unique_ptr<ModelReader> open_paddle(const ModelRequest& request);
std::vector<std::string> paddle_operator_names();      // Those of JSON programs.
std::vector<std::string> old_paddle_operator_names();  // Those of .pdmodel files.

}  // namespace ingot
