// The runtime's scalar functions against the C library's in f64. This folder is built once for each instruction set.
#include "runtime/simd/maths.h"

#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "compiler/ir/array.h"

namespace rt = ingot_runtime;

namespace {

using Floats = rt::Vector<float>;

double ulps_between(float got, double want) {
  const auto rounded = static_cast<float>(want);
  if (std::isnan(want) || std::isnan(got)) return std::isnan(want) && std::isnan(got) ? 0 : HUGE_VAL;
  if (got == rounded) return want == 0 && std::signbit(got) != std::signbit(rounded) ? HUGE_VAL : 0;
  return std::abs(got - want) / std::ldexp(1.0, std::max(rounded == 0 ? -126 : std::ilogb(rounded), -126) - 23);
}

// The worst error over two million floats of every magnitude and the special ones, in scalars and in vectors.
double worst_error(float (*scalar)(float), Floats (*vector)(Floats), double (*reference)(double)) {
  double worst = 0;
  const auto check = [&](float x) {
    const double want = reference(x);
    worst = std::max({worst, ulps_between(scalar(x), want), ulps_between(vector(rt::splat(x))[rt::kLanes - 1], want)});
  };
  for (std::uint64_t bits = 1; bits <= 0xffffffff; bits += 2141)
    check(rt::reinterpret<float>(static_cast<std::uint32_t>(bits)));
  for (const float x : {0.0F, 0.5F, 1.0F, 2.5F, 88.72F, 88.73F, 103.9F, 0x1p-149F, std::numeric_limits<float>::max(),
                        rt::kInfinity, rt::kNan}) {
    check(x);
    check(-x);
  }
  return worst;
}

}  // namespace

#define CHECK_ULPS(name, reference, limit)                                               \
  CHECK(worst_error(                                                                     \
            +[](float x) { return rt::name(x); }, +[](Floats x) { return rt::name(x); }, \
            +[](double x) -> double { return reference; }) <= (limit))

TEST_CASE("vector maths is within 4 ulp, and right at zero, infinity and NaN") {
  CHECK_ULPS(exp, std::exp(x), 2);
  CHECK_ULPS(expm1, std::expm1(x), 4);
  CHECK_ULPS(log, std::log(x), 2);
  CHECK_ULPS(log1p, std::log1p(x), 4);
  CHECK_ULPS(tanh, std::tanh(x), 4);
  CHECK_ULPS(erf, std::erf(x), 4);
  CHECK_ULPS(sigmoid, x < -88.37626 ? 0 : 1 / (1 + std::exp(-x)), 4);  // From there on, it flushes to zero.
  CHECK_ULPS(softplus, x > 50 ? x : std::log1p(std::exp(x)), 4);
  CHECK_ULPS(elu, x < 0 ? std::expm1(x) : x, 4);
}

TEST_CASE("rounding and square roots are exact") {
  CHECK_ULPS(sqrt, std::sqrt(x), 0);
  CHECK_ULPS(floor, std::floor(x), 0);
  CHECK_ULPS(ceil, std::ceil(x), 0);
  CHECK_ULPS(round, std::nearbyint(x), 0);
  CHECK_ULPS(trunc, std::trunc(x), 0);
}

TEST_CASE("16-bit floats convert as the compiler's arrays do") {
  ingot::Array half(ingot::DType::f16, {}), brain(ingot::DType::bf16, {});
  double worst = 0;
  for (std::uint64_t bits = 0; bits <= 0xffffffff; bits += 0x1000 - (bits >> 12) % 2) {
    const auto x = rt::reinterpret<float>(static_cast<std::uint32_t>(bits));
    half.set_real(0, x);
    brain.set_real(0, x);
    worst = std::max({worst, ulps_between(rt::from_f16(rt::to_f16(x)), half.real(0)),
                      ulps_between(rt::from_f16(rt::to_f16(rt::splat(x)))[0], half.real(0)),
                      ulps_between(rt::from_bf16(rt::to_bf16(x)), brain.real(0))});
  }
  CHECK(worst == 0);
}

TEST_CASE("integer arithmetic is defined everywhere") {
  constexpr std::int32_t kLowest = std::numeric_limits<std::int32_t>::min();
  CHECK(rt::floor_divide(-7, 2) == -4);
  CHECK(rt::truncate_divide(-7, 2) == -3);
  CHECK(rt::remainder(-7, 2) == 1);
  CHECK(rt::floor_divide(5, 0) == 0);
  CHECK(rt::floor_divide(kLowest, -1) == kLowest);
  CHECK(rt::multiply(std::uint16_t{65535}, std::uint16_t{65535}) == 1);
  CHECK(rt::left_shift(rt::splat(1), rt::splat(32))[0] == 0);
  CHECK(rt::right_shift(rt::splat(-8), rt::splat(-1))[0] == -1);
  CHECK(rt::cast<std::int32_t>(rt::splat(3e9F))[0] == std::numeric_limits<std::int32_t>::max());
  CHECK(rt::cast<std::uint8_t>(rt::splat(-3.0F))[0] == 0);
  CHECK(rt::cast<std::int64_t>(rt::kNan) == 0);
}

TEST_CASE("the upper half of a product is rounded with halves up, in every lane") {
  const std::int32_t numbers[] = {INT32_MIN, INT32_MIN + 1, -1234567891, -65536,  -32768,    -3,        -1, 0, 1,
                                  2,         32768,         65536,       1 << 30, 987654321, INT32_MAX, 7,  -5};
  constexpr int kCount = std::size(numbers);
  for (int i = 0; i < kCount * kCount; ++i) {
    rt::Vector<std::int32_t> a{}, b{};
    for (int lane = 0; lane < rt::kLanes; ++lane) {
      a[lane] = numbers[(i + lane) % kCount];
      b[lane] = numbers[(i / kCount + 3 * lane) % kCount];
    }
    const rt::Vector<std::int32_t> got = rt::multiply_high(a, b);
    for (int lane = 0; lane < rt::kLanes; ++lane) {
      const std::int64_t product = std::int64_t{a[lane]} * b[lane];
      CHECK(std::int32_t{got[lane]} == (product >> 32) + (product >> 31 & 1));
    }
  }
}

TEST_CASE("an integer saturates to the nearest byte, in every lane") {
  for (const std::int32_t first : {INT32_MIN, -65540, -32770, -260, -3, 125, 253, 32765, 65533, INT32_MAX - 15}) {
    const rt::Vector<std::uint8_t> got = rt::saturate_u8(rt::ramp(first, 1));
    for (int lane = 0; lane < rt::kLanes; ++lane) {
      CHECK(int{got[lane]} == std::clamp(first + lane, 0, 255));
      CHECK(rt::saturate_u8(first + lane) == std::clamp(first + lane, 0, 255));
    }
  }
}
