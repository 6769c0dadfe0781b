// Compares arrays that should be equal but for rounding.
#pragma once

#include <optional>

#include "compiler/ir/array.h"

namespace ingot {

// A real passes if |got - expected| <= absolute + relative * |expected|. Integers must be equal, as must infinities,
// and NaN matches only NaN. The 16-bit floats are always allowed four units in the last place.
struct Tolerance {
  double relative = 1e-3;
  // If absent, 1e-4 of the largest finite expected value, since a sum that cancels keeps the error of its terms.
  std::optional<double> absolute;
  DType coarsest = DType::f32;  // What was rounded to on the way, whose allowance then holds for all reals.
};

// How `got` differs, in words, or nothing if it passes.
std::optional<std::string> describe_difference(const Array& got, const Array& expected, const Tolerance& tolerance);

}  // namespace ingot
