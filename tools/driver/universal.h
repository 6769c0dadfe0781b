// Apple's universal files, which hold a library or a program for each of two architectures.
#pragma once

#include <string>
#include <string_view>

namespace ingot {

// What `lipo -create` does. Other systems seldom have that tool, and Zig has no such command.
void write_universal(const std::string& path, std::string_view x86_64, std::string_view arm64);

}  // namespace ingot
