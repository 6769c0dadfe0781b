#include "frontend/onnx/forests.h"

#include <algorithm>
#include <cmath>
#include <span>

namespace ingot::onnx {
namespace {

using Split = ops::Forest::Split;
using Test = ops::Forest::Test;

// In the order of TreeEnsemble's numbers. One that is negated has its ways exchanged.
struct Comparison {
  std::string_view name;
  Test test;
  bool is_negated;
};
constexpr std::array<Comparison, 6> kComparisons = {{{"BRANCH_LEQ", Test::at_most, false},
                                                     {"BRANCH_LT", Test::below, false},
                                                     {"BRANCH_GTE", Test::below, true},
                                                     {"BRANCH_GT", Test::at_most, true},
                                                     {"BRANCH_EQ", Test::equal, false},
                                                     {"BRANCH_NEQ", Test::equal, true}}};
constexpr std::int64_t kMembership = 6;

// `split` has the file's own ways and rule for NaN. No number is above a NaN threshold, and NaN differs from all.
Split comparing(Split split, const Comparison& comparison) {
  split.test = comparison.test;
  if (!comparison.is_negated || (std::isnan(split.threshold) && split.test != Test::equal)) return split;
  std::swap(split.if_true, split.if_false);
  split.nan_is_true = split.test != Test::equal && !split.nan_is_true;
  return split;
}

// A binary search among sorted members. Its further splits are added to the forest.
Split searching(Split split, std::span<const double> members, ops::Forest& forest) {
  split.test = members.size() > 1 ? Test::at_most : Test::equal;
  split.threshold = members.empty() ? NAN : members[(members.size() - 1) / 2];
  if (members.size() <= 1) return split;
  const auto among = [&](std::span<const double> some) {
    const Split further = searching(split, some, forest);
    forest.splits.push_back(further);
    return forest.leaves + std::ssize(forest.splits) - 1;
  };
  const std::size_t half = (members.size() + 1) / 2;
  const std::int64_t lower = among(members.first(half)), upper = among(members.subspan(half));
  std::tie(split.if_true, split.if_false) = std::tie(lower, upper);
  return split;
}

// Finds a node by its tree and its label. Exporters list them in order, so sorting has little to do.
class Numbering {
 public:
  void add(std::int64_t tree, std::int64_t label, std::int64_t number) { entries_.push_back({tree, label, number}); }

  void finish() {
    if (!std::ranges::is_sorted(entries_)) std::ranges::sort(entries_);
    for (std::size_t i = 0; i < entries_.size(); ++i) {
      const auto [tree, label, number] = entries_[i];
      if (i == 0 || entries_[i - 1][0] != tree) {
        firsts_[tree] = i;
      } else if (entries_[i - 1][1] == label) {
        fail("tree {} has two nodes {}", tree, label);
      }
    }
  }

  std::int64_t find(std::int64_t tree, std::int64_t label) const {
    const auto is_at = [&](std::size_t i) {
      return i < entries_.size() && entries_[i][0] == tree && entries_[i][1] == label;
    };
    const auto first = firsts_.find(tree);
    std::size_t place = first != firsts_.end() ? first->second + static_cast<std::size_t>(label) : 0;
    if (!is_at(place))
      place = std::ranges::lower_bound(entries_, std::array<std::int64_t, 3>{tree, label, 0}) - entries_.begin();
    if (!is_at(place)) fail("tree {} has no node {}", tree, label);
    return entries_[place][2];
  }

 private:
  std::vector<std::array<std::int64_t, 3>> entries_;
  std::unordered_map<std::int64_t, std::size_t> firsts_;
};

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

ops::Forest read_labelled_ensemble(Call& call, const std::string& prefix) {
  call.ignore({"nodes_hitrates", "nodes_hitrates_as_tensor"});
  const std::vector<std::string>& modes = call.texts("nodes_modes");
  const std::size_t count = modes.size();
  const Ints trees = column(call, "nodes_treeids", count), labels = column(call, "nodes_nodeids", count);
  const Ints features = column(call, "nodes_featureids", count);
  const Ints if_true = column(call, "nodes_truenodeids", count), if_false = column(call, "nodes_falsenodeids", count);
  const Ints nan_is_true = column(call, "nodes_missing_value_tracks_true", count, true);
  const std::vector<double> thresholds = reals_in_either_form(call, "nodes_values");
  if (thresholds.size() != count) fail("nodes_values has {} entries, not {}", thresholds.size(), count);

  ops::Forest forest;
  Numbering numbers;
  std::set<std::int64_t> rooted;
  std::int64_t next_split = std::ranges::count(modes, "LEAF");
  for (std::size_t i = 0; i < count; ++i) {
    const std::int64_t number = modes[i] == "LEAF" ? forest.leaves++ : next_split++;
    numbers.add(trees[i], labels[i], number);
    if ((i == 0 || trees[i] != trees[i - 1]) && rooted.insert(trees[i]).second) forest.roots.push_back(number);
  }
  numbers.finish();
  for (std::size_t i = 0; i < count; ++i) {
    if (modes[i] == "LEAF") continue;
    const auto* comparison = std::ranges::find(kComparisons, modes[i], &Comparison::name);
    if (comparison == kComparisons.end()) call.refuse(fmt::format("the node mode '{}'", modes[i]));
    forest.splits.push_back(comparing({features[i],
                                       thresholds[i],
                                       numbers.find(trees[i], if_true[i]),
                                       numbers.find(trees[i], if_false[i]),
                                       {},
                                       nan_is_true[i] != 0},
                                      *comparison));
  }

  const std::vector<double> weights = reals_in_either_form(call, prefix + "_weights");
  const Ints voting_trees = column(call, prefix + "_treeids", weights.size());
  const Ints voters = column(call, prefix + "_nodeids", weights.size()),
             targets = column(call, prefix + "_ids", weights.size());
  for (std::size_t i = 0; i < weights.size(); ++i) {
    // Old converters also give weights to splits, where no path ends.
    if (const std::int64_t leaf = numbers.find(voting_trees[i], voters[i]); leaf < forest.leaves)
      forest.votes.push_back({leaf, targets[i], weights[i]});
  }
  return forest;
}

ops::Forest read_indexed_ensemble(Call& call) {
  call.ignore({"nodes_hitrates"});
  const std::vector<double> weights = call.tensor("leaf_weights").reals();
  const Ints targets = column(call, "leaf_targetids", weights.size());
  ops::Forest forest;
  for (; forest.leaves < std::ssize(weights); ++forest.leaves)
    forest.votes.push_back({forest.leaves, targets[forest.leaves], weights[forest.leaves]});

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
    const Split given{features[i], thresholds[i], if_true[i], if_false[i], {}, nan_is_true[i] != 0};
    if (modes[i] < 0 || modes[i] > kMembership) call.refuse(fmt::format("the node mode {}", modes[i]));
    if (modes[i] != kMembership) {
      forest.splits[i] = comparing(given, kComparisons[modes[i]]);
      continue;
    }
    if (next_set == members.end()) fail("membership_values has too few sets");
    const auto end = std::find_if(next_set, members.end(), [](double member) { return std::isnan(member); });
    std::sort(next_set, end);
    const Split split = searching(given, {next_set, end}, forest);
    forest.splits[i] = split;
    next_set = end == members.end() ? end : end + 1;
  }
  for (const std::int64_t root : call.integers("tree_roots")) forest.roots.push_back(number_of(root, false));
  return forest;
}

}  // namespace ingot::onnx
