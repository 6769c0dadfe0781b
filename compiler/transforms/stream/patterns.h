// Tensors that follow from the signal's length alone, such as the indices of frames or the weights of a resize, can be
// spelt in endless ways. So they are computed for two lengths, and what repeats in them is kept as a table.
#pragma once

#include "compiler/transforms/stream/extents.h"

namespace ingot::stream {

// After its head, each period of the tensor is the one before plus `step`.
struct Pattern {
  Array table;  // The head and one period, with time as the first axis.
  std::int64_t head = 0, period = 1;
  double step = 0;
  std::optional<std::int64_t> least_delay;  // That keeps clear of the last steps, where they break the pattern.

  // Nothing unless it has one time axis, and such a pattern. Throws a refusal if that cannot be found out.
  static std::optional<Pattern> of(Value value);

  std::pair<std::int64_t, std::int64_t> range_at(std::int64_t row) const;  // Of a row of the table.
  // The steps at a vector of positions, with time as that axis. A position below 0 gives step 0.
  Value at(Builder& builder, Value positions, int axis) const;
};

}  // namespace ingot::stream
