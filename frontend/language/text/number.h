// Bare literals: numbers and flags that have no element type until they meet a tensor or a declaration.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "compiler/ir/array.h"

namespace ingot::text {

struct Number {
  enum class Kind : std::uint8_t { boolean, integer, real };

  Kind kind = Kind::integer;
  bool negative = false;        // Of an integer. With the magnitude, it covers both i64 and u64.
  float single = 0;             // Rounded once from the digits: going through `real` could round twice.
  std::uint64_t magnitude = 0;  // Of an integer or a flag.
  double real = 0;              // Set for every kind.

  static Number of_flag(bool value);
  static Number of_integer(std::int64_t value);
  static Number of_magnitude(std::uint64_t magnitude);
  static Number of_real(double value);

  Number negated() const;
  std::optional<std::int64_t> as_integer() const;  // If it is an integer within i64.
  DType suggested_dtype() const;                   // bool, i64 (u64 if it must be) or f32.
};

// Reads "12", "-0x1f", "1_000", "1.5e-3", "inf", "-nan" or "true", whatever the locale.
std::optional<Number> parse_number(std::string_view text);
std::string to_string(const Number& number);

// Sets one element. Throws a Mistake if an integer or bool element cannot hold the number exactly.
void store(const Number& number, Array& array, std::int64_t index);
Array filled_array(const Number& number, DType dtype, const Ints& shape);

// `a symbol b` for a binary operator of the language, or nothing if literals do not fold under it.
std::optional<Number> fold(std::string_view symbol, const Number& a, const Number& b);

}  // namespace ingot::text
