#include "compiler/transforms/stream/patterns.h"

#include <algorithm>
#include <cmath>

#include "compiler/ops/elementwise.h"
#include "compiler/ops/movement.h"
#include "compiler/primitives/backward.h"
#include "compiler/transforms/stream/cone.h"

namespace ingot::stream {
namespace {

// What rounding may do to a fraction of a position, as a part of the largest: in f64 over a long sample, and in f32
// over a short one.
constexpr double kDoubleNoise = 1e-8, kSingleNoise = 1e-2;

// Integers have none.
double slack_of(const Array& numbers, double noise) {
  double largest = 0;
  for (std::int64_t i = 0; noise > 0 && is_float(numbers.dtype()) && i < numbers.size(); ++i)
    largest = std::max(largest, std::abs(numbers.real(i)));
  return std::isfinite(largest) ? largest * noise : 0;
}

bool is_near(double a, double b, double slack) { return a == b || std::abs(a - b) <= slack; }

bool agree(const Array& a, const Array& b, double noise) {
  const double slack = slack_of(a, noise);
  for (std::int64_t i = 0; a.shape() == b.shape() && i < a.size(); ++i) {
    if (!is_near(a.real(i), b.real(i), slack)) return false;
  }
  return a.shape() == b.shape();
}

std::optional<Pattern> find_pattern(const Array& steps, std::int64_t period, std::int64_t units, double noise) {
  const std::int64_t length = steps.shape()[0], width = steps.size() / length, middle = units / 2 * period;
  if (width == 0) return std::nullopt;
  Pattern pattern{.period = period, .step = steps.real((middle + period) * width) - steps.real(middle * width)};
  const double slack = slack_of(steps, noise);
  if (std::abs(pattern.step) <= slack) pattern.step = 0;
  const auto fits = [&](std::int64_t row) {
    const std::int64_t periods = row / period - units / 2;
    for (std::int64_t i = 0; i < width; ++i) {
      const double expected =
          steps.real((middle + row % period) * width + i) + static_cast<double>(periods) * pattern.step;
      if (!is_near(steps.real(row * width + i), expected, slack)) return false;
    }
    return true;
  };
  std::int64_t first = middle, end = middle;
  while (first > 0 && fits(first - 1)) --first;
  while (end < length && fits(end)) ++end;
  if (first > middle / 2 || end < middle + middle / 2) return std::nullopt;
  if (end < length) pattern.least_delay = period * units - end;
  pattern.head = (first + period - 1) / period * period;
  Ints shape = steps.shape();
  shape[0] = pattern.head + period;
  pattern.table = Array::view(steps.dtype(), shape, steps.data(), std::make_shared<Array>(steps)).clone();
  return pattern;
}

// The one that a short and a long sample both show.
std::optional<Pattern> confirmed_pattern(const Cone& cone, std::int64_t period, double noise) {
  const auto found_for = [&](std::int64_t units) {
    return find_pattern(cone.computed_for(units), period, units, noise);
  };
  const Cone::Samples samples = cone.samples();
  for (const std::int64_t units : {samples.brief, samples.settled}) {
    std::optional<Pattern> first = found_for(units);
    if (!first) continue;
    const std::optional<Pattern> second = found_for(std::max(2 * units, samples.confirming) + 1);
    if (!second) break;
    if (first->step == second->step && first->least_delay == second->least_delay &&
        agree(first->table, second->table, noise))
      return first;
  }
  return std::nullopt;
}

// A resize's positions and weights repeat, but in f32 their rounding grows with the position.
std::optional<Pattern> pattern_without_rounding(const Cone& cone, std::int64_t period) {
  Builder builder;
  const Cone exact(cone.in_doubles(builder));
  const std::int64_t units = cone.samples().least;
  const Array own = cone.computed_for(units);
  if (!agree(own, exact.computed_for(units), kSingleNoise)) return std::nullopt;
  std::optional<Pattern> pattern = confirmed_pattern(exact, period, kDoubleNoise);
  if (!pattern) return std::nullopt;
  Array table(own.dtype(), pattern->table.shape());
  for (std::int64_t i = 0; i < table.size(); ++i) table.set_real(i, pattern->table.real(i));
  pattern->table = table;
  return pattern;
}

}  // namespace

std::optional<Pattern> Pattern::of(Value value) {
  const Ints axes = time_axes(value);
  if (axes.size() != 1) return std::nullopt;
  const Cone cone(value);
  const std::int64_t period = extent_of(value.shape()[axes[0]]).rate;
  std::optional<Pattern> as_written = confirmed_pattern(cone, period, 0);
  return as_written ? std::move(as_written) : pattern_without_rounding(cone, period);
}

std::pair<std::int64_t, std::int64_t> Pattern::range_at(std::int64_t row) const {
  const std::int64_t width = table.size() / table.shape()[0];
  std::pair range(table.integer(row * width), table.integer(row * width));
  for (std::int64_t i = row * width; i < (row + 1) * width; ++i)
    range = {std::min(range.first, table.integer(i)), std::max(range.second, table.integer(i))};
  return range;
}

Value Pattern::at(Builder& builder, Value positions, int axis) const {
  const Formula step_number = map_of(Fn::maximum, {{builder, positions}, 0});
  const Formula periods = map_of(Fn::floor_divide, {map_of(Fn::maximum, {step_number - static_cast<double>(head), 0}),
                                                    static_cast<double>(period)});
  Value rows =
      builder.add(op::Gather{0}, {builder.constant(table), step_number - periods * static_cast<double>(period)});
  if (step != 0) {
    Shape beside(table.rank(), 1);
    beside[0] = positions.shape()[0];
    const Value passed = builder.cast(backward::reshaped(builder, periods, beside), table.dtype());
    rows = builder.map(Fn::add, {rows, ops::multiply(builder, passed, step)});
  }
  return ops::moveaxis(builder, rows, 0, axis);
}

}  // namespace ingot::stream
