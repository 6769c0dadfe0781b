#include "compiler/support/text.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <glib.h>

#include <algorithm>

namespace ingot {

Character first_character(std::string_view text) {
  if (text.starts_with('\0')) return {0, 1};
  const gunichar code = g_utf8_get_char_validated(text.data(), static_cast<gssize>(text.size()));
  return g_unichar_validate(code) != 0 ? Character{code, g_unichar_to_utf8(code, nullptr)} : Character{};
}

void append_character(std::string& text, char32_t code) {
  char bytes[6];
  text.append(bytes, g_unichar_to_utf8(g_unichar_validate(code) != 0 ? code : U'\ufffd', bytes));
}

std::size_t width_of(std::string_view text) {
  std::size_t width = 0;
  for (Character next; !text.empty(); text.remove_prefix(std::max(next.length, 1))) {
    next = first_character(text);
    width += g_unichar_iszerowidth(next.code) != 0 ? 0 : 1 + g_unichar_iswide(next.code);
  }
  return width;
}

std::string printable(std::string_view text, std::string_view kept) {
  std::string result;
  while (!text.empty()) {
    const auto [code, length] = first_character(text);
    // XML forbids the last two.
    const bool shows = (length > 0 && g_unichar_iscntrl(code) == 0 && code != 0xfffe && code != 0xffff) ||
                       kept.find(text[0]) != std::string_view::npos;
    result += shows ? text.substr(0, length) : fmt::format("\\x{:02x}", static_cast<unsigned char>(text[0]));
    text.remove_prefix(shows ? length : 1);
  }
  return result;
}

bool fits_pattern(std::string_view pattern, std::string_view name) {
  std::size_t star = pattern.find('*');
  if (star == std::string_view::npos) return pattern == name;
  if (!name.starts_with(pattern.substr(0, star))) return false;
  // Each piece between two stars may as well take the first place where it fits.
  for (std::size_t used = star;;) {
    name.remove_prefix(used);
    pattern.remove_prefix(star + 1);
    star = pattern.find('*');
    if (star == std::string_view::npos) return name.ends_with(pattern);
    const std::size_t found = name.find(pattern.substr(0, star));
    if (found == std::string_view::npos) return false;
    used = found + star;
  }
}

std::string count_of(std::int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string join(const std::vector<std::string>& items, std::string_view separator) {
  return fmt::format("{}", fmt::join(items, separator));
}

void add_once(std::vector<std::string>& names, const std::string& name) {
  if (std::ranges::find(names, name) == names.end()) names.push_back(name);
}

}  // namespace ingot
