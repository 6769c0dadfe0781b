#include "frontend/common/command_line.h"

#include <fmt/core.h>
#include <glib.h>

#include <algorithm>

#include "frontend/common/system.h"

namespace ingot {

std::string shell_word(const std::string& text) {
  const auto is_plain = [](unsigned char c) {
    return g_ascii_isalnum(c) || c >= 0x80 || std::string_view("_-+=.,:/@%").find(c) != std::string_view::npos;
  };
  if (!text.empty() && std::ranges::all_of(text, is_plain)) return text;
  // Both of Windows' shells take double quotes.
  if (kOnWindows && text.find('"') == std::string::npos) return '"' + text + '"';
  g_autofree char* quoted = g_shell_quote(text.c_str());
  return quoted;
}

std::string as_flag(const Setting& setting) {
  const auto& [option, key, value] = setting;
  const std::string given = (key.empty() ? "" : shell_word(key) + (value.empty() ? "" : "=")) + value;
  return fmt::format("{}{}{}", option == Option::folder ? "-o" : fmt::format("--{}", name_of(option)),
                     given.empty() ? "" : " ", given);
}

}  // namespace ingot
