// How kernels can be computed a few lines at a time, and which lines of their inputs they then read.
#pragma once

#include "codegen/cpu/product.h"

namespace ingot::codegen {

// A value read as [items][lines][width], and how a kernel reads it: for its own line i, `span` lines from
// i * stride - top.
struct Link {
  Value value;
  Dim items;
  Dim lines;
  std::int64_t stride = 1;
  Dim span = 1;
  Dim top = 0;
  Dim width = 0;  // In bytes.
};

// Every band passes over all the weights, so they must stay in L2 beside it.
inline constexpr std::int64_t kMostBandWeightBytes = 192 << 10;

// The lines that suit a product, or else a window over images.
std::optional<Link> natural_lines(const Node& kernel, const Setting& setting);

// The bytes of weights that each band reads, if the kernel can be computed a band at a time.
std::optional<std::int64_t> band_weights(const Node& kernel, const Link& result, const Setting& setting);

// The bytes in a line. Nothing if the kernel's result cannot be cut so.
std::optional<Dim> line_width(const Node& kernel, const Link& link);

// The values from outside that a kernel reads by lines, each with its number of uses there.
std::vector<std::pair<Link, int>> read_by_lines(const Node& kernel, const Link& result, const Setting& setting);

// The kernel whose result is `value`, if nothing but `uses` of it need that. `all_uses` is from count_uses.
const Node* sole_producer(Value value, int uses, const ValueMap<int>& all_uses);

}  // namespace ingot::codegen
