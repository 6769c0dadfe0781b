#include "frontend/onnx/learners.h"

#include <cmath>
#include <numbers>

#include "compiler/ops/elementwise.h"
#include "compiler/ops/linear.h"
#include "compiler/ops/lookup.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/reduction.h"
#include "compiler/ops/registry.h"
#include "frontend/onnx/strings.h"

namespace ingot::onnx {
namespace {

// A score that is next to 0 stays so. Where all are, ONNX's reference gives halves.
Value softmax_of_nonzero(Builder& builder, Value scores) {
  const Value is_zero = ops::less(builder, builder.map(Fn::abs, {scores}), 1e-7);
  const Value largest = ops::reduce(builder, Fn::maximum, ops::where(builder, is_zero, -HUGE_VAL, scores), {-1});
  const Value terms = ops::where(builder, is_zero, 0, builder.map(Fn::exp, {ops::subtract(builder, scores, largest)}));
  const Value total = ops::sum(builder, terms, {-1});
  return ops::where(builder, ops::equal(builder, total, 0), 0.5, ops::divide(builder, terms, total));
}

// With Winitzki's approximation of the inverse error function, as ONNX's reference and ONNX Runtime have it.
Value probit(Builder& builder, Value p) {
  constexpr double kShape = 0.147;
  const Value x = ops::subtract(builder, ops::multiply(builder, p, 2), 1);
  const Value log =
      builder.map(Fn::log, {ops::multiply(builder, ops::subtract(builder, 1, x), ops::add(builder, 1, x))});
  const Value middle = ops::add(builder, ops::multiply(builder, log, 0.5), 2 / (std::numbers::pi * kShape));
  const Value square =
      ops::subtract(builder, ops::multiply(builder, middle, middle), ops::divide(builder, log, kShape));
  const Value gap = ops::maximum(builder, ops::subtract(builder, builder.map(Fn::sqrt, {square}), middle), 0);
  return ops::multiply(builder, builder.map(Fn::sign, {x}), builder.map(Fn::sqrt, {ops::multiply(builder, gap, 2)}));
}

}  // namespace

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

std::string post_transform(Call& call) {
  return call.choice("post_transform", {"NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT"});
}

Value transformed(Builder& builder, Value scores, std::string_view transform) {
  if (transform == "SOFTMAX") return apply_operator(builder, "softmax", {scores})[0];
  if (transform == "SOFTMAX_ZERO") return softmax_of_nonzero(builder, scores);
  if (transform == "PROBIT") return probit(builder, scores);
  return transform == "LOGISTIC" ? builder.map(Fn::sigmoid, {scores}) : scores;
}

Array class_labels(Call& call, std::string_view attribute) {
  const Ints numbers = call.integers(attribute);
  const Array texts = texts_of(call, "classlabels_strings");
  Array labels = texts.size() > 0 ? texts : Array::from_integers(DType::i64, {std::ssize(numbers)}, numbers);
  if (labels.size() < 2) call.refuse("fewer than two classes");
  return labels;
}

Values classified(Call& call, Value scores, const Array& labels, Value votes) {
  Builder& builder = call.builder;
  return {ops::gather(builder, builder.constant(labels), {ops::argmax(builder, votes ? votes : scores, 1, false)}, 0),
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
