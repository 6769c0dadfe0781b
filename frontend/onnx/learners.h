// What the operators of ai.onnx.ml share: their inputs, labels and scores.
#pragma once

#include "frontend/onnx/call.h"

namespace ingot::onnx {

Value vector_of(Builder& builder, const std::vector<double>& values, DType dtype);
// The input in the float type that it is computed in. Results are f32 whatever that is.
Value real_input(Call& call);
Value rows_of(Call& call);  // The same as [rows, features].

std::string post_transform(Call& call);
Value transformed(Builder& builder, Value scores, std::string_view transform);
Value with_offsets(Builder& builder, Value scores, const std::vector<double>& offsets);
// The rows of x against each of `count` vectors.
Value products_with(Builder& builder, Value x, const std::vector<double>& vectors, std::int64_t count);

Array class_labels(Call& call, std::string_view attribute);  // Those integers, or else classlabels_strings.
// A classifier's outputs: the label with the most `votes`, which default to the scores, and the transformed scores.
Values classified(Call& call, Value scores, const Array& labels, Value votes = {});

}  // namespace ingot::onnx
