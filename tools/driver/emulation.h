// The headers against which a CUDA library is built to run on the emulator.
#pragma once

#include <map>
#include <string>

namespace ingot {

// By bare name. They leave the symbols ingot_emulator_* undefined. The build generates the definition.
std::map<std::string, std::string_view> emulator_header_texts();

}  // namespace ingot
