// The files that a captured model's program reads through the library, which go in the model's depfile.
#pragma once

#include <optional>
#include <set>
#include <string>

namespace ingot::v1::detail {

// It has no value in any other program.
inline std::optional<std::set<std::string>>& files_read() {
  static std::optional<std::set<std::string>> files;
  return files;
}

void note_file(const std::string& path);

}  // namespace ingot::v1::detail
