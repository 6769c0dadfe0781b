#include "tools/driver/compare.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

namespace ingot {
namespace {

double least_tolerance(DType dtype) {
  if (dtype == DType::bf16) return 0x1p-6;
  return dtype == DType::f16 ? 0x1p-8 : 0;
}

double largest_finite(const Array& array) {
  double largest = 0;
  for (std::int64_t i = 0; i < array.size() && holds_reals(array.dtype()); ++i) {
    if (const double value = array.real(i); std::isfinite(value)) largest = std::max(largest, std::abs(value));
  }
  return largest;
}

Ints position_of(std::int64_t index, const Ints& shape) {
  Ints position;
  for (const std::int64_t stride : row_major_strides(shape)) {
    position.push_back(index / stride);
    index %= stride;
  }
  return position;
}

}  // namespace

std::optional<std::string> describe_difference(const Array& got, const Array& expected, const Tolerance& tolerance) {
  if (got.type() != expected.type()) {
    return fmt::format("it is {}, expected {}", to_string(got.type()), to_string(expected.type()));
  }
  const double least = std::max(least_tolerance(expected.dtype()), least_tolerance(tolerance.coarsest));
  const double relative = std::max(tolerance.relative, least);
  const double absolute = tolerance.absolute ? *tolerance.absolute : std::max(1e-4, least) * largest_finite(expected);
  const auto passes = [&](std::int64_t i) {
    if (expected.dtype() == DType::string) return got.text(i) == expected.text(i);
    if (expected.dtype() == DType::boolean) return got.data()[i] == expected.data()[i];
    if (!holds_reals(expected.dtype())) return got.integer(i) == expected.integer(i);
    const double a = got.real(i);
    const double b = expected.real(i);
    if (!std::isfinite(a) || !std::isfinite(b)) return a == b || (std::isnan(a) && std::isnan(b));
    return std::abs(a - b) <= absolute + relative * std::abs(b);
  };

  std::int64_t count = 0;
  std::int64_t first = 0;
  for (std::int64_t i = 0; i < expected.size(); ++i) {
    if (!passes(i) && count++ == 0) first = i;
  }
  if (count == 0) return {};
  const std::string values =
      fmt::format("{}, expected {}", element_to_string(got, first), element_to_string(expected, first));
  if (expected.rank() == 0) return "it is " + values;
  return fmt::format("{} of {} elements differ, first at {}: {}", count, expected.size(),
                     to_string(position_of(first, expected.shape())), values);
}

}  // namespace ingot
