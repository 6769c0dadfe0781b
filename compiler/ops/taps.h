// Interpolation as a weighted sum of gathers, which resizing, grid sampling and deformable convolution all share.
#pragma once

#include "compiler/ir/builder.h"

namespace ingot::ops {

// The elements along one axis that make up each sample. All three are [taps, samples...].
struct Taps {
  Value places;   // Integers, always in range.
  Value weights;  // If null, each is 1.
  Value inside;   // If not null, a tap for which it is false counts as 0, whatever x holds.
};

// x[:, ..., *exact, *places], from `axis` on, summed over the taps of each axis with their weights. The shapes of
// `exact` and of the samples have one rank, and broadcast together. `function` may be another reducer than add.
Value blend(Builder& builder, Value x, int axis, const Values& exact, const std::vector<Taps>& axes,
            Fn function = Fn::add);

// The `count` whole coordinates around each of `coordinates`, along a new first axis. The count is even.
Value neighbours(Builder& builder, Value coordinates, const Dim& count);
// Whole coordinates as indices, each moved to the nearest place on an axis of that size. NaN becomes 0.
Value clamped_places(Builder& builder, Value coordinates, const Dim& size);

// Interpolation kernels, of a signed distance. The second is that of Keys.
Value linear_weight(Builder& builder, Value distance);
Value cubic_weight(Builder& builder, Value distance, double coefficient);

// x in a float type that holds its elements exactly, or as nearly as any can.
Value as_real(Builder& builder, Value x);

}  // namespace ingot::ops
