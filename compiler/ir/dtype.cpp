#include "compiler/ir/dtype.h"

#include <array>

namespace ingot {
namespace {

struct Row {
  std::string_view name;
  std::int64_t size;
};

// In the order of DType.
constexpr std::array<Row, 13> kRows = {{{"f16", 2},
                                        {"bf16", 2},
                                        {"f32", 4},
                                        {"f64", 8},
                                        {"i8", 1},
                                        {"i16", 2},
                                        {"i32", 4},
                                        {"i64", 8},
                                        {"u8", 1},
                                        {"u16", 2},
                                        {"u32", 4},
                                        {"u64", 8},
                                        {"bool", 1}}};

}  // namespace

std::string_view name_of(DType dtype) { return kRows[static_cast<std::size_t>(dtype)].name; }
std::int64_t size_of(DType dtype) { return kRows[static_cast<std::size_t>(dtype)].size; }

std::optional<DType> parse_dtype(std::string_view name) {
  for (std::size_t i = 0; i < kRows.size(); ++i) {
    if (kRows[i].name == name) return static_cast<DType>(i);
  }
  return std::nullopt;
}

std::int64_t lowest_integer(DType dtype) {
  return is_signed(dtype) ? -static_cast<std::int64_t>(highest_integer(dtype)) - 1 : 0;
}

std::uint64_t highest_integer(DType dtype) {
  if (dtype == DType::boolean) return 1;
  return ~std::uint64_t{0} >> (64 - 8 * size_of(dtype) + (is_signed(dtype) ? 1 : 0));
}

}  // namespace ingot
