#include "frontend/language/text/number.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <limits>

#include "compiler/interpreter/declared_constant.h"
#include "frontend/language/text/source.h"

namespace ingot::text {
namespace {

using Wide = __int128;

Wide wide(const Number& number) { return number.negative ? -Wide(number.magnitude) : Wide(number.magnitude); }

template <typename T, typename... Options>
std::errc read_whole(std::string_view text, T& value, Options... options) {
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value, options...);
  return end == text.data() + text.size() ? error : std::errc::invalid_argument;
}

// Whether digits that are out of a double's range are too small for it, rather than too large.
bool underflows(std::string_view digits) {
  const std::size_t exponent = digits.find_first_of("eE");
  if (exponent != std::string_view::npos) return digits[exponent + 1] == '-';
  return digits.find_first_not_of('0') == digits.find('.');
}

std::optional<Number> parse_unsigned(std::string_view text) {
  if (text == "inf") return Number::of_real(std::numeric_limits<double>::infinity());
  if (text == "nan") return Number::of_real(std::numeric_limits<double>::quiet_NaN());
  if (text.empty() || (text[0] != '.' && (text[0] < '0' || text[0] > '9')) || text.ends_with('_')) return {};
  std::string digits(text);
  std::erase(digits, '_');
  const bool hexadecimal = digits.starts_with("0x") || digits.starts_with("0X");
  std::uint64_t magnitude = 0;
  if (read_whole(std::string_view(digits).substr(hexadecimal ? 2 : 0), magnitude, hexadecimal ? 16 : 10) ==
      std::errc()) {
    return Number::of_magnitude(magnitude);
  }
  double real = 0;
  const std::errc error = read_whole(digits, real);
  if (error == std::errc::invalid_argument) return {};
  if (error != std::errc()) real = underflows(digits) ? 0 : std::numeric_limits<double>::infinity();
  Number number = Number::of_real(real);
  if (float single = 0; read_whole(digits, single) == std::errc()) number.single = single;
  return number;
}

template <typename T>
std::optional<Number> fold_comparison(std::string_view symbol, T a, T b) {
  if (symbol == "==") return Number::of_flag(a == b);
  if (symbol == "!=") return Number::of_flag(a != b);
  if (symbol == "<") return Number::of_flag(a < b);
  if (symbol == "<=") return Number::of_flag(a <= b);
  if (symbol == ">") return Number::of_flag(a > b);
  if (symbol == ">=") return Number::of_flag(a >= b);
  return {};
}

std::optional<Number> fold_reals(std::string_view symbol, double a, double b) {
  if (symbol == "+") return Number::of_real(a + b);
  if (symbol == "-") return Number::of_real(a - b);
  if (symbol == "*") return Number::of_real(a * b);
  if (symbol == "/") return Number::of_real(a / b);
  if (symbol == "**") return Number::of_real(std::pow(a, b));
  if ((symbol == "%" || symbol == "//") && b != 0) {
    double rest = std::fmod(a, b);
    if (rest != 0 && (rest < 0) != (b < 0)) rest += b;
    return Number::of_real(symbol == "%" ? rest : std::round((a - rest) / b));
  }
  return fold_comparison(symbol, a, b);
}

[[noreturn]] void too_large() {
  throw Mistake("this integer needs more than 64 bits", "write one of its parts as a real, such as 2.0");
}

Number narrowed(Wide value) {
  const Wide magnitude = value < 0 ? -value : value;
  if (magnitude >> 64 != 0) too_large();
  const Number number = Number::of_magnitude(static_cast<std::uint64_t>(magnitude));
  return value < 0 ? number.negated() : number;
}

Wide product(Wide a, Wide b) {
  std::uint64_t magnitude = 0;
  if (__builtin_mul_overflow(narrowed(a).magnitude, narrowed(b).magnitude, &magnitude)) too_large();
  return a * b;
}

std::optional<Number> fold_integers(std::string_view symbol, Wide a, Wide b) {
  if (symbol == "+") return narrowed(a + b);
  if (symbol == "-") return narrowed(a - b);
  if (symbol == "*") return narrowed(product(a, b));
  if (symbol == "&") return narrowed(a & b);
  if (symbol == "|") return narrowed(a | b);
  if (symbol == "^") return narrowed(a ^ b);
  if (symbol == "<<" && b >= 0 && b < 64) return narrowed(product(a, Wide(1) << b));
  if (symbol == ">>" && b >= 0 && b < 64) return narrowed(a >> b);
  if ((symbol == "%" || symbol == "//") && b != 0) {
    const Wide quotient = a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0);
    return narrowed(symbol == "//" ? quotient : a - quotient * b);
  }
  if (symbol == "**" && b >= 0) {
    Wide power = 1;
    // Past 64 factors the result has overflowed, unless it is 0, 1 or -1, where only parity matters.
    for (Wide factors = b > 66 ? 66 + b % 2 : b; factors > 0; --factors) power = product(power, a);
    return narrowed(power);
  }
  if (symbol == "/" || symbol == "**") return fold_reals(symbol, static_cast<double>(a), static_cast<double>(b));
  return fold_comparison(symbol, a, b);
}

}  // namespace

Number Number::of_flag(bool value) {
  Number number = of_magnitude(value ? 1 : 0);
  number.kind = Kind::boolean;
  return number;
}

Number Number::of_integer(std::int64_t value) { return narrowed(value); }

Number Number::of_magnitude(std::uint64_t magnitude) {
  return {Kind::integer, false, static_cast<float>(magnitude), magnitude, static_cast<double>(magnitude)};
}

Number Number::of_real(double value) { return {Kind::real, false, static_cast<float>(value), 0, value}; }

Number Number::negated() const { return {kind, !negative, -single, magnitude, -real}; }

std::optional<std::int64_t> Number::as_integer() const {
  const Wide value = wide(*this);
  if (kind != Kind::integer || value != static_cast<std::int64_t>(value)) return {};
  return static_cast<std::int64_t>(value);
}

DType Number::suggested_dtype() const {
  if (kind == Kind::integer) return as_integer() || negative ? DType::i64 : DType::u64;
  return kind == Kind::real ? DType::f32 : DType::boolean;
}

std::optional<Number> parse_number(std::string_view text) {
  if (text == "true" || text == "false") return Number::of_flag(text == "true");
  const bool negative = text.starts_with('-');
  const std::optional<Number> number = parse_unsigned(text.substr(negative ? 1 : 0));
  return number && negative ? number->negated() : number;
}

std::string to_string(const Number& number) {
  if (number.kind == Number::Kind::boolean) return number.magnitude != 0 ? "true" : "false";
  if (number.kind == Number::Kind::integer) return fmt::format("{}{}", number.negative ? "-" : "", number.magnitude);
  const std::string digits = fmt::format("{}", number.real);
  return digits.find_first_not_of("-0123456789") == std::string::npos ? digits + ".0" : digits;
}

void store(const Number& number, Array& array, std::int64_t index) {
  const DType dtype = array.dtype();
  if (dtype == DType::string) throw Mistake(fmt::format("{} is not a string", to_string(number)), "put it in quotes");
  if (holds_reals(dtype)) {
    array.set_real(index, dtype == DType::f32 ? number.single : number.real);
    return;
  }
  Wide value = wide(number);
  if (number.kind == Number::Kind::real) {
    if (!std::isfinite(number.real) || number.real != std::floor(number.real)) {
      throw Mistake(fmt::format("{} is not a whole number, as {} needs", to_string(number), name_of(dtype)));
    }
    value = static_cast<Wide>(std::clamp(number.real, -1e30, 1e30));
  }
  if (value < lowest_integer(dtype) || value > highest_integer(dtype)) {
    throw Mistake(fmt::format("{} does not fit in {}", to_string(number), name_of(dtype)),
                  fmt::format("{} holds {} to {}", name_of(dtype), lowest_integer(dtype), highest_integer(dtype)));
  }
  array.set_integer(index, static_cast<std::int64_t>(value));
}

Array filled_array(const Number& number, DType dtype, const Ints& shape) {
  Array element(dtype, {});
  store(number, element, 0);
  return shape.empty() ? element : repeat_element(element, shape);
}

std::optional<Number> fold(std::string_view symbol, const Number& a, const Number& b) {
  if (a.kind == Number::Kind::boolean || b.kind == Number::Kind::boolean) {
    if (a.kind != b.kind) return {};
    if (symbol == "and" || symbol == "&") return Number::of_flag((a.magnitude & b.magnitude) != 0);
    if (symbol == "or" || symbol == "|") return Number::of_flag((a.magnitude | b.magnitude) != 0);
    return fold_comparison(symbol, a.magnitude, b.magnitude);
  }
  if (a.kind == Number::Kind::real || b.kind == Number::Kind::real) return fold_reals(symbol, a.real, b.real);
  return fold_integers(symbol, wide(a), wide(b));
}

}  // namespace ingot::text
