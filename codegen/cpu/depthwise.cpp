#include "codegen/cpu/depthwise.h"

namespace ingot::codegen {
namespace {

// The runtime unrolls a line of a tile completely.
constexpr std::int64_t kLongestSpan = 128;
constexpr std::int64_t kMostTaps = 32;
// Eight sums, five weights and an input fit in 16 registers.
constexpr std::int64_t kWidestTile = 8;

}  // namespace

bool is_depthwise(const Node& node) {
  if (node.op != Op::conv) return false;
  const std::int64_t groups = node.as<op::Conv>().groups;
  const Dim& channels = node.inputs[0].shape().back();
  if (groups == 1 || node.output().shape().back() != channels) return false;
  // A group of a few channels would leave most of a product's panel empty.
  const bool is_narrow = channels == 2 * groups || channels == 4 * groups || channels == 8 * groups;
  return channels == groups || (is_narrow && plan_depthwise(node));
}

std::optional<Depthwise> plan_depthwise(const Node& node) {
  const Value w = node.inputs[1];
  const auto [strides, dilations, spread, before, after, groups, fill] = node.as<op::Conv>();
  if (!is_static(w.shape()) || w.rank() > 4 || element_count(spread) != 1) return std::nullopt;
  const Ints filter = evaluate(w.shape());
  const std::int64_t taps = filter[w.rank() - 3], stride = strides.back(), dilation = dilations.back();
  const std::int64_t height = w.rank() == 4 ? filter[0] : 1;
  const std::int64_t group = filter[w.rank() - 2];
  const Dim& width = node.output().shape()[w.rank() - 2];

  std::optional<Depthwise> best;
  std::int64_t best_cost = 0;
  for (std::int64_t outputs = 1; outputs <= kWidestTile && taps <= kMostTaps; ++outputs) {
    const std::int64_t span = (outputs - 1) * stride + (taps - 1) * dilation + 1;
    if (span * group > kLongestSpan || span * height * group > kMostTileInputs) break;
    // Multiply-adds, which take as long for fewer than six chains, and loads.
    const std::int64_t tiles = ceil_divide(width.is_constant() ? width : min(width.high(), 56), outputs).value();
    const std::int64_t cost = tiles * (std::max<std::int64_t>(outputs, 6) * taps + span + taps);
    if (!best || cost < best_cost) {
      best = {{{"Taps", taps}, {"Stride", stride}, {"Dilation", dilation}, {"Width", outputs}, {"Group", group}}};
      best_cost = cost;
    }
  }
  return best;
}

}  // namespace ingot::codegen
