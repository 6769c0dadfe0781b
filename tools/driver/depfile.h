// Dependency files, in the form that Make, Ninja, CMake and Meson read.
#pragma once

#include <string>
#include <vector>

namespace ingot {

// One rule that makes all the targets depend on all the sources, and an empty rule for each source, so that a build
// goes on when one is deleted. Throws an Error for a path that the format cannot hold.
std::string depfile_text(const std::vector<std::string>& targets, const std::vector<std::string>& sources);

}  // namespace ingot
