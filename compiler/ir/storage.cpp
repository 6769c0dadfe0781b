#include "compiler/ir/storage.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

namespace ingot {
namespace {

constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

struct Format {
  int fraction_bits;
  int bias;
  int highest;   // The code of the largest finite value.
  int overflow;  // What a larger one becomes.
  int nan;
};

// The code of -0, which is NaN in the formats that have one zero.
constexpr int kMinusZero = 0x80;

// In the order of DType.
constexpr std::array<Format, 6> kFormats = {{
    {3, 7, 0x7e, 0x7f, 0x7f},
    {3, 8, 0x7f, kMinusZero, kMinusZero},
    {2, 15, 0x7b, 0x7c, 0x7e},
    {2, 16, 0x7f, kMinusZero, kMinusZero},
    {0, 127, 0xfe, 0xff, 0xff},
    {1, 1, 7, 7, 0},
}};

const Format& format_of(DType dtype) {
  return kFormats.at(static_cast<std::size_t>(dtype) - static_cast<std::size_t>(DType::f8e4m3fn));
}

std::uint8_t encode_power_of_two(float value) {
  if (!(value > 0) || std::isinf(value)) return 0xff;
  int exponent = 0;
  const bool upwards = std::frexp(value, &exponent) >= 0.75F;
  return static_cast<std::uint8_t>(std::max(exponent + (upwards ? 127 : 126), 0));
}

}  // namespace

double decode_stored(DType dtype, std::uint8_t bits) {
  const int sign = 1 << (bits_of(dtype) - 1), magnitude = bits & (sign - 1);
  const bool negative = (bits & sign) != 0;
  if (!holds_reals(dtype)) return magnitude + (!negative ? 0 : is_signed(decoded_dtype(dtype)) ? -sign : sign);
  const Format& format = format_of(dtype);
  if (dtype == DType::f8e8m0) return bits == format.nan ? kNan : std::ldexp(1.0, bits - format.bias);
  if (format.nan == kMinusZero && bits == kMinusZero) return kNan;
  const int unit = 1 << format.fraction_bits, exponent = magnitude / unit;
  double value = std::ldexp(magnitude % unit + (exponent > 0 ? unit : 0),
                            std::max(exponent, 1) - format.bias - format.fraction_bits);
  if (magnitude > format.highest) value = magnitude == format.overflow && magnitude != format.nan ? HUGE_VAL : kNan;
  return negative ? -value : value;
}

std::uint8_t encode_stored(DType dtype, float value) {
  if (dtype == DType::f8e8m0) return encode_power_of_two(value);
  const Format& format = format_of(dtype);
  int code = std::isnan(value) ? format.nan : format.overflow;
  if (std::isfinite(value)) {
    const int exponent = std::max(value == 0 ? -format.bias : std::ilogb(value), 1 - format.bias);
    const double units = std::nearbyint(std::ldexp(std::abs(double{value}), format.fraction_bits - exponent));
    code = std::min(((exponent + format.bias - 1) << format.fraction_bits) + static_cast<int>(units), format.overflow);
  }
  // f4e2m1 has no NaN. The ml_dtypes package, which ONNX's cases come from, gives the zero of the other sign.
  const bool negative = std::signbit(value) != (dtype == DType::f4e2m1 && std::isnan(value));
  const bool has_sign = negative && (code != 0 || format.nan != kMinusZero);
  return static_cast<std::uint8_t>(code | (has_sign ? 1 << (bits_of(dtype) - 1) : 0));
}

double highest_stored(DType dtype) { return decode_stored(dtype, static_cast<std::uint8_t>(format_of(dtype).highest)); }

}  // namespace ingot
