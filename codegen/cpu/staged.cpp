#include "codegen/cpu/staged.h"

#include <algorithm>
#include <cstring>

#include "runtime/core/limits.h"

namespace ingot::codegen {
namespace {

// Widened to 16 bits, they take half of the stack that a call may use.
constexpr std::int64_t kMostStagedWeights = 6144;
// The general tile reads a window of one pixel in place, so it catches up sooner.
constexpr std::int64_t kMostPointwiseWeights = 3584;
// Each call copies the weights, which takes about as long as two outputs.
constexpr std::int64_t kFewestStagedOutputs = 32;
// With shorter lines, there is little but their copying.
constexpr std::int64_t kNarrowestStaged = 4;
// Each line of the window has its own slack on the stack.
constexpr std::int64_t kTallestStaged = 16;
// Lines of this many outputs or more take the widest tile.
constexpr std::int64_t kWidestStaged = 60;

std::int64_t rounded_up_to(std::int64_t count, std::int64_t step) { return (count + step - 1) / step * step; }

}  // namespace

std::optional<Staged> plan_staged(const Node& node, const Target& target) {
  constexpr std::int64_t kPanel = 16, kQuad = 4;
  if (node.op != Op::conv || node.inputs[1].constant() == nullptr || node.output().rank() > 4) return std::nullopt;
  const auto [strides, dilations, spread, before, after, groups, fill] = node.as<op::Conv>();
  if (groups != 1 || dilations.back() != 1 || element_count(spread) != 1) return std::nullopt;
  const Ints& filter = node.inputs[1].constant()->shape();
  const Shape& result = node.output().shape();
  const std::int64_t columns = filter.back(), channels = filter.end()[-2], length = filter.end()[-3] * channels;
  const std::int64_t height = filter.size() == 4 ? filter[0] : 1, width = result.end()[-2].high();
  const bool is_pointwise = height * length == channels;
  const std::int64_t weights = height * rounded_up_to(length, kQuad) * rounded_up_to(columns, kPanel);
  if (weights > (is_pointwise ? kMostPointwiseWeights : kMostStagedWeights) || columns > kBlockColumns ||
      height > kTallestStaged || strides.back() > kMostStagedInputs / (kMostStripRows * height * channels)) {
    return std::nullopt;
  }
  if (width < kNarrowestStaged ||
      element_count(Shape(result.begin() + 1, result.end() - 1)).high() < kFewestStagedOutputs)
    return std::nullopt;
  const bool joins_lines = is_pointwise && element_count(strides) == 1;
  return Staged{{Argument::flag("Portable", target.is_portable()),
                 {"Height", height},
                 {"Length", length},
                 {"Step", strides.back() * channels},
                 {"Columns", columns},
                 {"ResultWidth", joins_lines ? kWidestStaged : std::min(width, kWidestStaged)}}};
}

Weight staged_filter(const Node& node, const PanelLayout& layout) {
  const Array& filter = *node.inputs[1].constant();
  const Ints& shape = filter.shape();
  const std::int64_t columns = shape.back(), length = shape.end()[-3] * shape.end()[-2];
  const std::int64_t height = filter.size() / (length * columns), filled = rounded_up_to(length, layout.depth_step);
  const Packing packing{layout, 1, height * filled, 1, columns};
  if (filled == length) return {filter, packing};
  Array matrix(filter.dtype(), {height * filled, columns});
  for (std::int64_t y = 0; y < height; ++y)
    std::memcpy(matrix.mutable_data() + y * filled * columns, filter.data() + y * length * columns, length * columns);
  return {matrix, packing};
}

}  // namespace ingot::codegen
