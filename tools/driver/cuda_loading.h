// Builds a CUDA library and loads it into this process, to run on a GPU or on the emulator.
#pragma once

#include "tools/driver/build.h"

namespace ingot {

// NVRTC compiles the kernels for the GPU that the options name, and their image is cached with the host code.
SharedObject load_for_gpu(const GeneratedLibrary& library, const std::string& name, const BuildOptions& options);

// The kernels are built as C++.
SharedObject load_for_emulator(GeneratedLibrary library, const BuildOptions& options);

}  // namespace ingot
