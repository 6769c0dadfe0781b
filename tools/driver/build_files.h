// The CMake files that let a folder of generated sources build on a machine without Ingot.
#pragma once

#include "tools/driver/build.h"

namespace ingot {

std::vector<GeneratedFile> build_files(const GeneratedLibrary& library, const std::string& name,
                                       const BuildOptions& options);

}  // namespace ingot
