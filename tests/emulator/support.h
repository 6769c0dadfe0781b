// What the emulator's tests share: a fresh emulator, buffers and launches.
#pragma once

#include <doctest/doctest.h>
#include <ingot_emulator.h>
#include <ingot_emulator_control.h>

#include <cstdlib>
#include <string>
#include <vector>

using ingot_device::global;
using ingot_device::shared;

constexpr unsigned kWholeWarp = 0xffffffff;

// Starts the emulator again with at most one of its variables set.
inline void restart(const char* variable = nullptr, const char* value = nullptr) {
  for (const char* name : {"INGOT_EMULATOR_DEVICES", "INGOT_EMULATOR_MEGABYTES", "INGOT_EMULATOR_ORDER"})
    unsetenv(name);
  if (variable != nullptr) setenv(variable, value, 1);
  ingot_emulator_reset();
}

inline void ok(cudaError_t error) { REQUIRE_MESSAGE(error == cudaSuccess, std::string(cudaGetErrorString(error))); }

inline void fails(cudaError_t error, cudaError_t expected, const std::string& words) {
  const std::string text = cudaGetErrorString(error);
  INFO("wanted '", words, "' in '", text, "'");
  CHECK(error == expected);
  CHECK(text.find(words) != std::string::npos);
}

template <typename T>
T* allocate(size_t count) {
  void* pointer = nullptr;
  ok(cudaMalloc(&pointer, count * sizeof(T)));
  return static_cast<T*>(pointer);
}

template <typename T>
T* upload(const std::vector<T>& values) {
  T* pointer = allocate<T>(values.size());
  ok(cudaMemcpy(pointer, values.data(), values.size() * sizeof(T), cudaMemcpyHostToDevice));
  ok(cudaDeviceSynchronize());
  return pointer;
}

template <typename T>
std::vector<T> download(const T* pointer, size_t count, cudaStream_t stream = nullptr) {
  std::vector<T> values(count);
  ok(cudaMemcpyAsync(values.data(), pointer, count * sizeof(T), cudaMemcpyDeviceToHost, stream));
  return values;
}

template <auto kernel, typename... Arguments>
cudaError_t launch(cudaStream_t stream, dim3 grid, dim3 block, Arguments... arguments) {
  void* pointers[] = {static_cast<void*>(&arguments)..., nullptr};
  return cudaLaunchKernel(INGOT_KERNEL_ADDRESS(kernel), grid, block, pointers, 0, stream);
}

// Launches and waits.
template <auto kernel, typename... Arguments>
cudaError_t run(dim3 grid, dim3 block, Arguments... arguments) {
  ok(launch<kernel>(nullptr, grid, block, arguments...));
  return cudaDeviceSynchronize();
}
