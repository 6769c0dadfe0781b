// UTF-8 text, and lists of names.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace ingot {

// The character at the front of `text`. Its length is 0 if the bytes there are not UTF-8.
struct Character {
  char32_t code = 0;
  int length = 0;
};
Character first_character(std::string_view text);
void append_character(std::string& text, char32_t code);
std::size_t width_of(std::string_view text);  // The columns that it takes on a terminal.

// Valid UTF-8 with no control characters but those `kept`: other bytes are written as \xNN. Every name from a model
// goes through this, so that none can send escape sequences to a terminal.
std::string printable(std::string_view text, std::string_view kept = {});

bool fits_pattern(std::string_view pattern, std::string_view name);  // A * in it stands for any text.

std::string count_of(std::int64_t count, std::string_view noun);  // "1 kernel", "3 kernels"
std::string join(const std::vector<std::string>& items, std::string_view separator = ", ");
void add_once(std::vector<std::string>& names, const std::string& name);

}  // namespace ingot
