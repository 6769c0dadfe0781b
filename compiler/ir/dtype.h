// Element types.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace ingot {

// Those after bool are storage types, which can be moved and cast but not computed with. Each of their elements takes
// a byte, and lies in its low bits, except that a string is a handle of eight.
// clang-format off
enum class DType : std::uint8_t {
  f16, bf16, f32, f64, i8, i16, i32, i64, u8, u16, u32, u64, boolean,
  f8e4m3fn, f8e4m3fnuz, f8e5m2, f8e5m2fnuz, f8e8m0, f4e2m1, i4, u4, i2, u2, string,
};
// clang-format on
inline constexpr int kDTypeCount = static_cast<int>(DType::string) + 1;

std::string_view name_of(DType dtype);  // "f32", "bool"
std::optional<DType> parse_dtype(std::string_view name);
std::int64_t size_of(DType dtype);  // In bytes.
int bits_of(DType dtype);           // How many of an element's bits count. All 8 of a bool do.

// None of these four holds for a storage type.
inline bool is_float(DType dtype) { return dtype <= DType::f64; }
inline bool is_signed(DType dtype) { return dtype >= DType::i8 && dtype <= DType::i64; }
inline bool is_unsigned(DType dtype) { return dtype >= DType::u8 && dtype <= DType::u64; }
inline bool is_integer(DType dtype) { return is_signed(dtype) || is_unsigned(dtype); }

inline bool is_half(DType dtype) { return dtype == DType::f16 || dtype == DType::bf16; }
inline bool is_storage_type(DType dtype) { return dtype > DType::boolean; }
// What a storage type's elements are read as: f32, i8 or u8. Any other type is itself, as a string is.
DType decoded_dtype(DType dtype);
inline bool holds_reals(DType dtype) { return is_float(decoded_dtype(dtype)); }

// The range of bool, or of a type that holds integers.
std::int64_t lowest_integer(DType dtype);
std::uint64_t highest_integer(DType dtype);

}  // namespace ingot
