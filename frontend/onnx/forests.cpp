#include "frontend/onnx/forests.h"

#include <algorithm>
#include <cmath>
#include <span>

namespace ingot::onnx {
namespace {

// In the order of TreeEnsemble's numbers, each with whether it holds below, at and above the threshold.
struct Comparison {
  std::string_view name;
  bool below, equal, above;
};
constexpr std::array<Comparison, 6> kComparisons = {{{"BRANCH_LEQ", true, true, false},
                                                     {"BRANCH_LT", true, false, false},
                                                     {"BRANCH_GTE", false, true, true},
                                                     {"BRANCH_GT", false, false, true},
                                                     {"BRANCH_EQ", false, true, false},
                                                     {"BRANCH_NEQ", true, false, true}}};
constexpr std::int64_t kMembership = 6;

// One node of the file, with its two ways out.
struct Test {
  std::int64_t feature;
  std::int64_t if_true;
  std::int64_t if_false;
  bool nan_is_true;

  std::int64_t way(bool holds) const { return holds ? if_true : if_false; }
};

ops::Forest::Split comparing(const Test& test, const Comparison& comparison, double threshold) {
  const bool differs = comparison.below && comparison.above;
  if (std::isnan(threshold))
    return {test.feature,
            0,
            {test.way(differs), test.way(differs), test.way(differs), test.way(differs || test.nan_is_true)}};
  return {test.feature,
          threshold,
          {test.way(comparison.below), test.way(comparison.equal), test.way(comparison.above),
           test.way(differs || test.nan_is_true)}};
}

// A binary search among sorted members. Its further splits are added to the forest.
ops::Forest::Split searching(const Test& test, std::span<const double> members, ops::Forest& forest) {
  if (members.empty())
    return {test.feature, 0, {test.if_false, test.if_false, test.if_false, test.way(test.nan_is_true)}};
  const auto among = [&](std::span<const double> some) {
    if (some.empty()) return test.if_false;
    const ops::Forest::Split split = searching(test, some, forest);
    forest.splits.push_back(split);
    return forest.leaves + std::ssize(forest.splits) - 1;
  };
  const std::size_t middle = members.size() / 2;
  return {test.feature,
          members[middle],
          {among(members.first(middle)), test.if_true, among(members.subspan(middle + 1)), test.way(test.nan_is_true)}};
}

Ints column(Call& call, const std::string& attribute, std::size_t count, bool optional = false) {
  Ints values = call.integers(attribute);
  if (optional && values.empty()) values.resize(count);
  if (values.size() != count) fail("{} has {} entries, not {}", attribute, values.size(), count);
  return values;
}

}  // namespace

std::vector<double> reals_in_either_form(Call& call, const std::string& attribute) {
  const std::string tensor = attribute + "_as_tensor";
  return call.has(tensor) ? call.tensor(tensor).reals() : call.reals(attribute);
}

Ensemble read_labelled_ensemble(Call& call, const std::string& prefix) {
  call.ignore({"nodes_hitrates", "nodes_hitrates_as_tensor"});
  const std::vector<std::string> modes = call.texts("nodes_modes");
  const std::size_t count = modes.size();
  const Ints trees = column(call, "nodes_treeids", count), labels = column(call, "nodes_nodeids", count);
  const Ints features = column(call, "nodes_featureids", count);
  const Ints if_true = column(call, "nodes_truenodeids", count), if_false = column(call, "nodes_falsenodeids", count);
  const Ints nan_is_true = column(call, "nodes_missing_value_tracks_true", count, true);
  const std::vector<double> thresholds = reals_in_either_form(call, "nodes_values");
  if (thresholds.size() != count) fail("nodes_values has {} entries, not {}", thresholds.size(), count);

  Ensemble ensemble;
  ops::Forest& forest = ensemble.forest;
  std::map<std::pair<std::int64_t, std::int64_t>, std::int64_t> numbers;
  std::set<std::int64_t> rooted;
  std::int64_t next_split = std::ranges::count(modes, "LEAF");
  for (std::size_t i = 0; i < count; ++i) {
    const std::int64_t number = modes[i] == "LEAF" ? forest.leaves++ : next_split++;
    if (!numbers.try_emplace({trees[i], labels[i]}, number).second)
      fail("tree {} has two nodes {}", trees[i], labels[i]);
    if (rooted.insert(trees[i]).second) forest.roots.push_back(number);
  }
  const auto number_of = [&](std::int64_t tree, std::int64_t label) {
    const auto found = numbers.find({tree, label});
    if (found == numbers.end()) fail("tree {} has no node {}", tree, label);
    return found->second;
  };
  for (std::size_t i = 0; i < count; ++i) {
    if (modes[i] == "LEAF") continue;
    const auto* comparison = std::ranges::find(kComparisons, modes[i], &Comparison::name);
    if (comparison == kComparisons.end()) call.refuse(fmt::format("the node mode '{}'", modes[i]));
    const Test test{features[i], number_of(trees[i], if_true[i]), number_of(trees[i], if_false[i]),
                    nan_is_true[i] != 0};
    forest.splits.push_back(comparing(test, *comparison, thresholds[i]));
  }

  const std::vector<double> weights = reals_in_either_form(call, prefix + "_weights");
  const Ints voting_trees = column(call, prefix + "_treeids", weights.size());
  const Ints voters = column(call, prefix + "_nodeids", weights.size()),
             targets = column(call, prefix + "_ids", weights.size());
  for (std::size_t i = 0; i < weights.size(); ++i) {
    // Old converters also give weights to splits, where no path ends.
    if (const std::int64_t leaf = number_of(voting_trees[i], voters[i]); leaf < forest.leaves)
      ensemble.votes.push_back({leaf, targets[i], weights[i]});
  }
  return ensemble;
}

Ensemble read_indexed_ensemble(Call& call) {
  call.ignore({"nodes_hitrates"});
  Ensemble ensemble;
  const std::vector<double> weights = call.tensor("leaf_weights").reals();
  const Ints targets = column(call, "leaf_targetids", weights.size());
  ops::Forest& forest = ensemble.forest;
  for (; forest.leaves < std::ssize(weights); ++forest.leaves)
    ensemble.votes.push_back({forest.leaves, targets[forest.leaves], weights[forest.leaves]});

  const Ints modes = call.tensor("nodes_modes").integers();
  const std::size_t count = modes.size();
  const std::vector<double> thresholds = call.tensor("nodes_splits").reals();
  if (thresholds.size() != count) fail("nodes_splits has {} entries, not {}", thresholds.size(), count);
  const auto number_of = [&](std::int64_t index, bool is_leaf) {
    if (index < 0 || index >= (is_leaf ? forest.leaves : std::ssize(modes)))
      fail("there is no {} {}", is_leaf ? "leaf" : "node", index);
    return is_leaf ? index : forest.leaves + index;
  };
  const auto successors = [&](const std::string& side) {
    Ints nodes = column(call, "nodes_" + side + "nodeids", count);
    const Ints are_leaves = column(call, "nodes_" + side + "leafs", count);
    for (std::size_t i = 0; i < count; ++i) nodes[i] = number_of(nodes[i], are_leaves[i] != 0);
    return nodes;
  };
  const Ints if_true = successors("true"), if_false = successors("false"),
             features = column(call, "nodes_featureids", count);
  const Ints nan_is_true = column(call, "nodes_missing_value_tracks_true", count, true);
  std::vector<double> members =
      call.has("membership_values") ? call.tensor("membership_values").reals() : std::vector<double>();
  auto next_set = members.begin();
  forest.splits.resize(count);
  for (std::size_t i = 0; i < count; ++i) {
    const Test test{features[i], if_true[i], if_false[i], nan_is_true[i] != 0};
    if (modes[i] < 0 || modes[i] > kMembership) call.refuse(fmt::format("the node mode {}", modes[i]));
    if (modes[i] != kMembership) {
      forest.splits[i] = comparing(test, kComparisons[modes[i]], thresholds[i]);
      continue;
    }
    if (next_set == members.end()) fail("membership_values has too few sets");
    const auto end = std::find_if(next_set, members.end(), [](double member) { return std::isnan(member); });
    std::sort(next_set, end);
    const ops::Forest::Split split = searching(test, {next_set, end}, forest);
    forest.splits[i] = split;
    next_set = end == members.end() ? end : end + 1;
  }
  for (const std::int64_t root : call.integers("tree_roots")) forest.roots.push_back(number_of(root, false));
  return ensemble;
}

}  // namespace ingot::onnx
