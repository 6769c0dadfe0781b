// Compiles device code in this process, with the toolkit's NVRTC. That needs no GPU.
#pragma once

#include "tools/driver/cuda_toolkit.h"
#include "tools/driver/system_library.h"

namespace ingot {

// As ptxas reports them. All but the shared memory are for one thread.
struct KernelResources {
  std::int64_t registers = 0;
  std::int64_t shared_bytes = 0;
  std::int64_t stack_bytes = 0;
  std::int64_t spill_store_bytes = 0;
  std::int64_t spill_load_bytes = 0;
};

class Nvrtc {
 public:
  explicit Nvrtc(const CudaToolkit& toolkit);  // Throws an Error if it cannot be loaded.

  int version() const;  // 1208 for 12.8.
  const std::string& path() const { return path_; }
  std::vector<int> architectures() const;  // Ascending.

  // A cubin; or for a GPU that is newer than this NVRTC, PTX that its driver will finish.
  std::string compile(const GeneratedLibrary& library, int architecture) const;
  // By the names in `device_functions`.
  std::map<std::string, KernelResources> measure(const GeneratedLibrary& library, int architecture) const;

 private:
  struct Output {
    std::string image;
    std::string log;
  };
  Output run(const GeneratedLibrary& library, int architecture, bool as_ptx, Command options) const;

  std::vector<std::string> include_folders_;
  std::string path_;
  SystemLibrary library_;
};

}  // namespace ingot
