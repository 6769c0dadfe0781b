// Turns the arguments of a C++ call into an operator's inputs and attributes, by the rules of text graphs.
#pragma once

#include "frontend/cpp/eager/data.h"

namespace ingot::v1::detail {

// The element type of the first tensor among the arguments, or else the one that their numbers suggest.
core::DType common_dtype(const std::vector<const Argument*>& arguments);
bool has_tensor(const Argument& argument);

// A tensor stays as it is, and numbers take `dtype`. Throws an Error if they cannot.
Tensor as_tensor(const Argument& argument, core::DType dtype);

// `name` is the parameter's. A traced integer becomes a size.
Attribute as_attribute(const Argument& argument, const std::string& name);

}  // namespace ingot::v1::detail
