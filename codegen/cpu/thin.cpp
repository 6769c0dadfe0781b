#include "codegen/cpu/thin.h"

#include <algorithm>

namespace ingot::codegen {
namespace {

// Beyond this many products in a sum, the general tile's cost of finding a window no longer shows.
constexpr std::int64_t kLongestSum = 64;
// The weights and a tile's sums then stay in L1.
constexpr std::int64_t kMostColumns = 64;
// A narrower tile would not keep the multipliers busy.
constexpr std::int64_t kLeastWidth = 8;
// All lines longer than this take the widest tile.
constexpr std::int64_t kLongLine = 1200;

}  // namespace

std::optional<Thin> plan_thin(const Node& node) {
  if (node.op != Op::conv || node.output().rank() > 4) return std::nullopt;
  const auto [strides, dilations, spread, before, after, groups, fill] = node.as<op::Conv>();
  const Ints filter = evaluate(node.inputs[1].shape());
  if (groups != 1 || dilations.back() != 1 || element_count(spread) != 1) return std::nullopt;
  for (std::size_t axis = 0; axis < before.size(); ++axis) {
    if (before[axis] != 0 || after[axis].high() > 0) return std::nullopt;
  }
  const std::size_t rank = filter.size();
  const std::int64_t columns = filter.back(), channels = filter[rank - 2], length = filter[rank - 3] * channels;
  const std::int64_t depth = element_count(filter) / columns, width = node.output().shape()[rank - 2].low();
  // A window of one pixel is a plain product, whose rows are as cheap to find as these.
  if (depth > kLongestSum || depth == channels || columns > kMostColumns || width < kLeastWidth ||
      strides.back() > kLongLine) {
    return std::nullopt;
  }
  return Thin{{{"Length", length},
               {"Step", strides.back() * channels},
               {"Columns", columns},
               {"ResultWidth", std::min(width, kLongLine)}}};
}

}  // namespace ingot::codegen
