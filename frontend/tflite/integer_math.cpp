#include "frontend/tflite/integer_math.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>

namespace ingot::tflite {
namespace {

ops::Operand operand_of(const Formula& x) { return x.value ? ops::Operand(x.value) : ops::Operand(x.number); }

double to_fixed(double real, int whole_bits = 0) { return std::round(std::ldexp(real, 31 - whole_bits)); }

Formula shift_saturating(const Formula& x, int count) {
  const double most = std::ldexp(1, 31 - count) - 1;
  return choose(x > most, kHighestWord, greater_of(x, -most - 1) << count);
}

// (1 + x) / 2, for a Q0 that is not negative.
Formula halfway_to_one(const Formula& x) { return (x >> 1) + 0x1p30; }

// 1 / x as a Q2, for a Q0 of a half or more: three steps of Newton's method. No product needs an i64, because
// doubling x wraps by exactly 2^32, and the error is small enough to double.
Formula newton_reciprocal(const Formula& x) {
  const Formula wrapped = x << 1;
  const auto times_x = [&](const Formula& y) { return map_of(Fn::multiply_high, {wrapped, y}) + y; };
  Formula guess = times_x(to_fixed(-32.0 / 17, 2)) + to_fixed(48.0 / 17, 2);
  for (int step = 0; step < 3; ++step) {
    const Formula error = to_fixed(1, 2) - times_x(guess);
    guess = guess + (map_of(Fn::multiply_high, {guess, error << 1}) << 2);
  }
  return guess;
}

// For a Q0 from -1/4 up to 0: Taylor's series about -1/8, to the fourth power.
Formula exp_near_zero(const Formula& x) {
  const Formula first = x + to_fixed(1.0 / 8), second = fixed_product(first, first);
  const Formula third = fixed_product(second, first), fourth = fixed_product(second, second);
  const Formula rest = shift_rounding(fixed_product(shift_rounding(fourth, 2) + third, to_fixed(1.0 / 3)) + second, 1);
  const double center = to_fixed(std::exp(-1.0 / 8));
  return fixed_product(first + rest, center) + center;
}

// One i64 for all of x, or one for each place along its last axis.
Formula by_channel(const Formula& x, const Ints& values) {
  Ints shape(values.size() > 1 ? x.value.rank() : 0, 1);
  if (!shape.empty()) shape.back() = std::ssize(values);
  return {*x.builder, x.builder->constant(Array::from_integers(DType::i64, shape, values))};
}

Formula rescaled_wide(const Formula& x, const ops::FixedScales& scales) {
  const auto of_each = [&](const std::function<std::int64_t(ops::FixedScale)>& part) {
    return by_channel(x, mapped(scales, part));
  };
  for (const ops::FixedScale scale : scales) {
    if (scale.shift > 14) fail("a scale of 2^{} is too large for 16-bit arithmetic", scale.shift);
  }
  const Formula product = x * of_each([](ops::FixedScale each) {
                            return std::min<std::int64_t>((std::int64_t{each.multiplier} + 0x8000) >> 16, 0x7FFF);
                          });
  const Formula halves = product >> of_each([](ops::FixedScale each) { return 14 - each.shift; });
  return cast_to((halves + 1) >> 1, DType::i32);
}

}  // namespace

Formula fixed_product(const Formula& a, const Formula& b) {
  return {*a.builder, ops::fixed_multiply(*a.builder, a, operand_of(b))};
}

Formula shift_rounding(const Formula& x, const Formula& count) {
  return {*x.builder, ops::rounding_shift(*x.builder, x, operand_of(count))};
}

Formula rescaled(const Formula& x, const ops::FixedScales& scales) {
  if (x.value.dtype() == DType::i64) return rescaled_wide(x, scales);
  return {*x.builder, ops::rescale(*x.builder, x, scales)};
}

// Each scale keeps 60 places after its point: 45 in one multiplier, and 15 in another.
Formula rounded_once(const Formula& x, const std::vector<double>& scales) {
  const auto of_each = [&](const std::function<double(double)>& part) {
    return by_channel(x, mapped(scales, [&](double each) {
                        return static_cast<std::int64_t>(part(std::clamp(each, -0x1p16, 0x1p16)));
                      }));
  };
  const Formula most = of_each([](double each) { return std::min(0x1p17 / std::abs(each) + 1, 0x1p47); });
  const Formula kept = lesser_of(greater_of(cast_to(x, DType::i64), -most), most);
  const Formula coarse = kept * of_each([](double each) { return each * 0x1p45; });
  const Formula fine = kept * of_each([](double each) { return std::fmod(each * 0x1p45, 1) * 0x1p15; });
  return shift_rounding(coarse + (fine >> 15), 45);
}

Formula rescaled_by(const Formula& x, const VaryingScale& scale) {
  const Formula product = fixed_product(x << greater_of(scale.shift, 0), scale.multiplier);
  return choose(scale.shift < -31, 0, shift_rounding(product, limited(-scale.shift, 0, 31)));
}

Normalized normalized(const Formula& x, int lowest_power) {
  Normalized result{x, 0};
  for (int step = static_cast<int>(std::bit_floor(30U - lowest_power)); step > 0; step /= 2) {
    const Formula count = cast_to(result.value < std::ldexp(1, 31 - step), DType::i32) * step;
    result = {result.value << count, result.places.value ? result.places + count : count};
  }
  return result;
}

Formula fixed_reciprocal(const Formula& x) {
  const Formula q2 = newton_reciprocal(x);
  return choose(q2 < 0x1p30, q2 << 1, kHighestWord);
}

VaryingScale inverse_root(const Formula& x) {
  // A power of four brings x to between 2^27 and 2^29. Half of that, as a Q3, is from a quarter to 1.
  const Formula pairs = (normalized(greater_of(x, 1)).places >> 1) - 1;
  const Formula moved = choose(pairs < 0, x >> 2, x << (pairs * 2));
  const Formula half = shift_rounding(moved >> 1, 1);
  Formula guess(*x.builder, x.builder->scalar(DType::i32, to_fixed(1, 3)));
  for (int step = 0; step < 5; ++step) {
    const Formula cube = shift_saturating(fixed_product(fixed_product(guess, guess), guess), 6);
    guess = shift_saturating(fixed_product(guess, to_fixed(1.5, 3)) - fixed_product(half, cube), 3);
  }
  const Formula root = fixed_product(guess, to_fixed(std::numbers::sqrt2 / 2)), shift = pairs - 11;
  return {choose(x < 2, kHighestWord, root << greater_of(shift, 0)), lesser_of(shift, 0)};
}

// x is a part in [-1/4, 0) less a number of quarters, each of whose bits stands for a known factor.
Formula fixed_exp(const Formula& x, int whole_bits) {
  const double quarter = to_fixed(0.25, whole_bits);
  const Formula part = masked(x, quarter - 1) - quarter, quarters = part - x;
  Formula result = exp_near_zero(part << whole_bits);
  for (int power = -2; power < whole_bits; ++power) {
    const double bit = std::ldexp(1, power);
    result = choose(equals(masked(quarters, to_fixed(bit, whole_bits)), 0), result,
                    fixed_product(result, to_fixed(std::exp(-bit))));
  }
  return choose(equals(x, 0), kHighestWord, result);
}

Formula fixed_logistic(const Formula& q4) {
  const Formula upper = fixed_reciprocal(halfway_to_one(fixed_exp(-magnitude_of(q4), 4)));
  return choose(equals(q4, 0), 0x1p30, choose(q4 > 0, upper, kHighestWord - upper));
}

// Read as a Q5, the same bits are twice as much, and tanh(x) is 2 / (1 + exp(-2x)) - 1.
Formula fixed_tanh(const Formula& q4) {
  const Formula inverse = newton_reciprocal(halfway_to_one(fixed_exp(-magnitude_of(q4), 5)));
  const Formula upper = shift_saturating(inverse - to_fixed(1, 2), 2);
  return choose(equals(q4, 0), 0, choose(q4 < 0, -upper, upper));
}

// The argument is split into a power of sqrt(2) and a rest near 2^(-1/4), whose logarithm is a rational function.
Formula fixed_log(const Formula& q12) {
  constexpr int kLowestPower = 18, kSumBits = 6;
  const double root_half = std::sqrt(0.5), fourth_root = std::sqrt(std::numbers::sqrt2);
  const double quarter = to_fixed(0.25, kSumBits), center = to_fixed(1 / fourth_root);

  const Normalized first = normalized(q12, kLowestPower);
  const Formula second_places = normalized(fixed_product(q12, to_fixed(root_half)), kLowestPower).places;
  const Formula first_rest = shift_saturating(fixed_product(first.value, to_fixed(root_half)), 1);
  const Formula rest = lesser_of(first_rest, choose(second_places > first.places, kHighestWord, first.value));
  const Formula power = greater_of(((11 - first.places) << (31 - kSumBits)) + quarter,
                                   ((12 - second_places) << (31 - kSumBits)) - quarter);

  const Formula mean = cast_to((cast_to(rest, DType::i64) + (center + 1)) >> 1, DType::i32);
  const Formula gap = (rest - center) << 1, square = fixed_product(gap, gap);
  const Formula above =
      fixed_product(gap, rest) + fixed_product(fixed_product(gap, square), to_fixed(11.0 / 240 * fourth_root));
  const Formula factor =
      gap + fixed_product(square, to_fixed(fourth_root / 20)) + to_fixed(2 / fourth_root - fourth_root);
  const Formula below = fixed_product(mean, factor) + fixed_product(gap, to_fixed(fourth_root / 4));
  const Formula quotient = fixed_product(shift_rounding(above, kSumBits), fixed_reciprocal(halfway_to_one(below)));
  return shift_saturating(fixed_product(power, to_fixed(std::numbers::ln2)) + quotient, 1);
}

}  // namespace ingot::tflite
