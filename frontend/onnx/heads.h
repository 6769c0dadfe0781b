// What the operators for models of sequences share: heads, and tables with a row for each position.
#pragma once

#include "frontend/onnx/call.h"

namespace ingot::onnx {

void expect_rank(Value x, int rank, std::string_view role);
// An i64 vector with an element for each of the batch, which lies along `axis` of a tensor of that rank.
Value per_item(Builder& builder, Value vector, const Dim& batch, int axis, int rank, std::string_view role);

// [batch, length, heads * features] as [batch, length, heads, features], and back.
Value split_heads(Builder& builder, Value x, std::int64_t heads, std::string_view role);
Value join_heads(Builder& builder, Value x);

// Rows of a matrix. A negative place fails the call, as one that is too large does.
Value rows_at(Builder& builder, Value table, Value places);
Value rows_from(Builder& builder, Value table, const Dim& first, const Dim& count);  // As [1, count, columns].

std::optional<double> nonzero_scale(Call& call);  // To ONNX Runtime, a scale of 0 is the usual one.

}  // namespace ingot::onnx
