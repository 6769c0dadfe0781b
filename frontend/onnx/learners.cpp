#include "frontend/onnx/learners.h"

#include "compiler/ops/elementwise.h"
#include "compiler/ops/linear.h"
#include "compiler/ops/lookup.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/reduction.h"
#include "compiler/ops/registry.h"

namespace ingot::onnx {

Value vector_of(Builder& builder, const std::vector<double>& values, DType dtype) {
  return builder.constant(Array::from_reals(dtype, {std::ssize(values)}, values));
}

Value real_input(Call& call) {
  const Value x = call.input(0);
  return x.dtype() == DType::f64 ? x : call.builder.cast(x, DType::f32);
}

Value rows_of(Call& call) {
  const Value x = ops::with_rank(call.builder, real_input(call), 2);
  if (x.rank() != 2) fail("expected [rows, features], not {}", to_string(x.type()));
  return x;
}

std::string post_transform(Call& call) { return call.choice("post_transform", {"NONE", "SOFTMAX", "LOGISTIC"}); }

Value transformed(Builder& builder, Value scores, std::string_view transform) {
  if (transform == "SOFTMAX") return apply_operator(builder, "softmax", {scores})[0];
  return transform == "LOGISTIC" ? builder.map(Fn::sigmoid, {scores}) : scores;
}

Ints class_labels(Call& call, std::string_view attribute) {
  if (call.has("classlabels_strings")) call.refuse("labels that are strings", "train it on integer labels");
  Ints labels = call.integers(attribute);
  if (labels.size() < 2) call.refuse("fewer than two classes");
  return labels;
}

Values classified(Call& call, Value scores, const Ints& labels, Value votes) {
  Builder& builder = call.builder;
  const Value table = builder.constant(Array::from_integers(DType::i64, {std::ssize(labels)}, labels));
  return {ops::gather(builder, table, {ops::argmax(builder, votes ? votes : scores, 1, false)}, 0),
          builder.cast(transformed(builder, scores, post_transform(call)), DType::f32)};
}

Value with_offsets(Builder& builder, Value scores, const std::vector<double>& offsets) {
  if (offsets.empty()) return scores;
  if (scores.shape()[1] != std::ssize(offsets))
    fail("{} offsets do not fit the scores {}", offsets.size(), to_string(scores.type()));
  return ops::add(builder, scores, vector_of(builder, offsets, scores.dtype()));
}

Value products_with(Builder& builder, Value x, const std::vector<double>& vectors, std::int64_t count) {
  if (count < 1 || std::ssize(vectors) % count != 0)
    fail("{} coefficients do not fit {} scores", vectors.size(), count);
  const Value weights = builder.reshape(vector_of(builder, vectors, x.dtype()), {count, std::ssize(vectors) / count});
  return ops::matmul(builder, x, builder.transpose(weights, {1, 0}));
}

}  // namespace ingot::onnx
