#include "compiler/ir/forest.h"

#include <algorithm>
#include <cmath>

namespace ingot {

ForestView::ForestView(const Node& node) {
  const auto table = [&](std::size_t input, std::string_view name, DType dtype, std::int64_t width,
                         const Array* alike = nullptr) {
    const Array* array = node.inputs[input].constant();
    Ints shape = {alike != nullptr ? alike->shape()[0] : array != nullptr && array->rank() > 0 ? array->shape()[0] : 0};
    if (width > 1) shape.push_back(width);
    if (array == nullptr || array->dtype() != dtype || array->shape() != shape) {
      fail("the {} of walk_forest must be a constant {}, not {}", name, to_string(Type{dtype, to_shape(shape)}),
           to_string(node.inputs[input].type()));
    }
    return *array;
  };
  splits_ = table(1, "splits", DType::i32, 4);
  thresholds_ = table(2, "thresholds", node.inputs[0].dtype(), 1, &splits_);
  roots_ = table(3, "roots", DType::i32, 1);
  votes_ = table(4, "votes", DType::i32, 2);
  weights_ = table(5, "weights", node.inputs[0].dtype(), 1, &votes_);
}

std::vector<std::int32_t> ForestView::vote_starts() const {
  std::vector<std::int32_t> starts(2 * split_count() + 1);
  for (std::int64_t i = 0; i < vote_count(); ++i) ++starts[vote(i).leaf + 1];
  for (std::size_t leaf = 1; leaf < starts.size(); ++leaf) starts[leaf] += starts[leaf - 1];
  return starts;
}

double no_vote(Fn function) { return function == Fn::add ? 0 : function == Fn::minimum ? HUGE_VAL : -HUGE_VAL; }

double with_vote(Fn function, double total, double weight) {
  if (function == Fn::add || std::isnan(total) || std::isnan(weight)) return total + weight;
  return function == Fn::minimum ? std::min(total, weight) : std::max(total, weight);
}

}  // namespace ingot
