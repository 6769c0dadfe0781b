// Finds Ingot's other parts, in a build folder as in an installed one.
#pragma once

#include <optional>
#include <string>

namespace ingot {

// The path of a part such as lib/libingot.so. If it is missing, the Error says that `user` needs it.
std::string installed_file(const std::string& part, const std::string& user);

// The compiler of the `ziglang` package, if Ingot is a Python package beside that.
std::optional<std::string> zig_beside_package();

}  // namespace ingot
