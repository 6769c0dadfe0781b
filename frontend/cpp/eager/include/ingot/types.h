// Element types, shapes and the one exception.
#pragma once

#include <cstdint>
#include <stdexcept>
#include <type_traits>
#include <vector>

#define INGOT_API __attribute__((visibility("default")))

// Inside the library these names must stay apart from the compiler's own. The symbols are the same either way.
#ifdef INGOT_BUILDING_LIBRARY
#define INGOT_NAMESPACE ingot::v1
#else
#define INGOT_NAMESPACE ingot::inline v1
#endif

namespace INGOT_NAMESPACE {

// Those after `boolean` are storage types, which can be moved and cast but not computed with.
// clang-format off
enum class DType : std::uint8_t {
  f16, bf16, f32, f64, i8, i16, i32, i64, u8, u16, u32, u64, boolean,
  f8e4m3fn, f8e4m3fnuz, f8e5m2, f8e5m2fnuz, f8e8m0, f4e2m1, i4, u4, i2, u2,
};
// clang-format on

using Shape = std::vector<std::int64_t>;

// what() says what is wrong, and often what to do.
class INGOT_API Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

template <typename T>
concept Number = std::is_arithmetic_v<T> && sizeof(T) <= sizeof(double);

template <Number T>
constexpr DType dtype_of() {
  constexpr int kWidth = sizeof(T) == 1 ? 0 : sizeof(T) == 2 ? 1 : sizeof(T) == 4 ? 2 : 3;
  const DType narrowest = std::is_floating_point_v<T> ? DType::f16 : std::is_signed_v<T> ? DType::i8 : DType::u8;
  return std::is_same_v<T, bool> ? DType::boolean : static_cast<DType>(static_cast<int>(narrowest) + kWidth);
}

}  // namespace INGOT_NAMESPACE
