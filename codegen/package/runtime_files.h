// The text of the files in runtime/, by name. The build generates the definition.
#pragma once

#include <map>
#include <string>
#include <string_view>

namespace ingot {

const std::map<std::string, std::string_view>& runtime_files();

}  // namespace ingot
