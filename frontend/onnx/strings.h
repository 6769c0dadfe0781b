// What ONNX's operators on strings share.
#pragma once

#include "compiler/ops/strings.h"
#include "frontend/onnx/call.h"

namespace ingot::onnx {

Array texts_of(Call& call, std::string_view attribute);  // As a vector.
Value number_as_string(Builder& builder, Value x);       // As ONNX Runtime's Cast writes it.

// ONNX Runtime's Tokenizer, by a node's attributes: how it cuts, and its result.
ops::Cutting token_cutting(Call& call);
Value tokens_of(Call& call, Value x);

}  // namespace ingot::onnx
