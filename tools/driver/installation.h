// Finds Ingot's other parts, in a build folder as in an installed one.
#pragma once

#include <string>

namespace ingot {

// The path of a part such as lib/libingot.so. If it is missing, the Error says that `user` needs it.
std::string installed_file(const std::string& part, const std::string& user);

}  // namespace ingot
