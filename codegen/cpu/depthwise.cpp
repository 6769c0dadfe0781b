#include "codegen/cpu/depthwise.h"

namespace ingot::codegen {
namespace {

// As in runtime/kernels/depthwise.h, which unrolls a line of a tile completely.
constexpr std::int64_t kMostTileInputs = 512;
constexpr std::int64_t kLongestSpan = 128;
constexpr std::int64_t kMostTaps = 32;
// Eight sums, five weights and an input fit in 16 registers.
constexpr std::int64_t kWidestTile = 8;

}  // namespace

bool is_depthwise(const Node& node) {
  if (node.op != Op::conv) return false;
  const std::int64_t groups = node.attributes.integer("groups");
  return groups > 1 && node.inputs[0].shape().back() == groups && node.output().shape().back() == groups;
}

std::optional<Depthwise> plan_depthwise(const Node& node) {
  const Value w = node.inputs[1];
  if (!is_static(w.shape()) || w.rank() > 4 || element_count(node.attributes.integers("input_dilations")) != 1)
    return std::nullopt;
  const Ints filter = evaluate(w.shape()), strides = node.attributes.integers("strides"),
             dilations = node.attributes.integers("dilations");
  const std::int64_t taps = filter[w.rank() - 3], stride = strides.back(), dilation = dilations.back();
  const Ints vertical = w.rank() == 4 ? Ints{filter[0], strides[0], dilations[0]} : Ints{1, 1, 1};
  const Dim& width = node.output().shape()[w.rank() - 2];

  std::optional<Depthwise> best;
  std::int64_t best_cost = 0;
  for (std::int64_t outputs = 1; outputs <= kWidestTile && taps <= kMostTaps; ++outputs) {
    const std::int64_t span = (outputs - 1) * stride + (taps - 1) * dilation + 1;
    if (span > kLongestSpan || span * vertical[0] > kMostTileInputs) break;
    // Multiply-adds, which take as long for fewer than six chains, and loads.
    const std::int64_t tiles = ceil_divide(width.is_constant() ? width : 56, outputs).value();
    const std::int64_t cost = tiles * (std::max<std::int64_t>(outputs, 6) * taps + span + taps);
    if (!best || cost < best_cost) {
      best = {{taps, stride, dilation, outputs}, vertical};
      best_cost = cost;
    }
  }
  return best;
}

}  // namespace ingot::codegen
