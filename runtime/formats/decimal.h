// Writes a float as printf's %g does. The C library's own may allocate, take a lock and follow the host's locale.
#pragma once

#include "../simd/vector.h"

namespace ingot_runtime {
namespace {

// The six digits nearest to a value, ties to even, and the power of ten of the first.
struct SixDigits {
  uint32_t digits;
  int exponent;
};

// For a finite value above zero. It is m * 2^e, which is a whole number, or else m * 5^-e with the point moved.
inline SixDigits six_digits(double value) {
  constexpr uint32_t kBase = 1000000000;
  const auto bits = reinterpret<uint64_t>(value);
  const int biased = static_cast<int>(bits >> 52), power = (biased > 0 ? biased : 1) - 1075;
  uint32_t words[86];  // Lowest first. The longest value has 767 digits.
  int count = 0;
  const auto extend = [&](uint64_t rest) {
    for (; rest != 0; rest /= kBase) words[count++] = static_cast<uint32_t>(rest % kBase);
  };
  extend((bits & (~uint64_t{0} >> 12)) | (biased > 0 ? uint64_t{1} << 52 : 0));
  for (int left = power < 0 ? -power : power; left > 0;) {
    uint64_t factor = 1, carry = 0;
    for (; left > 0 && factor < kBase; --left) factor *= power < 0 ? 5 : 2;
    for (int i = 0; i < count; ++i) {
      carry += words[i] * factor;
      words[i] = static_cast<uint32_t>(carry % kBase);
      carry /= kBase;
    }
    extend(carry);
  }

  // There are always 16 digits or more. Cut them down to seven, noting whether any that went was not zero.
  bool inexact = false;
  for (int i = 0; i < count - 2; ++i) inexact = inexact || words[i] != 0;
  uint64_t top = uint64_t{words[count - 1]} * kBase + words[count - 2];
  int exponent = 9 * (count - 2) + (power < 0 ? power : 0) + 6;
  for (; top >= 10000000; top /= 10, ++exponent) inexact = inexact || top % 10 != 0;
  const auto digits = static_cast<uint32_t>((top + (inexact || top / 10 % 2 != 0 ? 5 : 4)) / 10);
  return digits == 1000000 ? SixDigits{100000, exponent + 1} : SixDigits{digits, exponent};
}

// Returns the end of the text, which takes at most 13 characters. A NaN is written with no sign.
inline char* write_real(double value, char* out) {
  const auto put = [&](const char* text) {
    while (*text != '\0') *out++ = *text++;
    return out;
  };
  if (__builtin_isnan(value)) return put("nan");
  if (__builtin_signbit(value)) put("-");
  if (__builtin_isinf(value)) return put("inf");
  // By its bits, since a subnormal compares equal to zero where they are flushed.
  if (reinterpret<uint64_t>(value) << 1 == 0) return put("0");

  auto [digits, exponent] = six_digits(__builtin_fabs(value));
  const bool scientific = exponent < -4 || exponent > 5;
  int before_point = scientific ? 1 : exponent + 1;
  if (before_point <= 0) put("0.");
  for (int zeros = -before_point; zeros > 0; --zeros) put("0");
  for (uint32_t unit = 100000; digits != 0 || before_point > 0; unit /= 10) {
    *out++ = static_cast<char>('0' + digits / unit);
    digits %= unit;
    if (--before_point == 0 && digits != 0) put(".");
  }
  if (!scientific) return out;
  put(exponent < 0 ? "e-" : "e+");
  const int size = exponent < 0 ? -exponent : exponent;
  for (int unit = size >= 100 ? 100 : 10; unit > 0; unit /= 10) *out++ = static_cast<char>('0' + size / unit % 10);
  return out;
}

}  // namespace
}  // namespace ingot_runtime
