// The support vector machines of ai.onnx.ml, which hold their models as LIBSVM does.
#include <algorithm>
#include <numeric>

#include "compiler/ops/creation.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/linear.h"
#include "compiler/ops/lookup.h"
#include "compiler/ops/loops.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/reduction.h"
#include "frontend/onnx/learners.h"

namespace ingot::onnx {
namespace {

// There is a classifier for each pair of classes.
constexpr std::int64_t kMostClasses = 1024;

Value indices_of(Builder& builder, const Ints& values, const Ints& shape) {
  return builder.constant(Array::from_integers(DType::i64, shape, values));
}

// [rows, vectors]
Value kernels(Call& call, Value x, std::int64_t count) {
  Builder& builder = call.builder;
  const std::vector<double> vectors = call.reals("support_vectors");
  std::vector<double> settings = call.reals("kernel_params");
  settings.resize(3);
  const double gamma = settings[0], offset = settings[1], degree = settings[2];
  const std::string kind = call.choice("kernel_type", {"LINEAR", "POLY", "RBF", "SIGMOID"});
  if (kind == "RBF") {
    // Expanding the square would cancel the digits of features that lie far from 0.
    const Value centres = ops::reshape(builder, vector_of(builder, vectors, x.dtype()), {count, -1});
    x = ops::with_size(builder, x, 1, centres.shape()[1], "the input does not have the support vectors' features");
    const Value gap = ops::subtract(builder, ops::expand_dims(builder, x, {1}), centres);
    return builder.map(
        Fn::exp, {ops::multiply(builder, ops::sum(builder, ops::multiply(builder, gap, gap), {2}, false), -gamma)});
  }
  const Value products = products_with(builder, x, vectors, count);
  if (kind == "LINEAR") return products;
  const Value inner = ops::add(builder, ops::multiply(builder, products, gamma), offset);
  return kind == "POLY" ? ops::elementwise(builder, Fn::power, {inner, degree}) : builder.map(Fn::tanh, {inner});
}

// With no support vectors, the coefficients are those of a linear model.
Value primal_scores(Call& call, std::int64_t count) {
  call.ignore({"kernel_type", "kernel_params", "support_vectors"});
  const std::vector<double> rho = call.reals("rho");
  if (rho.empty()) fail("the attribute 'rho' is missing");
  return ops::add(call.builder, products_with(call.builder, rows_of(call), call.reals("coefficients"), count), rho[0]);
}

Results svm_regressor(Call& call) {
  Builder& builder = call.builder;
  const std::int64_t count = call.integer("n_supports", 0);
  Value scores;
  if (count > 0) {
    const Value sums = products_with(builder, kernels(call, rows_of(call), count), call.reals("coefficients"), 1);
    scores = with_offsets(builder, sums, call.reals("rho"));
  } else {
    scores = primal_scores(call, 1);
  }
  if (call.flag("one_class"))
    scores = ops::where(builder, ops::less(builder, 0, scores), builder.scalar(scores.dtype(), 1), -1);
  return builder.cast(transformed(builder, scores, post_transform(call)), DType::f32);
}

// The classifier of each pair i < j, in order.
struct Pairs {
  explicit Pairs(std::int64_t classes) : classes(classes), numbers(classes * classes) {
    for (std::int64_t i = 0; i < classes; ++i) {
      for (std::int64_t j = i + 1; j < classes; ++j) {
        numbers[i * classes + j] = numbers[j * classes + i] = std::ssize(of_first);
        // A class has a coefficient for each of the others.
        of_first.push_back(i * (classes - 1) + j - 1);
        of_second.push_back(j * (classes - 1) + i);
      }
    }
  }

  // [rows, pairs] of the share that goes to each pair's first class, as [rows, i, j] of i's share against j.
  Value both_ways(Builder& builder, Value shares) const {
    const Value all = ops::take(builder, shares, indices_of(builder, numbers, {classes, classes}), 1);
    const Value i = ops::positions(builder, classes, 0, 2), j = ops::positions(builder, classes, 1, 2);
    const Value others = ops::where(builder, ops::less(builder, i, j), all, ops::subtract(builder, 1, all));
    return ops::where(builder, ops::equal(builder, i, j), 0, others);
  }

  std::int64_t classes;
  Ints numbers, of_first, of_second;
};

Value pair_scores(Call& call, const Pairs& pairs, const Ints& counts) {
  Builder& builder = call.builder;
  const std::int64_t total = std::reduce(counts.begin(), counts.end());
  const Value all = kernels(call, rows_of(call), total);
  const Value coefficients =
      builder.reshape(vector_of(builder, call.reals("coefficients"), all.dtype()), {pairs.classes - 1, total});
  Values parts;
  for (std::int64_t first = 0; const std::int64_t count : counts) {
    const Value own = builder.transpose(ops::narrow(builder, coefficients, 1, first, count), {1, 0});
    parts.push_back(ops::matmul(builder, ops::narrow(builder, all, 1, first, count), own));
    first += count;
  }
  const Value sums = ops::concatenate(builder, parts, 1);
  const auto picked = [&](const Ints& places) {
    return ops::take(builder, sums, indices_of(builder, places, {std::ssize(places)}), 1);
  };
  const Value first = picked(pairs.of_first);
  return with_offsets(builder, ops::add(builder, first, picked(pairs.of_second)), call.reals("rho"));
}

// The probability of each class, from r[rows, i, j] of i against j: the second method of Wu, Lin and Weng (2004). It
// minimises p'Qp by coordinates, and each row stops when LIBSVM's would, since that is far from convergence.
Value coupled(Builder& builder, Value r) {
  const std::int64_t classes = r.shape()[1].value();
  const DType dtype = r.dtype();
  const Value opposite = ops::swapaxes(builder, r, 1, 2);
  const Value diagonal = ops::sum(builder, ops::multiply(builder, opposite, opposite), {2}, false);
  const Value q = ops::where(builder, ops::eye(builder, classes, classes, 0, DType::boolean),
                             ops::expand_dims(builder, diagonal, {2}),
                             builder.map(Fn::negative, {ops::multiply(builder, r, opposite)}));
  // p'Qp - Qp, which is 0 at the minimum.
  const auto slack = [&](Value p) {
    const Value qp = ops::sum(builder, ops::multiply(builder, q, ops::expand_dims(builder, p, {1})), {2}, false);
    return ops::subtract(builder, ops::sum(builder, ops::multiply(builder, p, qp), {1}), qp);
  };
  const auto is_unsettled = [&](Value p) {
    const Value error = ops::reduce(builder, Fn::maximum, builder.map(Fn::abs, {slack(p)}), {1});
    return ops::elementwise(builder, Fn::greater_equal, {error, 0.005 / static_cast<double>(classes)});
  };
  const auto improve = [&](Value t, const Values& carried) {
    const Value step =
        ops::take(builder, ops::divide(builder, slack(carried[0]), diagonal), builder.reshape(t, {1}), 1);
    const Value own = ops::where(builder, ops::equal(builder, ops::positions(builder, classes, 1, 2), t), step, 0);
    return Values{ops::divide(builder, ops::add(builder, carried[0], own), ops::add(builder, step, 1))};
  };
  const Values initial = {
      builder.size(0), ops::full(builder, diagonal.shape(), builder.scalar(dtype, 1 / static_cast<double>(classes)))};
  const auto region = [&](const std::function<Values(Value sweeps, Value p)>& build) {
    return builder.region([&] {
      const Value sweeps = builder.parameter("", initial[0].type());
      return build(sweeps, builder.parameter("", initial[1].type()));
    });
  };
  std::vector<Block> regions;
  regions.push_back(region([&](Value sweeps, Value p) {
    const Value any = ops::reduce(builder, Fn::logical_or, is_unsettled(p), {0, 1}, false);
    return Values{builder.map(Fn::logical_and,
                              {ops::less(builder, sweeps, builder.size(std::max<std::int64_t>(classes, 100))), any})};
  }));
  regions.push_back(region([&](Value sweeps, Value p) {
    const Value moves = is_unsettled(p);
    const Value next = ops::where(builder, moves, ops::counted_loop(builder, classes, {p}, improve)[0], p);
    return Values{ops::add(builder, sweeps, 1), next};
  }));
  const Value p = builder.add_node(Op::while_, initial, {}, std::move(regions))[1];
  const Value total = ops::sum(builder, diagonal, {1});
  return ops::where(builder, builder.map(Fn::isnan, {total}), total, p);
}

Results svm_classifier(Call& call) {
  Builder& builder = call.builder;
  const Array labels = class_labels(call, "classlabels_ints");
  const Ints counts = call.integers("vectors_per_class");
  const std::vector<double> slopes = call.reals("prob_a"), offsets = call.reals("prob_b");
  if (std::ranges::all_of(counts, [](std::int64_t count) { return count == 0; }))
    return classified(call, primal_scores(call, labels.size()), labels);
  if (std::ssize(counts) != labels.size() || std::ranges::min(counts) < 0 || std::ranges::max(counts) > kLargestSize)
    fail("vectors_per_class must have a count for each class");
  if (labels.size() > kMostClasses) call.refuse(fmt::format("more than {} classes", kMostClasses));
  const Pairs pairs(labels.size());
  Value scores = pair_scores(call, pairs, counts);
  const Value wins = builder.cast(ops::less(builder, 0, scores), DType::i32);
  const Value votes = ops::sum(builder, pairs.both_ways(builder, wins), {2}, false);
  if (!slopes.empty()) {
    if (slopes.size() != pairs.of_first.size() || offsets.size() != slopes.size())
      fail("prob_a and prob_b must have an entry for each pair of classes");
    const Value odds =
        with_offsets(builder, ops::multiply(builder, scores, vector_of(builder, slopes, scores.dtype())), offsets);
    constexpr double kLeast = 1e-7;
    const Value share = ops::minimum(
        builder, ops::maximum(builder, builder.map(Fn::sigmoid, {builder.map(Fn::negative, {odds})}), kLeast),
        1 - kLeast);
    scores = coupled(builder, pairs.both_ways(builder, share));
  } else if (labels.size() == 2) {
    scores = ops::concatenate(builder, {builder.map(Fn::negative, {scores}), scores}, 1);
  }
  return classified(call, scores, labels, votes);
}

}  // namespace

void add_support_vector_operators(OperatorTable& table) {
  table["ai.onnx.ml.SVMClassifier"] = svm_classifier;
  table["ai.onnx.ml.SVMRegressor"] = svm_regressor;
}

}  // namespace ingot::onnx
