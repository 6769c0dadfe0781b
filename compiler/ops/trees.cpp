#include "compiler/ops/trees.h"

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <numeric>

#include "compiler/ir/forest.h"
#include "compiler/ops/creation.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/lookup.h"
#include "compiler/ops/loops.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/reduction.h"
#include "compiler/ops/table.h"

namespace ingot::ops {
namespace {

// Of a table of each leaf's weight for each target.
constexpr std::int64_t kMostLeafWeights = 1 << 27;

// The number of that type with which `<=` or `==` gives what the split's test does. NaN if nothing passes.
double threshold_as(DType dtype, const Forest::Split& split) {
  const auto fitted = [&](auto nearest) -> double {
    if (split.test == Forest::Test::equal) return nearest == split.threshold ? nearest : NAN;
    if (split.test == Forest::Test::below ? nearest < split.threshold : nearest <= split.threshold) return nearest;
    return nearest > -HUGE_VAL ? std::nextafter(nearest, decltype(nearest){-HUGE_VALF}) : NAN;
  };
  if (dtype == DType::f64) return fitted(split.threshold);
  const bool overflows = std::isfinite(split.threshold) && std::abs(split.threshold) > FLT_MAX;
  return fitted(static_cast<float>(overflows ? std::copysign(FLT_MAX, split.threshold) : split.threshold));
}

template <typename Row>
Array table_of(const std::vector<Row>& rows) {
  // NOLINTNEXTLINE(bugprone-sizeof-expression): a row may be one word.
  constexpr std::int64_t kWidth = sizeof(Row) / sizeof(std::int32_t);
  return Array::view(DType::i32, kWidth > 1 ? Ints{std::ssize(rows), kWidth} : Ints{std::ssize(rows)}, rows.data(),
                     nullptr)
      .clone();
}

// Lays the trees out one after another, each split before those that it leads to.
class Planting {
 public:
  Planting(const Forest& forest, DType dtype)
      : forest_(forest), dtype_(dtype), marks_(forest.leaves + forest.splits.size()), starts_(forest.leaves + 1) {
    for (const Forest::Vote& vote : forest.votes) {
      if (vote.leaf < 0 || vote.leaf >= forest.leaves) fail("a vote is for a leaf that does not exist");
      ++starts_[vote.leaf + 1];
    }
    std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
    by_leaf_.resize(forest.votes.size());
    Ints next = starts_;
    for (const Forest::Vote& vote : forest.votes) by_leaf_[next[vote.leaf]++] = &vote;
    for (const std::int64_t root : forest.roots) plant(root);
  }

  Values inputs(Builder& builder, Value x) const {
    const auto reals = [&](const std::vector<double>& values) {
      return builder.constant(Array::from_reals(dtype_, {std::ssize(values)}, values));
    };
    return {x,
            builder.constant(table_of(splits_)),
            reals(thresholds_),
            builder.constant(table_of(roots_)),
            builder.constant(table_of(votes_)),
            reals(weights_)};
  }

  std::int64_t features = 0;  // How many the trees need.

 private:
  struct Mark {
    std::size_t tree = 0;  // Counted from 1. The rest is about this tree.
    std::int32_t number = 0;
    bool is_open = false;
  };

  Mark& mark_of(std::int64_t node) {
    if (node < 0 || node >= std::ssize(marks_)) fail("a tree leads to a node that does not exist");
    return marks_[node];
  }

  // The nodes that the root leads to, each after all that it leads to itself.
  Ints search(std::int64_t root) {
    Ints finished, waiting = {root};
    while (!waiting.empty()) {
      const std::int64_t node = waiting.back();
      Mark& mark = mark_of(node);
      if (mark.tree == roots_.size()) {
        if (std::exchange(mark.is_open, false)) finished.push_back(node);
        waiting.pop_back();
        continue;
      }
      mark = {roots_.size(), 0, true};
      if (node < forest_.leaves) continue;
      const Forest::Split& split = forest_.splits[node - forest_.leaves];
      for (const std::int64_t next : {split.if_true, split.if_false}) {
        if (mark_of(next).is_open) fail("a tree has a cycle");
        if (marks_[next].tree != roots_.size()) waiting.push_back(next);
      }
    }
    return finished;
  }

  void plant(std::int64_t root) {
    roots_.push_back(static_cast<std::int32_t>(splits_.size()));
    Ints nodes = search(root);
    std::ranges::reverse(nodes);
    auto next = static_cast<std::int32_t>(splits_.size());
    for (const std::int64_t node : nodes) marks_[node].number = node < forest_.leaves ? ~add_leaf(node) : next++;
    // Trees that share their nodes each get a copy.
    if (splits_.size() + votes_.size() > 4 * (marks_.size() + forest_.roots.size() + forest_.votes.size()))
      fail("the trees share too many of their nodes");
    if (root < forest_.leaves) add_split({0, 0, root, root, Forest::Test::at_most, false});
    for (const std::int64_t node : nodes) {
      if (node >= forest_.leaves) add_split(forest_.splits[node - forest_.leaves]);
    }
  }

  std::int32_t add_leaf(std::int64_t leaf) {
    for (std::int64_t i = starts_[leaf]; i < starts_[leaf + 1]; ++i) {
      const auto target = static_cast<std::int32_t>(std::clamp<std::int64_t>(by_leaf_[i]->target, -1, INT32_MAX));
      votes_.push_back({leaves_, target});
      weights_.push_back(by_leaf_[i]->weight);
    }
    return leaves_++;
  }

  void add_split(const Forest::Split& split) {
    if (split.feature < 0 || split.feature >= INT32_MAX) fail("a tree reads feature {}", split.feature);
    features = std::max(features, split.feature + 1);
    splits_.push_back({static_cast<std::int32_t>(split.feature),
                       (split.test == Forest::Test::equal ? ForestView::kEquality : 0) |
                           (split.nan_is_true ? ForestView::kNanPasses : 0),
                       {marks_[split.if_true].number, marks_[split.if_false].number}});
    thresholds_.push_back(threshold_as(dtype_, split));
  }

  const Forest& forest_;
  DType dtype_;
  std::vector<Mark> marks_;
  Ints starts_;
  std::vector<const Forest::Vote*> by_leaf_;
  std::int32_t leaves_ = 0;
  std::vector<ForestView::Split> splits_;
  std::vector<std::int32_t> roots_;
  std::vector<ForestView::Vote> votes_;
  std::vector<double> thresholds_, weights_;
};

}  // namespace

Value walk_forest(Builder& builder, Value x, const Forest& forest, std::int64_t targets, Fn function) {
  if (targets < 1 || targets > kMostLeafWeights) fail("a forest cannot have {} targets", targets);
  const Planting planting(forest, x.dtype());
  if (planting.features > x.shape()[1].high())
    fail("a tree reads feature {} of {}", planting.features - 1, to_string(x.type()));
  if (!x.shape()[1].is_constant()) x = narrow(builder, x, 1, 0, planting.features);
  return builder.add(op::Forest{targets, function}, planting.inputs(builder, x));
}

Value walk_by_levels(Builder& builder, const Node& node, Value x) {
  const ForestView forest(node);
  const auto [targets, function] = node.as<op::Forest>();
  const std::int64_t splits = forest.split_count();
  // Leaves come after the splits. Each leads to itself, so that a short path waits for the longest.
  Ints features, tests, ways, roots, depths(splits, 1);
  std::int64_t leaves = 0;
  for (std::int64_t index = 0; index < splits; ++index) {
    const ForestView::Split split = forest.split(index);
    features.push_back(split.feature);
    tests.push_back(split.test);
    for (const std::int32_t way : split.ways) {
      ways.push_back(way < 0 ? splits + ~way : way);
      if (way < 0) leaves = std::max<std::int64_t>(leaves, ~way + 1);
      if (way >= 0) depths[way] = std::max(depths[way], depths[index] + 1);
    }
  }
  if (leaves * targets > kMostLeafWeights)
    fail("{} leaves of {} targets are too many for this device", leaves, targets);
  for (std::int64_t leaf = splits; leaf < splits + leaves; ++leaf) ways.insert(ways.end(), 2, leaf);
  for (std::int64_t tree = 0; tree < forest.tree_count(); ++tree) roots.push_back(forest.root(tree));
  Array weights = Array::from_reals(x.dtype(), {leaves, targets}, std::vector(leaves * targets, no_vote(function)));
  for (std::int64_t i = 0; i < forest.vote_count() && forest.vote(i).leaf < leaves; ++i) {
    const std::int64_t place = forest.vote(i).leaf * targets + forest.vote(i).target;
    weights.set_real(place, with_vote(function, weights.real(place), forest.weight(i)));
  }

  const auto integers = [&](DType dtype, const Ints& values) {
    return builder.constant(Array::from_integers(dtype, {std::ssize(values)}, values));
  };
  const Value feature_of = integers(DType::i32, features), test_of = integers(DType::u8, tests);
  const Value way_of = integers(DType::i32, ways), threshold_of = builder.constant(*node.inputs[2].constant());
  const auto step = [&](Value, const Values& carried) {
    const Value at = minimum(builder, carried[0], builder.scalar(DType::i32, static_cast<double>(splits - 1)));
    const Value value =
        gather(builder, x, {positions(builder, x.shape()[0], 0, 2), take(builder, feature_of, at, 0)}, 0);
    const Value threshold = take(builder, threshold_of, at, 0), test = take(builder, test_of, at, 0);
    const auto has = [&](int bit) {
      return builder.cast(elementwise(builder, Fn::bitwise_and, {test, static_cast<double>(bit)}), DType::boolean);
    };
    const Value passes = where(builder, builder.map(Fn::isnan, {value}), has(ForestView::kNanPasses),
                               where(builder, has(ForestView::kEquality), equal(builder, value, threshold),
                                     builder.map(Fn::less_equal, {value, threshold})));
    const Value side = builder.cast(builder.map(Fn::logical_not, {passes}), DType::i32);
    return Values{take(builder, way_of, add(builder, multiply(builder, carried[0], 2), side), 0)};
  };
  Value nodes = broadcast_to(builder, integers(DType::i32, roots), {x.shape()[0], std::ssize(roots)});
  if (splits > 0) nodes = counted_loop(builder, std::ranges::max(depths), {nodes}, step)[0];
  const Value found =
      take(builder, builder.constant(weights), subtract(builder, nodes, static_cast<double>(splits)), 0);
  return reduce(builder, function, found, {1}, false);
}

}  // namespace ingot::ops

namespace ingot::table {

void add_tree_operators(Table& table) {
  table.add("walk_forest", "The votes of decision trees for each row, as a tree ensemble of an ONNX model becomes",
            {input("x"), input("splits", Literal::own), input("thresholds"), input("roots", Literal::own),
             input("votes", Literal::own), input("weights"), required("targets", Kind::integer),
             required("function", Kind::text)},
            [](Builder& builder, Inputs in, Settings at) { return builder.add(Op::forest, in, at); });
}

}  // namespace ingot::table
