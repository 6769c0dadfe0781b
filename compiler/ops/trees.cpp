#include "compiler/ops/trees.h"

#include <algorithm>

#include "compiler/ops/creation.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/lookup.h"

namespace ingot::ops {
namespace {

// The most splits on any path.
std::int64_t depth_of(const Forest& forest) {
  const std::int64_t count = forest.leaves + std::ssize(forest.splits);
  const auto checked = [&](std::int64_t node) {
    if (node < 0 || node >= count) fail("a tree leads to a node that does not exist");
    return node;
  };
  std::ranges::for_each(forest.roots, checked);
  Ints parents(count), depths(count), ready;
  for (const Forest::Split& split : forest.splits) {
    for (const std::int64_t next : split.next) ++parents[checked(next)];
  }
  for (std::int64_t node = 0; node < count; ++node) {
    if (parents[node] == 0) ready.push_back(node);
  }
  for (std::size_t i = 0; i < ready.size(); ++i) {
    const std::int64_t node = ready[i];
    if (node < forest.leaves) continue;
    for (const std::int64_t next : forest.splits[node - forest.leaves].next) {
      depths[next] = std::max(depths[next], depths[node] + 1);
      if (--parents[next] == 0) ready.push_back(next);
    }
  }
  if (std::ssize(ready) != count) fail("a tree has a cycle");
  return depths.empty() ? 0 : std::ranges::max(depths);
}

}  // namespace

Value find_leaves(Builder& builder, Value x, const Forest& forest) {
  const std::int64_t depth = depth_of(forest);
  // A leaf leads to itself, so that a short path waits for the longest.
  Ints features(forest.leaves), successors;
  std::vector<double> thresholds(forest.leaves);
  for (std::int64_t leaf = 0; leaf < forest.leaves; ++leaf) successors.insert(successors.end(), 4, leaf);
  for (const Forest::Split& split : forest.splits) {
    if (split.feature < 0 || split.feature >= std::min<std::int64_t>(x.shape()[1].high(), INT32_MAX))
      fail("a tree reads feature {} of {}", split.feature, to_string(x.type()));
    features.push_back(split.feature);
    thresholds.push_back(split.threshold);
    successors.insert(successors.end(), split.next.begin(), split.next.end());
  }
  const auto integers = [&](const Ints& values) {
    return builder.constant(Array::from_integers(DType::i32, {std::ssize(values)}, values));
  };
  const Value feature_of = integers(features), successor_of = integers(successors);
  const Value threshold_of = builder.constant(Array::from_reals(x.dtype(), {std::ssize(thresholds)}, thresholds));

  const Values initial = {builder.size(0),
                          broadcast_to(builder, integers(forest.roots), {x.shape()[0], std::ssize(forest.roots)})};
  const auto parameters = [&] {
    return Values{builder.parameter("level", initial[0].type()), builder.parameter("nodes", initial[1].type())};
  };
  std::vector<Block> regions;
  regions.push_back(builder.region([&] { return Values{less(builder, parameters()[0], builder.size(depth))}; }));
  regions.push_back(builder.region([&] {
    const Values carried = parameters();
    const Value nodes = carried[1];
    const Value value =
        gather(builder, x, {positions(builder, x.shape()[0], 0, 2), gather(builder, feature_of, {nodes}, 0)}, 0);
    const Value threshold = gather(builder, threshold_of, {nodes}, 0);
    const auto count = [&](Fn comparison) {
      return builder.cast(builder.map(comparison, {value, threshold}), DType::i32);
    };
    const Value way =
        where(builder, builder.map(Fn::isnan, {value}), 3, add(builder, count(Fn::greater_equal), count(Fn::greater)));
    return Values{add(builder, carried[0], 1),
                  gather(builder, successor_of, {add(builder, multiply(builder, nodes, 4), way)}, 0)};
  }));
  return builder.add_node(Op::while_, initial, {}, std::move(regions))[1];
}

}  // namespace ingot::ops
