// Winograd convolution by a filter that is set at run time. All that follows from the filter is in one buffer.
#pragma once

#include "winograd.h"
#include "winograd_filter.h"

namespace ingot_runtime {
namespace {

// Where the parts start, after the filter as it is packed for contract. The last is one flag.
template <int Tile>
struct FilterParts {
  FilterParts(Index channels, Index columns)
      : matrix(ceil_quotient(columns, kPanel) * channels * kPanel),
        transformed(9 * matrix),
        channel_weights(transformed + (Tile + 2) * (Tile + 2) * matrix),
        is_suitable(channel_weights + ceil_quotient(channels, kPanel) * kPanel) {}

  Index matrix;  // The size of one, for one place of the window.
  Index transformed, channel_weights, is_suitable;
};

// Fills in the rest of the buffer from the packed filter at its start.
template <int Tile>
INGOT_NOINLINE void prepare_winograd(Threads&, Index channels, Index columns, float* parts) {
  const FilterParts<Tile> at(channels, columns);
  const auto filter = winograd_filter(channels, columns, [=](Index place, Index channel, Index output) {
    return load(parts + ((output / kPanel * 9 + place) * channels + channel) * kPanel + output % kPanel);
  });
  const bool is_suitable = filter.is_suitable();
  store(parts + at.is_suitable, is_suitable ? 1.0F : 0.0F);
  if (!is_suitable) return;
  filter.weigh_channels(parts + at.channel_weights, at.is_suitable - at.channel_weights);
  for (Index i = at.transformed; i < at.channel_weights; ++i) store(parts + i, 0.0F);
  filter.transform(Tile, [=](Index position, Index channel, Index output, float value) {
    const Index line = output / kPanel * channels + channel;
    store(parts + at.transformed + position * at.matrix + line * kPanel + output % kPanel, value);
  });
}

template <int Tile, typename Finish>
inline void swappable_winograd(Threads& threads, const Images& images, Index capacity, Index copies, const float* input,
                               const float* zeros, const float* parts, float* scratch, Finish finish) {
  const FilterParts<Tile> at(images.channels, images.columns);
  winograd<Tile>(threads, images, capacity, copies, input, parts + at.channel_weights, zeros,
                 load(parts + at.is_suitable) != 0 ? parts + at.transformed : nullptr, parts, scratch, finish);
}

}  // namespace
}  // namespace ingot_runtime
