#include "compiler/ops/size_estimate.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "compiler/ir/known.h"

namespace ingot::ops {
namespace {

using Estimate = SizeEstimate;

// The bits that a constant factor keeps. More would only make the products overflow sooner.
constexpr int kFactorBits = 12;

Estimate between(Dim low, Dim high) {
  return low == high ? Estimate::of(low) : Estimate{std::move(low), std::move(high)};
}

Estimate negated(const Estimate& a) {
  if (a.constant) return *Estimate::of_real(-*a.constant);
  return a.value ? Estimate::of({-a.value->numerator, a.value->denominator}, a.rounded) : between(-a.high, -a.low);
}

Dim truncated(const Estimate& a) { return a.low == a.high ? a.low : max(a.low, 0) + min(a.high, 0); }

// Ties go to the even neighbour.
Dim nearest(const Fraction& a) {
  const Dim doubled = 2 * a.numerator + a.denominator, up = floor_divide(doubled, 2 * a.denominator);
  return up - (1 - min(modulo(doubled, 2 * a.denominator), 1)) * modulo(up, 2);
}

std::optional<Estimate> of_one_fraction(Fn function, const Estimate& a) {
  if (function == Fn::floor) return Estimate::of(a.low);
  if (function == Fn::ceil) return Estimate::of(a.high);
  if (function == Fn::trunc) return Estimate::of(truncated(a));
  if (function == Fn::round) return Estimate::of(nearest(*a.value));
  return std::nullopt;
}

std::optional<Estimate> of_fractions(Fn function, const Estimate& a, const Estimate& b) {
  const auto& [p, q] = *a.value;
  const auto& [r, s] = *b.value;
  // Adding a whole number, or dividing by one, cannot carry a rounding error past a whole number.
  const bool exact = !a.rounded && !b.rounded, rounded = !exact;
  if (function == Fn::add && (exact || a.whole() || b.whole())) return Estimate::of({p * s + r * q, q * s}, rounded);
  if (function == Fn::divide && (exact || b.whole()) && r != 0) {
    if (r.low() >= 0) return Estimate::of({p * s, q * r}, rounded);
    if (r.high() < 0) return Estimate::of({-p * s, -q * r}, rounded);
  }
  if (function == Fn::maximum) return Estimate::of({max(p * s, r * q), q * s}, rounded);
  if (function == Fn::minimum) return Estimate::of({min(p * s, r * q), q * s}, rounded);
  if (rounded) return std::nullopt;
  if (function == Fn::multiply) return Estimate::of({p * r, q * s});
  if (!is_comparison(function)) return std::nullopt;
  Assumptions none;
  const std::optional<Dim> truth = apply_to_sizes(function, {p * s, r * q}, DType::boolean, none);
  return truth ? std::optional(Estimate::of(*truth)) : std::nullopt;
}

std::optional<Estimate> scaled(const Estimate& a, double factor) {
  if (factor < 0) return scaled(negated(a), -factor);
  if (!(factor > 0x1p-30 && factor < 0x1p30)) return std::nullopt;
  const std::int64_t unit = std::int64_t{1} << std::max(kFactorBits - std::ilogb(factor), 0);
  const auto least = static_cast<std::int64_t>(std::floor(factor * static_cast<double>(unit)));
  const auto most = static_cast<std::int64_t>(std::ceil(factor * static_cast<double>(unit)));
  return between(floor_divide(min(a.low * least, a.low * most), unit),
                 ceil_divide(max(a.high * least, a.high * most), unit));
}

// Every tangent lies above the root, and with these it is within a quarter of one.
Estimate square_root(const Estimate& a) {
  Dim high = max(a.high, 1);
  for (std::int64_t root = 4; root <= 1 << 14; root *= 4) high = min(high, ceil_divide(a.high + root * root, 2 * root));
  return between(0, high);
}

// Rounding never carries a result past a whole number, so whole bounds hold however it goes.
std::optional<Estimate> of_bounds(Fn function, const Estimate& a, const Estimate& b) {
  if (function == Fn::floor || function == Fn::ceil || function == Fn::trunc || function == Fn::round)
    return between(a.low, a.high);
  if (function == Fn::add) return between(a.low + b.low, a.high + b.high);
  if (function == Fn::maximum) {
    Estimate larger = between(max(a.low, b.low), max(a.high, b.high));
    larger.at_least = std::max(a.constant.value_or(a.at_least), b.constant.value_or(b.at_least));
    return larger;
  }
  if (function == Fn::minimum) return between(min(a.low, b.low), min(a.high, b.high));
  if (function == Fn::multiply && (a.constant || b.constant))
    return b.constant ? scaled(a, *b.constant) : scaled(b, *a.constant);
  const bool divides = is_quotient(function);
  if (divides && b.constant) return scaled(a, 1 / *b.constant);
  if (!provably_less_equal(0, a.low) || !provably_less_equal(0, b.low)) return std::nullopt;
  if (function == Fn::sqrt || (function == Fn::power && b.constant == 0.5)) return square_root(a);
  if (function == Fn::multiply) return between(a.low * b.low, a.high * b.high);
  if (divides && b.at_least > 0 && b.at_least < 1) return scaled(between(0, a.high), 1 / b.at_least);
  // A fraction may be below 1. Its rounding may add a little to the quotient.
  if (divides && b.value && !b.whole())
    return between(0, ceil_divide(a.high * b.value->denominator, max(b.value->numerator, 1)) + 1);
  if (divides) return between(floor_divide(a.low, max(b.high, 1)), ceil_divide(a.high, max(b.low, 1)));
  if (function == Fn::remainder || function == Fn::fmod) return between(0, b.high);
  return std::nullopt;
}

Estimate chosen(const Estimate& condition, const Estimate& a, const Estimate& b) {
  const std::optional<Dim> flag = condition.whole();
  if (flag && flag->is_constant()) return *flag == 1 ? a : b;
  if (!flag || !a.value || !b.value || a.rounded || b.rounded) return between(min(a.low, b.low), max(a.high, b.high));
  const Dim first = a.value->numerator * b.value->denominator, second = b.value->numerator * a.value->denominator;
  return Estimate::of({second + *flag * (first - second), a.value->denominator * b.value->denominator});
}

}  // namespace

Estimate SizeEstimate::of(Fraction value, bool rounded) {
  auto& [numerator, denominator] = value;
  const Dim low = floor_divide(numerator, denominator);
  const auto constant = [](const Dim& whole) {
    return whole.is_constant() ? std::optional(static_cast<double>(whole.value())) : std::nullopt;
  };
  if (low * denominator == numerator) return {low, low, Fraction{low}, false, constant(low)};
  if (denominator.is_constant()) {
    std::int64_t common = std::gcd(numerator.offset(), denominator.value());
    for (const Term& term : numerator.terms()) common = std::gcd(common, term.coefficient);
    value = {floor_divide(numerator, common), denominator.value() / common};
  }
  const bool is_binary =
      denominator.is_constant() && std::has_single_bit(static_cast<std::uint64_t>(denominator.value()));
  return {low, ceil_divide(numerator, denominator), value, rounded || !is_binary};
}

std::optional<Estimate> SizeEstimate::of_real(double constant) {
  if (!(std::abs(constant) < 1e12)) return std::nullopt;
  const double units = std::ldexp(constant, kFactorBits);
  Estimate result = units == std::floor(units) ? of({static_cast<std::int64_t>(units), 1 << kFactorBits})
                                               : Estimate{static_cast<std::int64_t>(std::floor(constant)),
                                                          static_cast<std::int64_t>(std::ceil(constant))};
  result.constant = constant;
  return result;
}

std::optional<Estimate> estimate(Fn function, const std::vector<Estimate>& arguments) {
  const Estimate& a = arguments.front();
  const Estimate& b = arguments.back();
  if (function == Fn::where) return chosen(a, arguments[1], b);
  if (function == Fn::negative) return negated(a);
  if (function == Fn::subtract) return estimate(Fn::add, {a, negated(b)});
  if (function == Fn::abs) return estimate(Fn::maximum, {a, negated(a)});
  if (function == Fn::relu) return estimate(Fn::maximum, {a, Estimate::of(0)});
  if (a.value && b.value) {
    if (auto exact = arguments.size() == 1 ? of_one_fraction(function, a) : of_fractions(function, a, b)) return exact;
  }
  return of_bounds(function, a, b);
}

}  // namespace ingot::ops
