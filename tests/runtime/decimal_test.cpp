// The runtime writes floats exactly as the C library's %g does.
#include "runtime/formats/decimal.h"

#include <doctest/doctest.h>

#include <cfloat>
#include <cmath>
#include <cstdio>
#include <random>
#include <string>

namespace {

void check_like_printf(double value) {
  char expected[32], written[13];
  std::snprintf(expected, sizeof expected, "%g", std::isnan(value) ? NAN : value);
  REQUIRE(std::string(written, ingot_runtime::write_real(value, written)) == expected);
}

TEST_CASE("floats are written as %g writes them") {
  for (const double edge : {0.0, 1.0, 0.5, 100000.0, 999999.5, 999999.4, 100000.5, 100001.5, 1234565.0, 0.0001,
                            0.00009999995, 1e100, DBL_MAX, DBL_MIN, DBL_TRUE_MIN, HUGE_VAL, double{NAN}}) {
    for (const double value : {edge, -edge, std::nextafter(edge, 0), std::nextafter(edge, HUGE_VAL)})
      check_like_printf(value);
  }
  std::mt19937_64 random(1);
  for (int i = 0; i < 20000; ++i) {
    const std::uint64_t bits = random();
    check_like_printf(ingot_runtime::reinterpret<double>(bits));
    check_like_printf(ingot_runtime::reinterpret<double>(bits >> (i % 64)));
    check_like_printf(ingot_runtime::reinterpret<float>(static_cast<std::uint32_t>(bits)));
    check_like_printf(std::ldexp(static_cast<double>(bits % 4000000), -(i % 24)));  // Many are ties.
  }
}

}  // namespace
