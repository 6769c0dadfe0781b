// Asks NVIDIA's driver about a GPU.
#pragma once

#include <string>

namespace ingot {

struct Gpu {
  std::string name;
  int architecture = 0;  // 86 for compute capability 8.6.
};

// Devices are numbered as the CUDA runtime numbers them. Throws an Error if there is no driver, or no such device.
Gpu find_gpu(int device);

}  // namespace ingot
