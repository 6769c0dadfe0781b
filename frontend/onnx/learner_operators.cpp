// The operators of ai.onnx.ml that scikit-learn and the boosting libraries export for their models.
#include <algorithm>
#include <cmath>

#include "compiler/ir/forest.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/lookup.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/reduction.h"
#include "frontend/onnx/forests.h"
#include "frontend/onnx/learners.h"

namespace ingot::onnx {
namespace {

// One value for all features of x, or one for each.
Value per_feature(Call& call, Value x, const Array& values, std::string_view attribute) {
  if (values.size() == 1) return call.builder.constant(values.reshaped({}));
  const std::string what =
      fmt::format("{} must have one entry, or one for each feature of {}", attribute, to_string(x.type()));
  if (x.rank() == 0) throw Error(what);
  call.builder.require_equal(x.shape().back(), values.size(), what);
  return call.builder.constant(values);
}

Value per_feature(Call& call, Value x, std::string_view attribute) {
  const std::vector<double> values = call.reals(attribute);
  return per_feature(call, x, Array::from_reals(x.dtype(), {std::ssize(values)}, values), attribute);
}

Results scaler(Call& call) {
  Value x = real_input(call);
  if (call.has("offset")) x = ops::subtract(call.builder, x, per_feature(call, x, "offset"));
  if (call.has("scale")) x = ops::multiply(call.builder, x, per_feature(call, x, "scale"));
  return call.builder.cast(x, DType::f32);
}

Results imputer(Call& call) {
  Builder& builder = call.builder;
  const Value x = call.input(0);
  if (is_float(x.dtype())) {
    call.ignore({"replaced_value_int64"});
    const double replaced = call.real("replaced_value_float", 0);
    return ops::where(builder, std::isnan(replaced) ? builder.map(Fn::isnan, {x}) : ops::equal(builder, x, replaced),
                      per_feature(call, x, "imputed_value_floats"), x);
  }
  call.ignore({"replaced_value_float"});
  const Ints values = call.integers("imputed_value_int64s");
  const Value missing =
      ops::equal(builder, builder.cast(x, DType::i64), builder.size(call.integer("replaced_value_int64", 0)));
  return ops::where(
      builder, missing,
      per_feature(call, x, Array::from_integers(x.dtype(), {std::ssize(values)}, values), "imputed_value_int64s"), x);
}

Results normalizer(Call& call) {
  Builder& builder = call.builder;
  const Value x = real_input(call);
  const std::string kind = call.choice("norm", {"MAX", "L1", "L2"});
  const Value norm = kind == "MAX"  ? ops::reduce(builder, Fn::maximum, x, {-1})
                     : kind == "L1" ? ops::sum(builder, builder.map(Fn::abs, {x}), {-1})
                                    : builder.map(Fn::sqrt, {ops::sum(builder, ops::multiply(builder, x, x), {-1})});
  return builder.cast(ops::divide(builder, x, ops::where(builder, ops::equal(builder, norm, 0), 1, norm)), DType::f32);
}

Results binarizer(Call& call) {
  const Value x = call.input(0);
  const Value above = ops::less(call.builder, call.real("threshold", 0),
                                call.builder.cast(x, is_float(x.dtype()) ? x.dtype() : DType::f64));
  return call.builder.cast(above, x.dtype());
}

Results array_feature_extractor(Call& call) {
  return ops::take(call.builder, ops::with_rank(call.builder, call.input(0), 2),
                   ops::flatten(call.builder, call.input(1)), -1);
}

Value linear_scores(Call& call, std::int64_t targets) {
  const Value products = products_with(call.builder, rows_of(call), call.reals("coefficients"), targets);
  return with_offsets(call.builder, products, call.reals("intercepts"));
}

Results linear_regressor(Call& call) {
  return call.builder.cast(
      transformed(call.builder, linear_scores(call, call.integer("targets", 1)), post_transform(call)), DType::f32);
}

Results linear_classifier(Call& call) {
  call.ignore({"multi_class"});  // It says how the model was trained.
  const Array labels = class_labels(call, "classlabels_ints");
  return classified(call, linear_scores(call, labels.size()), labels);
}

// The votes of the leaves that each row reaches, joined for each target by AVERAGE, SUM, MIN or MAX.
Value tree_scores(Call& call, const ops::Forest& forest, std::int64_t targets, std::string_view aggregate) {
  Builder& builder = call.builder;
  const Fn function = aggregate == "MIN" ? Fn::minimum : aggregate == "MAX" ? Fn::maximum : Fn::add;
  const Value joined = ops::walk_forest(builder, rows_of(call), forest, targets, function);
  if (function != Fn::add) return ops::where(builder, ops::equal(builder, joined, no_vote(function)), 0, joined);
  return aggregate == "SUM" ? joined : ops::divide(builder, joined, static_cast<double>(forest.roots.size()));
}

Results tree_regressor(Call& call) {
  Builder& builder = call.builder;
  const Value votes = tree_scores(call, read_labelled_ensemble(call, "target"), call.integer("n_targets"),
                                  call.choice("aggregate_function", {"SUM", "AVERAGE", "MIN", "MAX"}));
  const Value scores = with_offsets(builder, votes, reals_in_either_form(call, "base_values"));
  return builder.cast(transformed(builder, scores, post_transform(call)), DType::f32);
}

Results tree_classifier(Call& call) {
  Builder& builder = call.builder;
  const Array labels = class_labels(call, "classlabels_int64s");
  ops::Forest ensemble = read_labelled_ensemble(call, "class");
  std::vector<double> base = reals_in_either_form(call, "base_values");
  auto& votes = ensemble.votes;
  if (labels.size() > 2 ||
      std::ranges::adjacent_find(votes, std::not_equal_to(), &ops::Forest::Vote::target) != votes.end())
    return classified(call, with_offsets(builder, tree_scores(call, ensemble, labels.size(), "SUM"), base), labels);

  // With two classes, exporters write only the score of the second: a probability, or else a margin.
  if (base.size() == 2 && !votes.empty()) base = {base[votes[0].target == 0 ? 0 : 1]};
  for (ops::Forest::Vote& vote : votes) vote.target = 0;
  const Value second = with_offsets(builder, tree_scores(call, ensemble, 1, "SUM"), base);
  const std::string transform = post_transform(call);
  const bool is_probability = (transform == "NONE" || transform == "PROBIT") &&
                              std::ranges::all_of(votes, [](const auto& vote) { return vote.weight >= 0; });
  return classified(
      call, ops::concatenate(builder, {ops::subtract(builder, is_probability ? 1 : 0, second), second}, 1), labels);
}

Results tree_ensemble(Call& call) {
  const auto numbered = [&](std::string_view attribute, std::int64_t fallback,
                            const std::vector<std::string_view>& names) {
    const std::int64_t number = call.integer(attribute, fallback);
    if (number < 0 || number >= std::ssize(names)) call.refuse(fmt::format("{}={}", attribute, number));
    return names[number];
  };
  const Value scores = tree_scores(call, read_indexed_ensemble(call), call.integer("n_targets"),
                                   numbered("aggregate_function", 1, {"AVERAGE", "SUM", "MIN", "MAX"}));
  return call.builder.cast(
      transformed(call.builder, scores,
                  numbered("post_transform", 0, {"NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT"})),
      call.input(0).dtype());
}

// A map from each label to its probability, for each row, is given as the matrix of probabilities.
Results zip_map(Call& call) {
  const auto count =
      static_cast<std::int64_t>(call.integers("classlabels_int64s").size() + call.texts("classlabels_strings").size());
  const Value x = ops::with_rank(call.builder, call.input(0), 2);
  return ops::with_size(call.builder, x, x.rank() - 1, count, "the labels do not fit the probabilities");
}

}  // namespace

void add_learner_operators(OperatorTable& table) {
  table["ai.onnx.ml.Scaler"] = scaler;
  table["ai.onnx.ml.Imputer"] = imputer;
  table["ai.onnx.ml.Normalizer"] = normalizer;
  table["ai.onnx.ml.Binarizer"] = binarizer;
  table["ai.onnx.ml.ArrayFeatureExtractor"] = array_feature_extractor;
  table["ai.onnx.ml.LinearRegressor"] = linear_regressor;
  table["ai.onnx.ml.LinearClassifier"] = linear_classifier;
  table["ai.onnx.ml.TreeEnsembleRegressor"] = tree_regressor;
  table["ai.onnx.ml.TreeEnsembleClassifier"] = tree_classifier;
  table["ai.onnx.ml.ZipMap"] = zip_map;
  table["ai.onnx.ml.TreeEnsemble"] = tree_ensemble;
}

}  // namespace ingot::onnx
