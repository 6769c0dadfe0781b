// Device memory: the allocations, and the pointers that stand for them.
#pragma once

#include <cstddef>
#include <cstdint>

namespace ingot_emulator {

constexpr int kPoisonByte = 0xff;  // It makes a NaN of every float type.

inline std::uint64_t address_of(const void* pointer) { return reinterpret_cast<std::uintptr_t>(pointer); }

// Whether it has the form of one, live or not.
bool is_device_pointer(const void* pointer);

void* allocate(int device, std::size_t bytes, std::uint64_t limit_bytes);
void check_can_release(int device, const void* pointer);
void release(const void* pointer);
void release_everything();

// Where the CPU finds a range of a device's memory. It throws unless all of the range is in one live allocation.
char* resolve(int device, const void* pointer, std::size_t bytes, const char* what);

// Lets kernels reach this device's allocations and no others.
void expose_to_kernels(int device);

struct MemoryInUse {
  long long allocations = 0, bytes = 0;
};

MemoryInUse memory_in_use();

}  // namespace ingot_emulator
