#include "codegen/cpu/winograd.h"

#include <algorithm>
#include <cmath>

#include "codegen/target/panels.h"

namespace ingot::codegen {
namespace {

// A core does about this many multiply-adds in the time that one weight takes to come from memory, so a product with
// fewer rows takes as long as one with this many.
constexpr double kRowsPerWeightFetch = 20;
// Transforming one element, in or out, costs about this many multiply-adds of the tile.
constexpr double kTransformCost = 14;
// Larger tiles round more and make larger weights, so each step up must win by this much.
constexpr double kMargin = 0.88;
// The transformed inputs and the sums of one round of tiles should be about the size of L2.
constexpr std::int64_t kRoundBytes = 448 << 10;
// Weights up to this size are still in L3 for the next round. Larger ones get longer rounds, to be fetched less often.
constexpr std::int64_t kCachedWeightBytes = 3 << 20;

// With more threads than this, they share each round.
constexpr std::int64_t kMostCopies = 4;

// Deeper layers have more channels and smaller images, which is all there is to go on where the size is open.
double typical_side(const Dim& side, std::int64_t channels) {
  return static_cast<double>(std::clamp(std::max<std::int64_t>(3584 / channels, 7), side.low(), side.high()));
}

}  // namespace

std::optional<Winograd> plan_winograd(const Node& node, std::int64_t panel, const Schedules& schedules) {
  if (node.op != Op::conv || node.inputs[1].dtype() != DType::f32) return std::nullopt;
  const Ints filter = evaluate(node.inputs[1].shape());
  const auto conv = node.as<op::Conv>();
  if (filter.size() != 4 || filter[0] != 3 || filter[1] != 3 || conv.groups != 1) return std::nullopt;
  for (const Ints& steps : {conv.strides, conv.dilations, conv.input_dilations}) {
    if (element_count(steps) != 1) return std::nullopt;
  }
  const Shape& result = node.output().shape();
  const std::int64_t channels = filter[2], outputs = filter[3];
  const double images = static_cast<double>(std::max<std::int64_t>(result[0].low(), 1));
  const double height = typical_side(result[1], channels), width = typical_side(result[2], channels);
  const double transforms =
      kTransformCost / static_cast<double>(channels) + kTransformCost / static_cast<double>(outputs);

  std::int64_t best = 1;
  double best_cost = 9 * std::max(images * height * width, kRowsPerWeightFetch);
  for (const std::int64_t tile : {2, 4}) {
    const double side = static_cast<double>(tile), tiles = images * std::ceil(height / side) * std::ceil(width / side);
    const double cost = (side + 2) * (side + 2) * (std::max(tiles, kRowsPerWeightFetch) + tiles * transforms);
    if (cost <= kMargin * best_cost) std::tie(best, best_cost) = std::pair(tile, cost);
  }
  // A tile of one output is the direct method.
  const auto tile = schedules.choose<std::int64_t>({"winograd tile", subject_of(node)}, best, {1, 2, 4});
  const Array* known = node.inputs[1].constant();
  if (tile == 1 || (known != nullptr && !as_winograd_filter(*known).is_suitable())) return std::nullopt;

  Winograd plan{tile};
  const Dim count = result[0] * ceil_divide(result[1], tile) * ceil_divide(result[2], tile);
  const std::int64_t row = (ceil_divide(channels, panel) + ceil_divide(outputs, panel)).value() * panel;
  const bool cached = plan.positions() * channels * outputs * 4 <= kCachedWeightBytes;
  const std::int64_t shortest = cached ? 30 : 54;
  plan.round_tiles = std::min(count.high(), std::max(shortest, kRoundBytes / (plan.positions() * row * 4) / 6 * 6));
  plan.copies = cached ? std::min(kMostCopies, ceil_divide(count, plan.round_tiles).high()) : 1;
  plan.scratch_floats = plan.copies * (plan.positions() * (plan.round_tiles * row + 2 * panel) +
                                       ceil_divide(plan.round_tiles, panel).value() * panel);
  // The transforms take about six operations for each element.
  plan.flops = count * plan.positions() * (2 * channels * outputs + 6 * (channels + outputs));
  return plan;
}

Array winograd_channel_weights(const Array& filter, std::int64_t panel) {
  std::vector<float> weights(ceil_divide(filter.shape()[2], panel).value() * panel);
  as_winograd_filter(filter).weigh_channels(weights.data(), std::ssize(weights));
  return Array::from_reals(DType::f32, {std::ssize(weights)}, std::vector<double>(weights.begin(), weights.end()));
}

}  // namespace ingot::codegen
