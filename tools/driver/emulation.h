// The headers against which a CUDA library is built to run on the emulator.
#pragma once

#include "codegen/generate.h"

namespace ingot {

// Their paths are under "emulator/", which must be on the include path. They leave the symbols ingot_emulator_*
// undefined, and every program that links the driver exports those.
std::vector<GeneratedFile> emulator_headers();

}  // namespace ingot
