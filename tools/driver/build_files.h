// The CMake files that let a folder of generated sources build on a machine without Ingot.
#pragma once

#include "codegen/generate.h"

namespace ingot {

// `cpu` is one of cpu_names().
std::vector<GeneratedFile> build_files(const GeneratedLibrary& library, const std::string& name,
                                       const std::string& cpu);

}  // namespace ingot
