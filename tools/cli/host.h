// What differs between systems in a program's arguments, its terminal and its crashes.
#pragma once

#include <cstdio>
#include <string>
#include <string_view>
#include <vector>

namespace ingot::cli {

// Makes the standard streams take UTF-8 as it is, and gives the arguments after the program's name, in UTF-8.
std::vector<std::string> start_program(int count, char** words);

bool is_terminal(std::FILE* stream);

// Has a crash of this thread, or of any with stack to spare, print kCrashMessage and exit with kBug.
void catch_crashes();

inline constexpr std::string_view kCrashMessage =
    "\ningot: internal error: Ingot or its generated code crashed\n"
    "    this is a bug in Ingot: please report it, with the model and the command\n";

}  // namespace ingot::cli
