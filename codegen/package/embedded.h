// Files that are built into Ingot as text, by their paths within their folder. tools/cmake/embed.cmake defines these.
#pragma once

#include <map>
#include <string>
#include <string_view>

namespace ingot {

using EmbeddedFiles = std::map<std::string, std::string_view>;

const EmbeddedFiles& runtime_files();     // runtime/, which ships inside generated folders.
const EmbeddedFiles& emulator_headers();  // tools/emulator/include, which stands in for CUDA's headers.

}  // namespace ingot
