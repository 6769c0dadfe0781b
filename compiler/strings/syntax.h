// Regular expressions in RE2's syntax, as trees.
#pragma once

#include <string_view>
#include <vector>

#include "compiler/strings/characters.h"

namespace ingot::strings {

struct Regex {
  enum class Kind : std::uint8_t { characters, sequence, choice, repeat, assertion };
  enum class Place : std::uint8_t { text_start, text_end, line_start, line_end, word_edge, no_word_edge };

  Kind kind = Kind::sequence;
  std::vector<Regex> parts;
  CharacterSet characters;
  int least = 0, most = 0;  // Of a repeat, where -1 is no limit.
  bool is_greedy = true;
  Place place = Place::text_start;
};

Regex parse_regex(std::string_view pattern);         // Throws an Error that says where it is wrong.
std::string literal_pattern(std::string_view text);  // One that matches just that.

}  // namespace ingot::strings
