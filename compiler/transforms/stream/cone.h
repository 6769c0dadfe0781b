// The nodes that make a tensor from the signal's length alone, to be computed for sample lengths.
#pragma once

#include "compiler/transforms/stream/extents.h"

namespace ingot::stream {

class Cone {
 public:
  explicit Cone(Value value);  // Throws a refusal if anything else goes into it.

  Array computed_for(std::int64_t units) const;  // With time as its first axis.
  Value in_doubles(Builder& builder) const;      // The same formula, with f64 for each narrower float.

  // Lengths of the signal, in units.
  struct Samples {
    std::int64_t least;        // Every tensor has some steps.
    std::int64_t brief;        // The middle is far from the padding at both ends.
    std::int64_t settled = 0;  // And from a bound near the start, as in maximum(position - 30, 0).
    // Arithmetic can leave a pattern late: at a bound, or by a slow drift, as floor(position * 0.999) does. This passes
    // each bound, and is as long as can be computed quickly.
    std::int64_t confirming = 0;
  };
  Samples samples() const;

 private:
  void collect(Value value, ValueSet& seen);
  double last_bound()
      const;  // In units, where a position last meets one of the constants. 0 if there are no positions.

  std::vector<const Node*> nodes_;  // Each after those that it needs.
};

}  // namespace ingot::stream
