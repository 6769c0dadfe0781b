#include "codegen/kernel/code.h"

#include <cmath>
#include <limits>

#include "codegen/generate.h"
#include "codegen/kernel/kernel.h"

namespace ingot {
namespace {

// The keywords of C and C++, and the names that a program which includes a model's header may well have as macros.
constexpr std::string_view kReserved =
    " alignas alignof and and_eq asm auto bitand bitor bool break case catch char char8_t char16_t char32_t class compl"
    " concept const const_cast consteval constexpr constinit continue co_await co_return co_yield decltype default"
    " delete do double dynamic_cast else enum explicit export extern false float for friend goto if inline int long"
    " mutable namespace new noexcept not not_eq nullptr operator or or_eq private protected public register"
    " reinterpret_cast requires restrict return short signed sizeof static static_assert static_cast struct switch"
    " template this thread_local throw true try typedef typeid typename typeof typeof_unqual union unsigned using"
    " virtual void volatile wchar_t while xor xor_eq int8_t int16_t int32_t int64_t uint8_t uint16_t uint32_t uint64_t"
    " size_t NULL EOF NAN INFINITY I complex imaginary errno stdin stdout stderr linux unix i386 noreturn"
    " BUFSIZ EXIT_FAILURE EXIT_SUCCESS HUGE_VAL M_E M_PI ";

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_lower(char c) { return c >= 'a' && c <= 'z'; }
bool is_upper(char c) { return c >= 'A' && c <= 'Z'; }

}  // namespace

std::string to_identifier(const std::string& text) {
  std::string name;
  for (const char c : text) name += is_digit(c) || is_lower(c) || is_upper(c) ? c : '_';
  const bool compilers_own = name.size() > 1 && name[0] == '_' && (name[1] == '_' || is_upper(name[1]));
  if (name.empty() || is_digit(name[0]) || compilers_own) name.insert(0, name.empty() || name[0] == '_' ? "x" : "_");
  const bool limit_macro =
      is_upper(name[0]) && (name.ends_with("_MAX") || name.ends_with("_MIN") || name.ends_with("_WIDTH"));
  return limit_macro || kReserved.find(' ' + name + ' ') != std::string_view::npos ? name + '_' : name;
}

namespace codegen {

void CodeWriter::raw_line(std::string_view text) {
  text_.append(2 * (open_scopes_.size() - 1), ' ').append(text) += '\n';
}

void CodeWriter::comment(const std::string& text) {
  constexpr std::size_t kWidth = 112;
  std::string rest = comment_text(text);
  while (!rest.empty()) {
    const std::size_t space = rest.size() > kWidth ? rest.rfind(' ', kWidth) : std::string::npos;
    raw_line("// " + rest.substr(0, space));
    rest.erase(0, space == std::string::npos ? space : space + 1);
  }
}

void CodeWriter::block(const std::string& opening, const std::function<void()>& body, std::string_view closing) {
  raw_line(opening.empty() ? "{" : opening + " {");
  indented(body);
  line("}}{}", closing);
}

void CodeWriter::indented(const std::function<void()>& body) {
  open_scopes_.push_back(++scopes_made_);
  body();
  open_scopes_.pop_back();
}

std::string Identifiers::claim(const std::string& wanted) {
  const std::string stem = to_identifier(wanted);
  std::string name = stem;
  for (int suffix = 2; !taken_.insert(name).second; ++suffix) name = fmt::format("{}_{}", stem, suffix);
  return name;
}

const std::string& SymbolNames::operator()(const std::string& symbol) {
  const auto [entry, is_new] = names_.try_emplace(symbol);
  if (is_new)
    entry->second = is_local_name(symbol) ? symbol.substr(kLocalPrefix.size()) : identifiers_.claim("n_" + symbol);
  return entry->second;
}

std::string string_literal(std::string_view text) {
  std::string literal = "\"";
  for (const unsigned char c : text) {
    if (c == '"' || c == '\\' || c == '?') {
      literal += {'\\', static_cast<char>(c)};
    } else if (c == '\n') {
      literal += "\\n";
    } else {
      literal += c < ' ' || c > '~' ? fmt::format("\\{:03o}", c) : std::string(1, static_cast<char>(c));
    }
  }
  return literal + '"';
}

std::string comment_text(std::string_view text) {
  std::string safe;
  for (const unsigned char c : text) {
    // A backslash or its trigraph would splice the next line on, and bytes past ASCII may not be valid text.
    const char before = safe.empty() ? ' ' : safe.back();
    if ((before == '*' && c == '/') || (before == '/' && c == '*') || (before == '?' && c == '?')) safe += ' ';
    safe += c < ' ' || c > '~' || c == '\\' ? fmt::format("%{:02X}", c) : std::string(1, static_cast<char>(c));
  }
  return safe;
}

std::string scalar_literal(const Array& scalar) {
  const DType dtype = scalar.dtype();
  const std::string digits = element_to_string(scalar, 0);
  if (dtype == DType::boolean) return scalar.integer(0) != 0 ? "true" : "false";
  if (is_integer(dtype)) {
    const bool lowest = dtype == DType::i64 && scalar.integer(0) == std::numeric_limits<std::int64_t>::min();
    return fmt::format("{}{{{}{}}}", value_type(dtype), lowest ? "INT64_MIN" : digits, is_unsigned(dtype) ? "U" : "");
  }
  const double value = scalar.real(0);
  if (!std::isfinite(value)) {
    const char* name = std::isnan(value) ? "kNan" : value < 0 ? "-kInfinity" : "kInfinity";
    return dtype == DType::f64 ? fmt::format("double{{{}}}", name) : name;
  }
  return digits + (digits.find_first_of(".e") == std::string::npos ? ".0" : "") + (dtype == DType::f64 ? "" : "F");
}

std::string_view value_type(DType dtype) {
  // In the order of DType.
  static constexpr std::string_view kNames[] = {"float",    "float",    "float",   "double",  "int8_t",
                                                "int16_t",  "int32_t",  "int64_t", "uint8_t", "uint16_t",
                                                "uint32_t", "uint64_t", "bool"};
  return kNames[static_cast<std::size_t>(computed_dtype(dtype))];
}

std::string_view stored_type(DType dtype) { return value_type(stored_dtype(dtype)); }

}  // namespace codegen
}  // namespace ingot
