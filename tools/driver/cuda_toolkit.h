// Finds the CUDA Toolkit, and builds device code with its nvcc.
#pragma once

#include "tools/driver/toolchain.h"

namespace ingot {

struct CudaOptions {
  std::string nvcc;                           // --nvcc
  std::vector<int> architectures = {80, 90};  // --cuda-arch, ascending.
  int device = 0;                             // --device
};

// From "80,90" or "sm_80". Throws a UsageError.
std::vector<int> parse_architectures(const std::string& text);

// Throws an Error, listing the choices, unless `compiler` knows the architecture.
void require_architecture(const std::string& compiler, int architecture, const std::vector<int>& known);

struct CudaToolkit {
  Command nvcc;  // Empty if the toolkit has only headers and libraries.
  std::vector<std::string> include_folders;
  std::vector<std::string> library_folders;

  // The path of lib<name>.so, or of the same with a version after it.
  std::optional<std::string> find_library(const std::string& name) const;
  std::string runtime_library() const;  // Throws an Error if it is missing.
};

// That of --nvcc, of $CUDACXX or of the nvcc on PATH; or else the one in $CUDA_HOME, $CUDA_PATH or the usual folder.
// Throws an Error if there is none.
CudaToolkit find_cuda_toolkit(const CudaOptions& options);

// The toolchain, with what host code needs to include and link the CUDA runtime.
Toolchain with_cuda_runtime(Toolchain toolchain, const CudaToolkit& toolkit);

// Throws an Error unless the toolkit has an nvcc that builds for these architectures.
void require_nvcc(const CudaToolkit& toolkit, const std::vector<int>& architectures);

// Builds the library's device source in `folder`, and returns the name of the object there.
std::string build_device_object(const GeneratedLibrary& library, const CudaToolkit& toolkit,
                                const std::vector<int>& architectures, const Toolchain& host,
                                const std::string& folder);

// Throws the InternalError for a compiler that has refused the generated kernels.
[[noreturn]] void fail_on_device_code(const std::string& report);

}  // namespace ingot
