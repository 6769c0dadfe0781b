// The storage types, whose elements each lie in the low bits of a byte. The floats are read as f32 and the integers as
// 8 bits. Narrowing a float rounds to nearest, ties to even, and narrowing an integer wraps.
#pragma once

#include "arithmetic.h"

namespace ingot_runtime {
namespace {

// Highest is the code of the largest finite value, and Overflow what a larger one becomes.
template <int Width, int FractionBits, int Bias, uint32_t Highest, uint32_t Overflow, uint32_t Nan>
struct SmallFloat {
  static constexpr uint32_t kSign = 1U << (Width - 1);
  static constexpr bool kOneZero = Overflow == kSign;  // NaN has the place of -0.
  static constexpr int kDropped = 23 - FractionBits;
  static constexpr uint32_t kBiasChange = (127U - Bias) << 23;
  static constexpr float kLeastNormal = 1.0F / static_cast<float>(1 << (Bias - 1));
  static constexpr float kLeast = kLeastNormal / static_cast<float>(1 << FractionBits);

  template <typename V>
  INGOT_DEVICE INGOT_INLINE static With<V, float> decode(V stored) {
    using Floats = With<V, float>;
    using Words = With<V, uint32_t>;
    const Words bits = convert<uint32_t>(stored), magnitude = bits & (kSign - 1);
    const Floats tiny = convert<float>(convert<int32_t>(magnitude)) * kLeast;
    const auto normal = reinterpret<Floats>((magnitude << kDropped) + kBiasChange);
    Floats value = where(less(magnitude, filled<Words>(1U << FractionBits)), tiny, normal);
    if constexpr (kOneZero) value = where(equal(bits, filled<Words>(Nan)), filled<Floats>(kNan), value);
    value = where(greater(magnitude, filled<Words>(Highest)), filled<Floats>(kNan), value);
    if constexpr (Overflow > Highest && Overflow != Nan)
      value = where(equal(magnitude, filled<Words>(Overflow)), filled<Floats>(kInfinity), value);
    return reinterpret<Floats>(reinterpret<Words>(value) | ((bits & kSign) << (32 - Width)));
  }

  template <typename V>
  INGOT_DEVICE INGOT_INLINE static With<V, uint8_t> encode(V value) {
    using Words = Bits<V>;
    const Words magnitude = reinterpret<Words>(abs(value));
    // Adding this leaves a subnormal's rounded fraction in the low bits.
    const V anchor = filled<V>(kLeast * 0x1p23F);
    const Words tiny = reinterpret<Words>(abs(value) + anchor) - reinterpret<Words>(anchor);
    const Words halves = (1U << (kDropped - 1)) - 1 + ((magnitude >> kDropped) & 1U);
    const Words normal = minimum((magnitude - kBiasChange + halves) >> kDropped, filled<Words>(Overflow));
    const Words finite = where(less(abs(value), filled<V>(kLeastNormal)), tiny, normal);
    Words sign = (reinterpret<Words>(value) >> (32 - Width)) & kSign;
    if constexpr (kOneZero) sign = where(equal(finite, Words{}), Words{}, sign);
    return convert<uint8_t>(where(isnan(value), filled<Words>(Nan) ^ (kOneZero ? Words{} : sign), finite | sign));
  }
};

#define INGOT_SMALL_FLOAT(name, ...)                                                  \
  INGOT_CONVERSION(from_##name, float) { return SmallFloat<__VA_ARGS__>::decode(a); } \
  INGOT_CONVERSION(to_##name, uint8_t) { return SmallFloat<__VA_ARGS__>::encode(a); }

INGOT_SMALL_FLOAT(f8e4m3fn, 8, 3, 7, 0x7e, 0x7f, 0x7f)
INGOT_SMALL_FLOAT(f8e4m3fnuz, 8, 3, 8, 0x7f, 0x80, 0x80)
INGOT_SMALL_FLOAT(f8e5m2, 8, 2, 15, 0x7b, 0x7c, 0x7e)
INGOT_SMALL_FLOAT(f8e5m2fnuz, 8, 2, 16, 0x7f, 0x80, 0x80)
// This has no NaN, which becomes the zero of the other sign, as in the ml_dtypes package.
INGOT_SMALL_FLOAT(f4e2m1, 4, 1, 1, 7, 7, 8)

// Powers of two from 2^-127, which is subnormal in f32, and NaN. Ties round upwards.
INGOT_CONVERSION(from_f8e8m0, float) {
  using Words = With<V, uint32_t>;
  const Words code = convert<uint32_t>(a);
  const auto at_end = logical_or(equal(code, Words{}), equal(code, filled<Words>(0xff)));
  return reinterpret<With<V, float>>((code << 23) | where(at_end, filled<Words>(0x400000), Words{}));
}

INGOT_CONVERSION(to_f8e8m0, uint8_t) {
  using Words = Bits<V>;
  const Words bits = reinterpret<Words>(a);
  const Words nearest = where(less(bits, filled<Words>(0x600000)), Words{}, (bits + 0x400000U) >> 23);
  return convert<uint8_t>(where(less(bits - 1U, filled<Words>(0x7f800000)), nearest, filled<Words>(0xff)));
}

template <int Width, typename V>
INGOT_FUNCTION With<V, uint8_t> low_bits(V a) {
  return bitwise_and(convert<uint8_t>(a), filled<With<V, uint8_t>>((1 << Width) - 1));
}

template <int Width, typename V>
INGOT_FUNCTION With<V, int8_t> sign_extended(V a) {
  const V sign = filled<V>(1 << (Width - 1));
  return convert<int8_t>(subtract(bitwise_xor(low_bits<Width>(a), sign), sign));
}

INGOT_CONVERSION(from_i4, int8_t) { return sign_extended<4>(a); }
INGOT_CONVERSION(from_u4, uint8_t) { return low_bits<4>(a); }
INGOT_CONVERSION(from_i2, int8_t) { return sign_extended<2>(a); }
INGOT_CONVERSION(from_u2, uint8_t) { return low_bits<2>(a); }
INGOT_CONVERSION(to_i4, uint8_t) { return low_bits<4>(a); }
INGOT_CONVERSION(to_u4, uint8_t) { return low_bits<4>(a); }
INGOT_CONVERSION(to_i2, uint8_t) { return low_bits<2>(a); }
INGOT_CONVERSION(to_u2, uint8_t) { return low_bits<2>(a); }

}  // namespace
}  // namespace ingot_runtime
