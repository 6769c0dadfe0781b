// The constant inputs of walk_forest, which op.h describes.
#pragma once

#include <array>
#include <cstring>

#include "compiler/ir/graph.h"

namespace ingot {

class ForestView {
 public:
  static constexpr std::int32_t kEquality = 1, kNanPasses = 2;

  struct Split {
    std::int32_t feature, test;
    std::array<std::int32_t, 2> ways;  // If it passes, and if not.
  };
  struct Vote {
    std::int32_t leaf, target;
  };

  // Throws an Error unless the inputs are constants of the right types. Their values are checked with the node.
  explicit ForestView(const Node& node);

  std::int64_t split_count() const { return thresholds_.size(); }
  std::int64_t tree_count() const { return roots_.size(); }
  std::int64_t vote_count() const { return weights_.size(); }
  Split split(std::int64_t index) const { return row<Split>(splits_, index); }
  double threshold(std::int64_t index) const { return thresholds_.real(index); }
  std::int64_t root(std::int64_t tree) const { return tree < tree_count() ? roots_.integer(tree) : split_count(); }
  Vote vote(std::int64_t index) const { return row<Vote>(votes_, index); }
  double weight(std::int64_t index) const { return weights_.real(index); }

  // Where each leaf's votes start, and then where the last's end.
  std::vector<std::int32_t> vote_starts() const;

 private:
  template <typename Row>
  static Row row(const Array& array, std::int64_t index) {
    Row result;
    std::memcpy(&result, array.data() + index * sizeof(Row), sizeof(Row));
    return result;
  }

  Array splits_, thresholds_, roots_, votes_, weights_;
};

double no_vote(Fn function);  // What a target has before any vote.
double with_vote(Fn function, double total, double weight);

}  // namespace ingot
