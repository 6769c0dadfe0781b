#include "compiler/ops/fixed_point.h"

#include <algorithm>
#include <cmath>

namespace ingot::ops {
namespace {

constexpr std::int64_t kFixedOne = std::int64_t{1} << 31;

// A scalar if all the scales give the same.
Value of_each_scale(Builder& builder, const FixedScales& scales, const std::function<std::int64_t(FixedScale)>& part) {
  const Array all = Array::from_integers(DType::i32, {std::ssize(scales)}, mapped(scales, part));
  return builder.constant(is_uniform(all) ? Array::from_integers(DType::i32, {}, {all.integer(0)}) : all);
}

Value shift_down(Builder& builder, Value x, Operand count) { return elementwise(builder, Fn::right_shift, {x, count}); }

// Twice a multiplier of a half or more does not fit. It wraps to 2^32 less, for which adding x makes up.
Value times_upper_half(Builder& builder, Value x, Value doubled) {
  return add(builder, elementwise(builder, Fn::multiply_high, {x, doubled}), x);
}

// Everything before the second rounding. The result is never the lowest or the highest i32.
Value multiplied(Builder& builder, Value x, const FixedScales& scales) {
  if (x.dtype() != DType::i32) fail("fixed-point scales apply to i32, not {}", to_string(x.type()));
  const auto factor = [](FixedScale each) {
    return each.multiplier == 0 ? 0 : std::int64_t{1} << std::max(each.shift, 0);
  };
  if (std::ranges::any_of(scales, [&](FixedScale each) { return factor(each) != 1; }))
    x = multiply(builder, x, of_each_scale(builder, scales, factor));
  if (std::ranges::all_of(scales, [](FixedScale each) { return each.multiplier == 0 || each.multiplier >= 1 << 30; })) {
    return times_upper_half(
        builder, x, of_each_scale(builder, scales, [](FixedScale each) { return 2 * std::int64_t{each.multiplier}; }));
  }
  return fixed_multiply(builder, x, of_each_scale(builder, scales, &FixedScale::multiplier));
}

int places_dropped(FixedScale scale) { return scale.multiplier == 0 ? 2 : std::max(-scale.shift, 0); }

// If the result `is_rectified`, one below the offset need only be no higher than that.
Value rescale_onto(Builder& builder, Value x, const FixedScales& scales, std::int32_t offset, bool is_rectified) {
  const auto moved = [&](Value value) { return offset == 0 ? value : add(builder, value, offset); };
  const Value product = multiplied(builder, x, scales);
  const auto [fewest, most] = std::ranges::minmax(mapped(scales, places_dropped));
  if (most == 0) return moved(product);
  const Value count = of_each_scale(builder, scales, places_dropped);
  if (fewest == 0) return moved(rounding_shift(builder, product, count));
  // Adding a half could overflow, so it is added once all but the last place have been dropped.
  const Value nudged = is_rectified ? product : add(builder, product, shift_down(builder, product, 31));
  const Value halves = shift_down(
      builder, nudged, of_each_scale(builder, scales, [](FixedScale each) { return places_dropped(each) - 1; }));
  if (fewest > 1 && std::abs(std::int64_t{offset}) < 1 << 28)
    return shift_down(builder, add(builder, halves, 2 * offset + 1), 1);
  return moved(shift_down(builder, add(builder, halves, 1), 1));
}

}  // namespace

FixedScale to_fixed_scale(double scale) {
  if (!(std::abs(scale) < 0x1p30)) fail("the scale {} is too large for integer arithmetic", scale);
  int shift = 0;
  std::int64_t multiplier = std::llround(std::frexp(scale, &shift) * kFixedOne);
  if (multiplier == kFixedOne) {
    multiplier /= 2;
    ++shift;
  }
  return shift < -31 ? FixedScale() : FixedScale{static_cast<std::int32_t>(multiplier), shift};
}

Value fixed_multiply(Builder& builder, Value a, Operand b) {
  if (!b.tensor && std::abs(b.number) < 0x1p30) return elementwise(builder, Fn::multiply_high, {a, 2 * b.number});
  if (!b.tensor && b.number > 0) return times_upper_half(builder, a, builder.scalar(DType::i32, 2 * b.number - 0x1p32));
  const Value product =
      multiply(builder, builder.cast(a, DType::i64), b.tensor ? builder.cast(b.tensor, DType::i64) : b);
  const Value rounded = shift_down(builder, add(builder, product, 0x1p30), 31);
  return builder.cast(minimum(builder, rounded, 0x1p31 - 1), DType::i32);
}

Value rounding_shift(Builder& builder, Value x, Operand count) {
  if (!count.tensor && count.number == 0) return x;
  const Value places = count.tensor ? count.tensor : builder.scalar(x.dtype(), count.number);
  const Value mask = subtract(builder, elementwise(builder, Fn::left_shift, {1, places}), 1);
  const Value half = subtract(builder, shift_down(builder, mask, 1), shift_down(builder, x, bits_of(x.dtype()) - 1));
  const Value goes_up = less(builder, half, elementwise(builder, Fn::bitwise_and, {x, mask}));
  return add(builder, shift_down(builder, x, places), builder.cast(goes_up, x.dtype()));
}

Value rescale(Builder& builder, Value x, const FixedScales& scales) {
  return rescale_onto(builder, x, scales, 0, false);
}

Value requantize(Builder& builder, Value x, const FixedScales& scales, const FixedRange& range) {
  const Value moved = rescale_onto(builder, x, scales, range.zero_point, range.low >= range.zero_point);
  return builder.cast(minimum(builder, maximum(builder, moved, range.low), range.high), range.dtype);
}

}  // namespace ingot::ops
