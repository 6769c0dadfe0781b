// The headers against which a CUDA library is built to run on the emulator.
#pragma once

#include <map>
#include <string_view>

#include "codegen/generate.h"

namespace ingot {

// Their paths are under "emulator/", which must be on the include path. They leave the symbols ingot_emulator_*
// undefined, and every program that links the driver exports those.
std::vector<GeneratedFile> emulator_headers();

// The same by bare name. The build generates the definition.
std::map<std::string, std::string_view> emulator_header_texts();

}  // namespace ingot
