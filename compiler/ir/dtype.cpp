#include "compiler/ir/dtype.h"

#include <array>

namespace ingot {
namespace {

struct Row {
  std::string_view name;
  int bits;
};

// In the order of DType.
// clang-format off
constexpr std::array<Row, kDTypeCount> kRows = {{
  {"f16", 16}, {"bf16", 16}, {"f32", 32}, {"f64", 64},
  {"i8", 8}, {"i16", 16}, {"i32", 32}, {"i64", 64},
  {"u8", 8}, {"u16", 16}, {"u32", 32}, {"u64", 64},
  {"bool", 8},
  {"f8e4m3fn", 8}, {"f8e4m3fnuz", 8}, {"f8e5m2", 8}, {"f8e5m2fnuz", 8}, {"f8e8m0", 8}, {"f4e2m1", 4},
  {"i4", 4}, {"u4", 4}, {"i2", 2}, {"u2", 2}, {"str", 64},
}};
// clang-format on

}  // namespace

std::string_view name_of(DType dtype) { return kRows[static_cast<std::size_t>(dtype)].name; }
int bits_of(DType dtype) { return kRows[static_cast<std::size_t>(dtype)].bits; }
std::int64_t size_of(DType dtype) { return (bits_of(dtype) + 7) / 8; }

std::optional<DType> parse_dtype(std::string_view name) {
  for (std::size_t i = 0; i < kRows.size(); ++i) {
    if (kRows[i].name == name) return static_cast<DType>(i);
  }
  return std::nullopt;
}

DType decoded_dtype(DType dtype) {
  if (!is_storage_type(dtype) || dtype == DType::string) return dtype;
  if (dtype <= DType::f4e2m1) return DType::f32;
  return dtype == DType::i4 || dtype == DType::i2 ? DType::i8 : DType::u8;
}

std::int64_t lowest_integer(DType dtype) {
  return is_signed(decoded_dtype(dtype)) ? -static_cast<std::int64_t>(highest_integer(dtype)) - 1 : 0;
}

std::uint64_t highest_integer(DType dtype) {
  if (dtype == DType::boolean) return 1;
  return ~std::uint64_t{0} >> (64 - bits_of(dtype) + (is_signed(decoded_dtype(dtype)) ? 1 : 0));
}

}  // namespace ingot
