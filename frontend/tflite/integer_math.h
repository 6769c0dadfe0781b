// Functions of fixed-point numbers, each with the roundings of TensorFlow Lite's kernels, so that every bit agrees.
// A Qn is an i32 with n bits before its binary point, and 31 - n after it.
#pragma once

#include "compiler/ops/fixed_point.h"
#include "compiler/primitives/formula.h"

namespace ingot::tflite {

inline constexpr double kHighestWord = 0x1p31 - 1;

inline Formula operator<<(const Formula& x, const Formula& count) { return map_of(Fn::left_shift, {x, count}); }
inline Formula operator>>(const Formula& x, const Formula& count) { return map_of(Fn::right_shift, {x, count}); }
inline Formula masked(const Formula& x, const Formula& mask) { return map_of(Fn::bitwise_and, {x, mask}); }
inline Formula greater_of(const Formula& a, const Formula& b) { return map_of(Fn::maximum, {a, b}); }
inline Formula lesser_of(const Formula& a, const Formula& b) { return map_of(Fn::minimum, {a, b}); }
inline Formula limited(const Formula& x, double low, double high) { return lesser_of(greater_of(x, low), high); }
inline Formula magnitude_of(const Formula& x) { return map_of(Fn::abs, {x}); }
inline Formula cast_to(const Formula& x, DType dtype) { return {*x.builder, x.builder->cast(x, dtype)}; }

// Those of compiler/ops/fixed_point.h.
Formula fixed_product(const Formula& a, const Formula& b);
Formula shift_rounding(const Formula& x, const Formula& count);
// x is i32, or else i64, for which the multipliers are cut to 16 bits and it is rounded only once. The result is i32.
Formula rescaled(const Formula& x, const ops::FixedScales& scales);

// x * scale, rounded once, with halves away from zero. The result is an i64, which saturates beyond 2^17.
Formula rounded_once(const Formula& x, const std::vector<double>& scales);

// A multiplier and a shift that are known only at run time.
struct VaryingScale {
  Formula multiplier;
  Formula shift;
};
Formula rescaled_by(const Formula& x, const VaryingScale& scale);

// value is x << places, and is from 2^30 up to 2^31.
struct Normalized {
  Formula value;
  Formula places;
};
// x is 2^`lowest_power` or more.
Normalized normalized(const Formula& x, int lowest_power = 0);

// 2^61 / x, for an x that is normalised. As a Q0, it is above a half.
Formula fixed_reciprocal(const Formula& x);
// 1 / sqrt(x), for a whole x. That of 0 is 1.
VaryingScale inverse_root(const Formula& x);

// Each of these gives a Q0.
Formula fixed_exp(const Formula& x, int whole_bits);  // For x <= 0, with up to 5 whole bits.
Formula fixed_logistic(const Formula& q4);
Formula fixed_tanh(const Formula& q4);

// The Q5 logarithm of a Q12 of 1 or more.
Formula fixed_log(const Formula& q12);

}  // namespace ingot::tflite
