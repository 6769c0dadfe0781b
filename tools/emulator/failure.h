// A CUDA error with its detail. The host side throws it, as far as the runtime call that it happens in.
#pragma once

#include <cuda_runtime_api.h>

#include <string>

namespace ingot_emulator {

struct Failure {
  cudaError_t error;
  std::string detail;
};

[[noreturn, gnu::format(printf, 2, 3)]] void fail(cudaError_t error, const char* format, ...);

// The object that a caller's pointer names.
template <typename T>
T& required(T* pointer, const char* what) {
  if (pointer == nullptr) fail(cudaErrorInvalidValue, "the pointer to %s is null", what);
  return *pointer;
}

}  // namespace ingot_emulator
