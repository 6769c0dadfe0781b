#include "compiler/strings/characters.h"

#include <glib.h>

#include <algorithm>
#include <array>

namespace ingot::strings {

CharacterSet tidied(CharacterSet set) {
  std::ranges::sort(set);
  CharacterSet merged;
  for (const auto& [first, last] : set) {
    if (merged.empty() || first > merged.back().second + 1) merged.emplace_back(first, last);
    merged.back().second = std::max(merged.back().second, last);
  }
  return merged;
}

CharacterSet complement(const CharacterSet& set) {
  CharacterSet rest;
  std::int32_t next = 0;
  for (const auto& [first, last] : tidied(set)) {
    if (first > next) rest.emplace_back(next, first - 1);
    next = last + 1;
  }
  if (next <= kLastCharacter) rest.emplace_back(next, kLastCharacter);
  return rest;
}

CharacterSet in_any_case(CharacterSet set) {
  // Some letters have three forms, as K has with the kelvin sign.
  for (const bool to_upper : {false, true, false}) {
    const CharacterSet known = set = tidied(std::move(set));
    const auto has = [&](std::int32_t code) {
      const auto range = std::ranges::lower_bound(known, code, {}, &CharacterSet::value_type::second);
      return range != known.end() && range->first <= code;
    };
    for (const auto& [from, to] : case_changes(to_upper)) {
      // The Turkish dotted and dotless i fold to no other letter.
      if (from != 0x130 && from != 0x131 && has(from) != has(to)) set.insert(set.end(), {{from, from}, {to, to}});
    }
  }
  return tidied(std::move(set));
}

std::optional<CharacterSet> general_category(std::string_view name) {
  // In the order of GUnicodeType. RE2 has no name for what is unassigned.
  static constexpr std::array<std::string_view, 30> kNames = {
      "Cc", "Cf", "",   "Co", "Cs", "Ll", "Lm", "Lo", "Lt", "Lu", "Mc", "Me", "Mn", "Nd", "Nl",
      "No", "Pc", "Pd", "Pe", "Pf", "Pi", "Po", "Ps", "Sc", "Sk", "Sm", "So", "Zl", "Zp", "Zs"};
  static const auto sets = [] {
    std::array<CharacterSet, kNames.size()> all;
    for (std::int32_t code = 0; code <= kLastCharacter; ++code) {
      CharacterSet& set = all.at(g_unichar_type(code));
      if (set.empty() || set.back().second != code - 1) set.emplace_back(code, code);
      set.back().second = code;
    }
    return all;
  }();
  if (name == "Any") return complement({});
  CharacterSet set;
  for (std::size_t i = 0; i < kNames.size(); ++i) {
    if (!name.empty() && kNames[i].starts_with(name)) set.insert(set.end(), sets[i].begin(), sets[i].end());
  }
  return set.empty() ? std::nullopt : std::optional(tidied(set));
}

const CharacterPairs& case_changes(bool to_upper) {
  static const auto changes = [] {
    std::array<CharacterPairs, 2> both;
    for (std::int32_t code = 0; code < 0x20000; ++code) {
      for (const int side : {0, 1}) {
        const auto other = static_cast<std::int32_t>(side == 0 ? g_unichar_tolower(code) : g_unichar_toupper(code));
        if (other != code && other != 0) both[side].emplace_back(code, other);
      }
    }
    return both;
  }();
  return changes[to_upper ? 1 : 0];
}

}  // namespace ingot::strings
