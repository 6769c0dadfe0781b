// Every distinct string that an Array has held, for as long as the process runs. An element is a string's number, so
// arrays of strings are copied and compared as any others are. Threads may share it.
#pragma once

#include <cstdint>
#include <string_view>

namespace ingot {

std::uint64_t intern(std::string_view text);  // The empty string is 0.
std::string_view interned(std::uint64_t number);

}  // namespace ingot
