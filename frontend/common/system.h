// What differs between systems in reading files. Paths are UTF-8 strings on all of them.
#pragma once

#include <filesystem>
#include <string_view>

namespace ingot {

#ifdef _WIN32
inline constexpr bool kOnWindows = true;
#else
inline constexpr bool kOnWindows = false;
#endif

// Absolute, with every link followed. Empty if there is no such file.
std::filesystem::path real_path(const std::filesystem::path& path);

// Takes the pages of a mapped file out of the process's memory.
void drop_pages(std::string_view mapped);

}  // namespace ingot
