// Element types.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace ingot {

enum class DType : std::uint8_t { f16, bf16, f32, f64, i8, i16, i32, i64, u8, u16, u32, u64, boolean };

std::string_view name_of(DType dtype);  // "f32", "bool"
std::optional<DType> parse_dtype(std::string_view name);
std::int64_t size_of(DType dtype);  // In bytes.

inline bool is_float(DType dtype) { return dtype <= DType::f64; }
inline bool is_signed(DType dtype) { return dtype >= DType::i8 && dtype <= DType::i64; }
inline bool is_unsigned(DType dtype) { return dtype >= DType::u8 && dtype <= DType::u64; }
inline bool is_integer(DType dtype) { return is_signed(dtype) || is_unsigned(dtype); }

// The range of an integer type or of bool.
std::int64_t lowest_integer(DType dtype);
std::uint64_t highest_integer(DType dtype);

}  // namespace ingot
