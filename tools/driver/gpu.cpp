#include "tools/driver/gpu.h"

#include <array>

#include "tools/driver/system_library.h"

namespace ingot {
namespace {

// From cuda.h.
constexpr int kNoDevice = 100;
constexpr int kMajorCapability = 75;
constexpr int kMinorCapability = 76;

const Message kWithoutGpu = option(Option::engine, {}, "cuda-emulator") + " runs the same code without a GPU";

}  // namespace

Gpu find_gpu(int device) {
  const SystemLibrary driver("libcuda.so.1", "there is no NVIDIA driver on this machine", kWithoutGpu);
  const auto require = [&](int status) {
    if (status == 0) return;
    if (status == kNoDevice) throw Error("the NVIDIA driver finds no GPU", kWithoutGpu);
    const char* text = nullptr;
    driver.call("cuGetErrorString", status, &text);
    throw Error(fmt::format("the NVIDIA driver fails with error {}: {}", status, text != nullptr ? text : "unknown"),
                kWithoutGpu);
  };
  require(driver.call("cuInit", 0U));
  int count = 0;
  require(driver.call("cuDeviceGetCount", &count));
  if (count == 0) require(kNoDevice);
  if (device >= count) {
    throw Error(fmt::format("there is no GPU {}", device), (count == 1 ? "the only one is " : "give ") +
                                                               option(Option::device, {}, "0") +
                                                               (count == 1 ? "" : fmt::format(" to {}", count - 1)));
  }

  int handle = 0, major = 0, minor = 0;
  std::array<char, 256> name{};
  require(driver.call("cuDeviceGet", &handle, device));
  require(driver.call("cuDeviceGetName", name.data(), static_cast<int>(name.size() - 1), handle));
  require(driver.call("cuDeviceGetAttribute", &major, kMajorCapability, handle));
  require(driver.call("cuDeviceGetAttribute", &minor, kMinorCapability, handle));
  return {name.data(), 10 * major + minor};
}

}  // namespace ingot
