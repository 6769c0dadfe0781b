#include "codegen/cpu/forest.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "codegen/kernel/code.h"
#include "codegen/kernel/elements.h"
#include "compiler/ir/forest.h"
#include "runtime/kernels/forest_tables.h"

namespace ingot::codegen {
namespace {

using ingot_runtime::ForestBinning, ingot_runtime::ForestExclusions, ingot_runtime::ForestStep,
    ingot_runtime::ForestTree;

constexpr int kPlaces = 256, kMostBounds = 255;  // What a byte can tell apart.
// A tree with more splits takes longer in steps, which every row takes, than by its own path.
constexpr std::int64_t kMostSteps = 320;
// A block's keys should stay in L2 beside a deep tree, and have rows enough to use that tree's lines several times.
constexpr std::int64_t kKeyBytes = 256 << 10, kMostRowsTogether = 2048;
constexpr std::int32_t kMostMaskedLeaves = 64;
constexpr std::int64_t kMostWeights = 1 << 28;

class ForestPacker {
 public:
  explicit ForestPacker(const Node& node)
      : forest_(node), function_(node.function()), dtype_(node.output().dtype()), vote_starts_(forest_.vote_starts()) {
    find_columns();
    std::int64_t largest = 1;
    for (std::int64_t tree = 0; tree < forest_.tree_count(); ++tree)
      largest = std::max(largest, forest_.root(tree + 1) - forest_.root(tree));
    column_bits = std::bit_width(columns.size() / 4);
    is_wide = dtype_ == DType::f64 || column_bits + std::bit_width(2 * static_cast<std::uint64_t>(largest)) > 32;
    is_small = largest <= kMostSteps && node.output().shape()[0].high() >= ingot_runtime::kLeastRowsTogether;
    places_.resize(3 * forest_.split_count());
    for (std::int64_t tree = 0; tree < forest_.tree_count() && (tree == 0 || tree_words > 0); ++tree) {
      const std::int32_t leaves = number_in_order(tree);
      tree_words = leaves > 0 ? std::max(tree_words, (leaves + 31) / 32) : 0;
    }
    if (tree_words > 0) find_exclusions();
    for (std::int64_t tree = 0; tree < forest_.tree_count() && is_small && tree_words == 0; ++tree)
      is_small = number_places(tree) > 0;
    if (is_small) find_bounds();
    for (std::int64_t tree = 0; tree < forest_.tree_count(); ++tree) add_tree(tree);
  }

  std::int64_t mask_words() const {
    constexpr int kMultiple = ingot_runtime::kMaskWordsTogether;
    return (forest_.tree_count() * tree_words + kMultiple - 1) / kMultiple * kMultiple;
  }

  // A summary then costs 32 bytes for each exclusion, and about as much time as the exclusions after it.
  std::int64_t stride() const { return std::max<std::int64_t>(mask_words() / 8, 16); }

  Ints columns, nodes, bounds, exclusions;  // Of keys.
  std::vector<ForestExclusions> exclusions_by_column;
  std::vector<std::uint32_t> summaries;
  std::int32_t tree_words = 0;
  std::vector<ForestTree> trees;
  std::vector<double> weights;
  std::vector<ForestStep> steps;
  std::vector<ForestBinning> binnings;
  int column_bits = 0;
  bool is_wide = false, is_small = false;

 private:
  struct Test {
    std::int32_t column;
    std::int64_t key;
  };

  std::int64_t least_key() const { return dtype_ == DType::f32 ? INT32_MIN : INT64_MIN; }
  std::int64_t greatest_key() const { return ~least_key(); }

  std::int64_t key_of(double number) const {
    if (std::isnan(number)) return least_key();
    return dtype_ == DType::f32 ? ingot_runtime::key_of_bits(std::bit_cast<std::int32_t>(static_cast<float>(number)))
                                : ingot_runtime::key_of_bits(std::bit_cast<std::int64_t>(number));
  }

  void find_columns() {
    std::map<std::tuple<std::int32_t, std::int32_t, std::int64_t>, std::int32_t> known;
    columns.resize(4);
    for (std::int64_t index = 0; index < forest_.split_count(); ++index) {
      const auto [feature, test, ways] = forest_.split(index);
      const bool is_equality = (test & ForestView::kEquality) != 0;
      const std::int64_t key = key_of(forest_.threshold(index)), value = is_equality ? key : 0;
      const auto [entry, is_new] = known.try_emplace({feature, test, value}, known.size() + 1);
      const std::int64_t nan = (test & ForestView::kNanPasses) != 0 ? least_key() : greatest_key();
      if (is_new) columns.insert(columns.end(), {feature, is_equality ? 1 : 0, value, nan});
      tests_.push_back({entry->second, is_equality ? 0 : key});
    }
  }

  // Splits come first, and then leaves.
  std::int32_t& place_of(std::int32_t way) { return places_[way < 0 ? forest_.split_count() + ~way : way]; }

  void clear_places(std::int64_t tree) {
    for (auto index = static_cast<std::int32_t>(forest_.root(tree)); index < forest_.root(tree + 1); ++index) {
      place_of(index) = index == forest_.root(tree) ? 0 : -1;
      for (const std::int32_t way : forest_.split(index).ways) place_of(way) = -1;
    }
  }

  // Gives each node that a row can be at a number. With `is_small`, a split's is used again once its step is done, and
  // the result is 0 if a byte cannot hold them. Otherwise only leaves have one. Returns how many there are.
  std::int32_t number_places(std::int64_t tree) {
    const auto first = static_cast<std::int32_t>(forest_.root(tree));
    const std::int64_t end = forest_.root(tree + 1);
    clear_places(tree);
    std::vector<std::int32_t> free;
    std::int32_t count = is_small ? 1 : 0;
    for (std::int32_t index = first; index < end; ++index) {
      if (is_small && place_of(index) < 0) continue;  // Nothing leads to it.
      if (is_small) free.push_back(place_of(index));
      for (const std::int32_t way : forest_.split(index).ways) {
        if (place_of(way) >= 0 || (way >= 0 && !is_small)) continue;
        if (free.empty()) free.push_back(count++);
        place_of(way) = free.back();
        free.pop_back();
      }
    }
    return is_small && count > kPlaces ? 0 : count;
  }

  // Calls visit(split, first, last) with the leaves that it has on the left. Numbers the leaves from 1, left to right,
  // and the splits but the root after any leaf. Returns the count of leaves, or 0 if they are too many or a node is
  // reached in two ways.
  template <typename Visit>
  std::int32_t number_in_order(std::int64_t tree, const Visit& visit) {
    const auto root = static_cast<std::int32_t>(forest_.root(tree));
    if (forest_.root(tree + 1) - root >= kMostMaskedLeaves) return 0;
    clear_places(tree);
    std::int32_t leaves = 0;
    const auto descend = [&](const auto& self, std::int32_t way) -> bool {
      if (way != root && place_of(way) >= 0) return false;
      if (way != root) place_of(way) = way < 0 ? ++leaves : kMostMaskedLeaves + way - root;
      if (way < 0) return true;
      const std::int32_t first = leaves;
      if (!self(self, forest_.split(way).ways[0])) return false;
      visit(way, first, leaves);
      return self(self, forest_.split(way).ways[1]);
    };
    return descend(descend, root) ? leaves : 0;
  }

  std::int32_t number_in_order(std::int64_t tree) {
    return number_in_order(tree, [](std::int32_t, std::int32_t, std::int32_t) {});
  }

  void find_exclusions() {
    std::vector<std::vector<std::array<std::int64_t, 3>>> by_column(columns.size() / 4);
    for (std::int64_t tree = 0; tree < forest_.tree_count(); ++tree) {
      number_in_order(tree, [&](std::int32_t split, std::int32_t first, std::int32_t last) {
        const std::uint64_t kept = ~((std::uint64_t{1} << last) - (std::uint64_t{1} << first));
        for (std::int32_t word = first / 32; word <= (last - 1) / 32; ++word) {
          by_column[tests_[split].column].push_back(
              {tests_[split].key, tree * tree_words + word, static_cast<std::int32_t>(kept >> 32 * word)});
        }
      });
    }
    for (auto& own : by_column) {
      std::ranges::sort(own);
      exclusions_by_column.push_back({static_cast<std::int32_t>(exclusions.size() / 3),
                                      static_cast<std::int32_t>(std::ssize(summaries) / mask_words()),
                                      static_cast<std::int32_t>(std::ssize(own) / stride())});
      std::vector<std::uint32_t> summary(std::ssize(own) >= stride() ? mask_words() : 0, UINT32_MAX);
      for (std::int64_t count = 0; const auto& [key, word, kept] : own) {
        exclusions.insert(exclusions.end(), {key, word, kept});
        if (!summary.empty()) summary[word] &= static_cast<std::uint32_t>(kept);
        if (++count % stride() == 0) summaries.insert(summaries.end(), summary.begin(), summary.end());
      }
      exclusions.insert(exclusions.end(), {greatest_key(), 0, -1});
    }
  }

  // A column with more bounds than a byte can count has several binnings.
  void find_bounds() {
    keys_.resize(columns.size() / 4);
    for (const Test& test : tests_) keys_[test.column].push_back(test.key);
    for (std::int32_t column = 0; column < std::ssize(keys_); ++column) {
      Ints& keys = keys_[column];
      std::ranges::sort(keys);
      keys.erase(std::unique(keys.begin(), keys.end()), keys.end());
      first_binnings_.push_back(static_cast<std::int32_t>(binnings.size()));
      for (std::size_t first = 0; first < keys.size(); first += kMostBounds) {
        const std::span some = std::span(keys).subspan(first, std::min<std::size_t>(kMostBounds, keys.size() - first));
        const auto bits = static_cast<std::int32_t>(std::bit_width(some.size()));
        binnings.push_back({column, static_cast<std::int32_t>(bounds.size()), bits});
        bounds.insert(bounds.end(), some.begin(), some.end());
        bounds.insert(bounds.end(), (1U << bits) - 1 - some.size(), greatest_key());
      }
    }
  }

  void add_step(std::int32_t index) {
    const auto [column, key] = tests_[index];
    const auto bin = static_cast<std::int32_t>(std::ranges::lower_bound(keys_[column], key) - keys_[column].begin());
    const auto byte = [&](std::int32_t way) { return static_cast<std::uint8_t>(place_of(way)); };
    const std::array<std::int32_t, 2> ways = forest_.split(index).ways;
    steps.push_back({first_binnings_[column] + bin / kMostBounds, static_cast<std::int8_t>(bin % kMostBounds - 128),
                     byte(index), byte(ways[0]), byte(ways[1])});
  }

  template <typename Visit>
  void for_each_vote(std::int64_t tree, const Visit& visit) {
    for (std::int64_t index = forest_.root(tree); index < forest_.root(tree + 1); ++index) {
      for (const std::int32_t way : forest_.split(index).ways) {
        if (way < 0 && place_of(way) >= 0) visit(place_of(way), vote_starts_[~way], vote_starts_[~way + 1]);
      }
    }
  }

  void add_weights(std::int64_t number, std::int64_t places, ForestTree& tree) {
    std::int32_t least = INT32_MAX, greatest = 0;
    for_each_vote(number, [&](std::int32_t, std::int32_t first, std::int32_t last) {
      for (std::int32_t i = first; i < last; ++i) {
        least = std::min(least, forest_.vote(i).target);
        greatest = std::max(greatest, forest_.vote(i).target);
      }
    });
    tree.first_target = std::min(least, greatest);
    tree.width = greatest - tree.first_target + 1;
    tree.first_weight = static_cast<std::int32_t>(weights.size());
    if (std::ssize(weights) + places * tree.width > kMostWeights)
      fail("the leaves of a forest have more than {} weights, counting one for each target", kMostWeights);
    weights.resize(weights.size() + places * tree.width, no_vote(function_));
    std::vector<bool> is_done(places);
    for_each_vote(number, [&](std::int32_t place, std::int32_t first, std::int32_t last) {
      for (std::int32_t i = first; i < last && !is_done[place]; ++i) {
        double& total = weights[tree.first_weight + place * tree.width + forest_.vote(i).target - tree.first_target];
        total = with_vote(function_, total, forest_.weight(i));
      }
      is_done[place] = true;
    });
  }

  // The root, and then a pair for each split. A split that is reached in two ways has a node in both pairs.
  void add_tree(std::int64_t number) {
    const std::int32_t places = tree_words > 0 ? number_in_order(number) + 1 : number_places(number);
    const auto first = static_cast<std::int32_t>(forest_.root(number));
    const std::int64_t start = std::ssize(nodes) / 2;
    ForestTree tree{.first_node = static_cast<std::int32_t>(start),
                    .first_step = static_cast<std::int32_t>(steps.size())};
    const auto add_node = [&](std::int32_t way) {
      if (tree_words > 0) return;
      const std::int64_t distance = start + 1 + 2 * (std::int64_t{way} - first) - std::ssize(nodes) / 2;
      nodes.push_back(way < 0 ? place_of(way) : tests_[way].key ^ (is_wide ? INT64_MIN : INT32_MIN));
      nodes.push_back(way < 0 ? 0 : distance << column_bits | tests_[way].column);
    };
    add_node(first);
    for (std::int32_t index = first; index < forest_.root(number + 1); ++index) {
      std::ranges::for_each(forest_.split(index).ways, add_node);
      if (is_small && place_of(index) >= 0) add_step(index);
    }
    tree.last_step = static_cast<std::int32_t>(steps.size());
    add_weights(number, places, tree);
    trees.push_back(tree);
  }

  ForestView forest_;
  Fn function_;
  DType dtype_;
  std::vector<std::int32_t> vote_starts_, places_, first_binnings_;
  std::vector<Test> tests_;
  std::vector<Ints> keys_;  // Those of each column's splits.
};

template <typename Row>
Array words_of(const std::vector<Row>& rows) {
  return Array::view(DType::i32, {std::ssize(rows) * std::int64_t{sizeof(Row) / 4}}, rows.data(), nullptr).clone();
}

}  // namespace

bool is_forest(const Node& kernel) { return any_node(kernel.regions[0], Op::forest); }

Kernel lower_forest(const Node& kernel) {
  const Node& node = *kernel.regions[0].results[0].node();
  const ForestPacker packed(node);
  const Value x = node.inputs[0];
  const DType key = packed.is_wide ? DType::i64 : DType::i32;
  const std::int64_t columns = std::ssize(packed.columns) / 4, trees = std::ssize(packed.trees);
  const std::int64_t row_bytes = columns * size_of(key);
  const std::int64_t together = std::clamp<std::int64_t>(kKeyBytes / row_bytes, 32, kMostRowsTogether);
  const Dim block = min(x.shape()[0], packed.is_small ? ingot_runtime::kBinnedRows : together);
  const Dim bins = max(row_bytes, std::ssize(packed.binnings) * ingot_runtime::kBinnedRows);
  const Dim keys = max(packed.is_small ? bins : block * row_bytes, 4 * packed.mask_words());
  // Two walkers and a leaf for each row.
  const Dim bytes = (ceil_divide(block, 16) * 5 + ceil_divide(keys, 64)) * 64;

  Emitter emitter;
  const auto table = [&](const Array& array) { return array.size() > 0 ? emitter.weight({array, {}}) : "nullptr"; };
  const auto of_keys = [&](const Ints& values) {
    return table(Array::from_integers(key, {std::ssize(values)}, values));
  };
  const std::string values = Elements(emitter, kernel.regions[0]).dense_buffer(x);
  const Type scratch{DType::u8, {bytes}};
  emitter.root()->add(Invoke{
      "kernels/forest",
      "walk_forest",
      {{"T", std::string(value_type(x.dtype()))},
       {"Key", std::string(value_type(key))},
       {"How", fmt::format("Join::{}", name_of(node.function()))}},
      {Argument::group("sizes", {{"features", x.shape()[1]},
                                 {"targets", node.output().shape()[1]},
                                 {"trees", trees},
                                 {"columns", columns},
                                 {"column_bits", packed.column_bits},
                                 {"binnings", std::ssize(packed.binnings)},
                                 {"tree_words", packed.tree_words},
                                 {"stride", packed.stride()}}),
       Argument::group("tables",
                       {{"columns", of_keys(packed.columns)},
                        {"nodes", of_keys(packed.nodes)},
                        {"trees", table(words_of(packed.trees))},
                        {"weights", table(Array::from_reals(x.dtype(), {std::ssize(packed.weights)}, packed.weights))},
                        {"steps", table(words_of(packed.steps))},
                        {"binnings", table(words_of(packed.binnings))},
                        {"bounds", of_keys(packed.bounds)},
                        {"exclusions", of_keys(packed.exclusions)},
                        {"exclusions_by_column", table(words_of(packed.exclusions_by_column))},
                        {"summaries", table(words_of(packed.summaries))}}),
       {"rows", x.shape()[0]},
       {"block", block},
       {"bytes", bytes},
       {"x", values},
       {"scratch", emitter.scratch(scratch)},
       {"spare", emitter.spare(scratch)},
       {"result", Emitter::kOutput}}});
  return emitter.finish(kernel.output().type());
}

}  // namespace ingot::codegen
