// What device code starts from. It includes no C header, so that NVRTC takes it as nvcc does. Any other compiler builds
// it for Ingot's emulator, whose header stands in for the first part of this one.
//
// Device code has no generic lambdas, which NVRTC takes for host functions.
#pragma once

#ifdef __CUDACC__
#define INGOT_DEVICE __device__
#define INGOT_UNROLL _Pragma("unroll")
#define INGOT_ROLLED _Pragma("unroll 1")
#define INGOT_LIBM(function) ::function

// Unless it is told that one block to a multiprocessor will do, ptxas spills registers to fit more.
#ifdef __CUDACC_RTC__
// The host finds these by name.
#define INGOT_KERNEL_FOR(blocks) extern "C" __global__ __launch_bounds__(256, blocks) void
#else
#define INGOT_KERNEL_FOR(blocks) static __global__ __launch_bounds__(256, blocks) void
#define INGOT_KERNEL_ADDRESS(kernel) reinterpret_cast<const void*>(kernel)
#endif
#define INGOT_KERNEL INGOT_KERNEL_FOR(1)

namespace ingot_device {

// Every access to global memory goes through this, where the emulator checks it.
template <typename T>
__device__ __forceinline__ T* global(T* pointer) {
  return pointer;
}

// The block's one object of this type in shared memory. It starts with any bits.
template <typename T>
__device__ __forceinline__ T& shared() {
  __shared__ T object;
  return object;
}

}  // namespace ingot_device
#else
#include <ingot_emulator.h>
#define INGOT_ROLLED
#endif

// A kernel that fits twice in a multiprocessor's registers, so long as its positions take one each.
#if defined(__CUDACC__) && defined(INGOT_SHORT_INDEX)
#define INGOT_LEAN_KERNEL INGOT_KERNEL_FOR(2)
#else
#define INGOT_LEAN_KERNEL INGOT_KERNEL
#endif

#ifdef __CUDACC_RTC__
using int8_t = signed char;
using int16_t = short;
using int32_t = int;
using int64_t = long;
using uint8_t = unsigned char;
using uint16_t = unsigned short;
using uint32_t = unsigned;
using uint64_t = unsigned long;
using uintptr_t = unsigned long;
#define INT64_MIN (-9223372036854775807L - 1)
#else
#include <stddef.h>
#include <stdint.h>
#endif
