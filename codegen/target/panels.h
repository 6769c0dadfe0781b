// The forms in which the runtime's tiles read constant weights.
#pragma once

#include <cstring>

#include "compiler/ir/array.h"
#include "compiler/support/error.h"
#include "runtime/kernels/winograd_filter.h"

namespace ingot::codegen {

// A matrix as [columns / width][depth / depth_step][width][depth_step], padded with zeros.
struct PanelLayout {
  DType dtype;
  std::int64_t width, depth_step;
  friend auto operator<=>(const PanelLayout&, const PanelLayout&) = default;
};

// An array that is read as [batches][depth][groups][columns], and stored as a packed matrix for each batch and group.
struct Packing {
  PanelLayout layout;
  std::int64_t batches, depth, groups, columns;
  // If not 0, the array is a 3x3 filter, and is first transformed for Winograd tiles of this many outputs a side.
  std::int64_t winograd_tile = 0;
  bool is_transposed = false;  // The array is one matrix, as [columns][depth].
  // If not 0, its bytes hold codes of this many bits, lowest first. Those of each step in depth are dealt out to the
  // step's bytes in turn.
  std::int64_t code_bits = 0;

  Ints shape() const;  // The matrices, the panels of each, and then the shape of a panel.
  friend auto operator<=>(const Packing&, const Packing&) = default;
};

// Of an f32[3, 3, channels, outputs], which must outlive it.
inline auto as_winograd_filter(const Array& filter) {
  INGOT_ASSERT(filter.dtype() == DType::f32);
  const std::int64_t channels = filter.shape()[2], outputs = filter.shape()[3];
  const auto tap = [=, elements = filter.data()](std::int64_t place, std::int64_t channel, std::int64_t output) {
    float weight = 0;
    std::memcpy(&weight, elements + ((place * channels + channel) * outputs + output) * sizeof weight, sizeof weight);
    return weight;
  };
  return ingot_runtime::winograd_filter(channels, outputs, tap);
}

// Gives the panels in turn, so that no weight is held twice.
void pack_panels(const Array& array, const Packing& packing, const std::function<void(const Array& panel)>& take);

}  // namespace ingot::codegen
