// The part of `ingot show --target cuda` that only a compiler of device code knows.
#pragma once

#include "tools/driver/cuda_toolkit.h"

namespace ingot::cli {

// A table for each architecture, of every kernel's registers, shared memory and spills. Without NVRTC it is empty, and
// a note says so.
std::string describe_kernel_resources(const GeneratedLibrary& library, const CudaOptions& options);

}  // namespace ingot::cli
