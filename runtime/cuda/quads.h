// Loads and stores of global memory, one element or four at a time. Four floats make the widest access, of 16 bytes.
#pragma once

#include "platform.h"
// These come after it, since it tells them that this is device code.
#include "../core/index.h"
#include "halves.h"

namespace ingot_runtime {
namespace {

using ingot_device::global;
using ingot_device::shared;

template <typename T>
INGOT_FUNCTION T load(const T* from) {
  return *global(from);
}

template <typename T>
INGOT_FUNCTION void store(T* to, T value) {
  *global(to) = value;
}

template <typename T>
struct alignas(sizeof(T) < 4 ? 4 * sizeof(T) : 16) Quad {
  T lanes[4];
};

// A caller's tensors, and the rows of any tensor, may start anywhere.
template <typename T>
INGOT_FUNCTION bool starts_quad(const T* pointer) {
  return reinterpret_cast<uintptr_t>(pointer) % alignof(Quad<T>) == 0;
}

template <typename T>
INGOT_FUNCTION Quad<T> load_quad(const T* from) {
  if (starts_quad(from)) return load(reinterpret_cast<const Quad<T>*>(from));
  return {{load(from), load(from + 1), load(from + 2), load(from + 3)}};
}

// nvcc would merge a plain store with the four of a quad that is not aligned, and keep those. __stwb is the same store,
// which it leaves alone.
template <typename T>
INGOT_FUNCTION void store_aligned(Quad<T>* to, Quad<T> quad) {
#ifdef __CUDACC__
  if constexpr (sizeof quad == sizeof(uint4)) {
    __stwb(reinterpret_cast<uint4*>(to), reinterpret<uint4>(quad));
  } else if constexpr (sizeof quad == sizeof(uint2)) {
    __stwb(reinterpret_cast<uint2*>(to), reinterpret<uint2>(quad));
  } else {
    store(to, quad);
  }
#else
  store(to, quad);
#endif
}

template <typename T>
INGOT_FUNCTION void store_quad(T* to, Quad<T> quad) {
  if (starts_quad(to)) return store_aligned(reinterpret_cast<Quad<T>*>(to), quad);
  INGOT_UNROLL
  for (int lane = 0; lane < 4; ++lane) store(to + lane, quad.lanes[lane]);
}

}  // namespace
}  // namespace ingot_runtime
