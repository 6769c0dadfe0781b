// The sine and the cosine of an f64, for straight-line code. A call of the C library would spill every register, and
// wait for its result. These are inline, and the two of one angle share all their work. They are within 2 ulp.
#pragma once

#include "maths.h"

namespace ingot_runtime {
namespace {

struct SineCosine {
  double sine, cosine;
};

// 1 / n! - z / (n + 2)! + ..., for Count terms. Its halves are summed side by side.
template <int N, int Count>
struct TaylorTail {
  INGOT_DEVICE INGOT_INLINE static double power(double z) { return Half::power(z) * Half::power(z); }  // (-z)^Count
  INGOT_DEVICE INGOT_INLINE static double sum(double z) {
    return fma(Half::power(z), TaylorTail<N + Count, Count / 2>::sum(z), Half::sum(z));
  }
  using Half = TaylorTail<N, Count / 2>;
};

template <int N>
struct TaylorTail<N, 1> {
  INGOT_DEVICE static constexpr double factorial(int n) { return n == 0 ? 1 : n * factorial(n - 1); }
  INGOT_DEVICE INGOT_INLINE static double power(double z) { return -z; }
  INGOT_DEVICE INGOT_INLINE static double sum(double) {
    constexpr double kTerm = 1 / factorial(N);
    return kTerm;
  }
};

INGOT_FUNCTION SineCosine sincos(double x) {
  // Adding this leaves the nearest integer in the lowest bits.
  constexpr double kWholeRounder = 6755399441055744.0;
  const double shifted = fma(x, 0.6366197723675814, kWholeRounder), quarters = kWholeRounder - shifted;
  // Three parts of pi / 2. The first two have 33 bits, so their products are exact.
  const double r = fma(quarters, 2.0222662487959506e-21,
                       fma(quarters, 6.077100506303966e-11, fma(quarters, 1.5707963267341256, x))),
               z = r * r;
  // Eight terms are enough up to pi / 4.
  const double sine = fma(-r * z, TaylorTail<3, 8>::sum(z), r), cosine = fma(-z, TaylorTail<2, 8>::sum(z), 1.0);
  const auto quarter = reinterpret<uint64_t>(shifted);
  const uint64_t odd = 0 - (quarter & 1);
  const uint64_t exchange = (reinterpret<uint64_t>(sine) ^ reinterpret<uint64_t>(cosine)) & odd;
  return {reinterpret<double>(reinterpret<uint64_t>(sine) ^ exchange ^ (quarter >> 1 << 63)),
          reinterpret<double>(reinterpret<uint64_t>(cosine) ^ exchange ^ ((quarter + 1) >> 1 << 63))};
}

// The reduction is exact only so far, and the series would lose the sign of a zero.
INGOT_FUNCTION bool suits_sincos(double x) {
#if INGOT_ON_DEVICE
  return false;
#else
  return __builtin_expect(static_cast<long>(abs(x) < 1e5 && x != 0), 1) != 0;
#endif
}

INGOT_FUNCTION double inline_sin(double x) {
  const double quick = sincos(x).sine;
  return suits_sincos(x) ? quick : sin(x);
}

INGOT_FUNCTION double inline_cos(double x) {
  const double quick = sincos(x).cosine;
  return suits_sincos(x) ? quick : cos(x);
}

}  // namespace
}  // namespace ingot_runtime
