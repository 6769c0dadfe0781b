// The nodes that make a tensor from the signal's length alone, to be computed for sample lengths.
#pragma once

#include "compiler/transforms/stream/extents.h"

namespace ingot::stream {

class Cone {
 public:
  explicit Cone(Value value);  // Throws a refusal if anything else goes into it.

  Array computed_for(std::int64_t units) const;  // With time as its first axis.
  Value in_doubles(Builder& builder) const;      // The same formula, with f64 for each narrower float.

  std::int64_t short_sample() const;  // In units. Its middle is far from the padding at both ends.
  // Arithmetic on positions can leave a pattern late: at a bound, as minimum(position, 1000) does, or by a slow drift,
  // as floor(position * 0.999) does. This many units pass each bound, and are as many as can be computed quickly.
  std::int64_t long_sample() const;

 private:
  void collect(Value value, ValueSet& seen);

  std::vector<const Node*> nodes_;  // Each after those that it needs.
};

}  // namespace ingot::stream
