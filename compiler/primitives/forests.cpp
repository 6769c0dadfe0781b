// Ensembles of decision trees. The result is flat between thresholds, so it has no derivative but zero.
#include <cmath>

#include "compiler/ir/forest.h"
#include "compiler/primitives/family.h"
#include "compiler/support/shape_error.h"

namespace ingot::primitives {
namespace {

// With 32-bit positions, a tree's nodes and a leaf's weights can still be counted.
constexpr std::int64_t kMostSplits = 1 << 28;

void check_trees(const ForestView& forest, Value x) {
  const std::int64_t leaves = 2 * forest.split_count(), features = x.shape()[1].low();
  if (forest.split_count() > kMostSplits) fail("a forest has more than {} splits", kMostSplits);
  if (forest.root(0) != 0) fail("the first tree must start at the first split");
  for (std::int64_t tree = 0; tree < forest.tree_count(); ++tree) {
    const std::int64_t end = forest.root(tree + 1);
    if (end <= forest.root(tree) || end > forest.split_count())
      fail("the roots of a forest must ascend among its splits");
    for (std::int64_t index = forest.root(tree); index < end; ++index) {
      const auto [feature, test, ways] = forest.split(index);
      if (feature < 0 || feature >= features) fail("a tree reads feature {} of {}", feature, to_string(x.type()));
      if (test < 0 || test > (ForestView::kEquality | ForestView::kNanPasses)) fail("a split has the test {}", test);
      for (const std::int32_t way : ways) {
        if (way < 0 ? ~way >= leaves : way <= index || way >= end)
          fail("a split must lead to a leaf, or to a later split of its tree");
      }
    }
  }
}

Types infer_forest(const Node& node) {
  expect_inputs(node, 6);
  const Value x = node.inputs[0];
  if ((x.dtype() != DType::f32 && x.dtype() != DType::f64) || x.rank() != 2)
    fail_on_shape("walk_forest takes f32 or f64 [rows, features], not {}", to_string(x.type()));
  const auto [targets, function] = node.as<op::Forest>();
  if (function != Fn::add && function != Fn::minimum && function != Fn::maximum)
    fail("walk_forest joins votes by add, minimum or maximum");
  if (targets < 1 || targets > INT32_MAX) fail("a forest cannot have {} targets", targets);
  const ForestView forest(node);
  check_trees(forest, x);
  for (std::int64_t i = 0; i < forest.vote_count(); ++i) {
    const auto [leaf, target] = forest.vote(i);
    if (target < 0 || target >= targets) fail("a leaf votes for target {} of {}", target, targets);
    if (leaf < (i > 0 ? forest.vote(i - 1).leaf : 0) || leaf >= 2 * forest.split_count())
      fail("the votes of a forest must be in the order of its leaves");
  }
  return {{x.dtype(), {x.shape()[0], targets}}};
}

Array evaluate_forest(const Node& node, Arrays inputs, const Sizes& sizes) {
  const ForestView forest(node);
  const auto [targets, function] = node.as<op::Forest>();
  const std::vector<std::int32_t> starts = forest.vote_starts();
  const Array& x = inputs[0];
  Array result = filled(Array::scalar(x.dtype(), no_vote(function)), output_shape(node, sizes));
  for (std::int64_t row = 0; row < x.shape()[0]; ++row) {
    for (std::int64_t tree = 0; tree < forest.tree_count(); ++tree) {
      std::int64_t at = forest.root(tree);
      while (at >= 0) {
        const auto [feature, test, ways] = forest.split(at);
        const double value = x.real(row * x.shape()[1] + feature), threshold = forest.threshold(at);
        const bool passes = std::isnan(value)                     ? (test & ForestView::kNanPasses) != 0
                            : (test & ForestView::kEquality) != 0 ? value == threshold
                                                                  : value <= threshold;
        at = ways[passes ? 0 : 1];
      }
      for (std::int64_t i = starts[~at]; i < starts[~at + 1]; ++i) {
        const std::int64_t place = row * targets + forest.vote(i).target;
        result.set_real(place, with_vote(function, result.real(place), forest.weight(i)));
      }
    }
  }
  return result;
}

Value forest_batch(const Batch& batch) {
  Values inputs = batch.inputs;
  const Shape& shape = batch.node.inputs[0].shape();
  inputs[0] = batch.builder.reshape(inputs[0], {batch.count * shape[0], shape[1]});
  return batch.builder.reshape(batch.builder.add(Op::forest, inputs, batch.node.attributes),
                               with_first(batch.count, batch.node.output().shape()));
}

// A comparison for each level of a typical tree.
Dim forest_flops(const Node& node) { return node.inputs[0].shape()[0] * node.inputs[3].shape()[0] * 8; }

}  // namespace

std::vector<Primitive> forests() {
  return {define<op::Forest>(
      "walk_forest", Trait::library, infer_forest, evaluate_forest, +[](Backward&) {},
      +[](const Forward&) { return Value(); }, forest_batch, forest_flops)};
}

}  // namespace ingot::primitives
