// Sets of Unicode characters, and their cases.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace ingot::strings {

inline constexpr std::int32_t kLastCharacter = 0x10ffff;

using CharacterPairs = std::vector<std::pair<std::int32_t, std::int32_t>>;
using CharacterSet = CharacterPairs;  // The first and the last of each range.

CharacterSet tidied(CharacterSet set);  // Ascending, with a gap between any two ranges.
CharacterSet complement(const CharacterSet& set);
CharacterSet in_any_case(CharacterSet set);
std::optional<CharacterSet> general_category(std::string_view name);  // Such as "L" or "Nd".

// Each character that has another in that case, and that one. They are ascending.
const CharacterPairs& case_changes(bool to_upper);

}  // namespace ingot::strings
