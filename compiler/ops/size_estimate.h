// What is known of a number that was computed from sizes: its value as a fraction of Dims, or else whole bounds on it.
#pragma once

#include "compiler/ir/function.h"
#include "compiler/ir/type.h"

namespace ingot::ops {

struct Fraction {
  Dim numerator;
  Dim denominator = 1;  // Not negative.
};

struct SizeEstimate {
  Dim low, high;
  std::optional<Fraction> value;
  bool rounded = false;  // The float is not quite `value`, but has its floor and its ceiling.
  std::optional<double> constant;
  double at_least = 0;  // If above 0, a bound from below that is finer than `low`.

  static SizeEstimate of(const Dim& whole) { return of(Fraction{whole}); }
  static SizeEstimate of(Fraction value, bool rounded = false);
  static std::optional<SizeEstimate> of_real(double constant);

  std::optional<Dim> whole() const { return low == high ? std::optional(low) : std::nullopt; }
};

// A scalar function's result, supposing that no float runs out of digits and no integer wraps. `trunc` is among them.
std::optional<SizeEstimate> estimate(Fn function, const std::vector<SizeEstimate>& arguments);

}  // namespace ingot::ops
