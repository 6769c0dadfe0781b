// Chooses whether a convolution runs on runtime/kernels/winograd.h.
#pragma once

#include "codegen/target/schedules.h"

namespace ingot::codegen {

struct Winograd {
  std::int64_t tile;         // Outputs along each side of a tile: 2 or 4.
  std::int64_t round_tiles;  // The most tiles that the scratch holds.
  std::int64_t copies;       // Of that scratch, for threads that take whole rounds.
  std::int64_t scratch_floats;
  Dim flops;

  std::int64_t positions() const { return (tile + 2) * (tile + 2); }
};

// For a product whose weights are constant or settled. Nothing unless it is a plain 3x3 convolution, on which Winograd
// would be faster and, as far as the weights are known, safe.
std::optional<Winograd> plan_winograd(const Node& node, std::int64_t panel, const Schedules& schedules);

// How much the square of each input channel can count in an output, up to 1, in whole panels.
Array winograd_channel_weights(const Array& filter, std::int64_t panel);

}  // namespace ingot::codegen
