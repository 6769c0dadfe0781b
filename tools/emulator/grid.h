// Runs a kernel's blocks and threads, and lets the threads wait for each other. One grid runs at a time.
#pragma once

#include <cuda_runtime_api.h>
#include <ingot_emulator.h>

#include <array>
#include <string_view>

namespace ingot_emulator {

constexpr unsigned kLanes = 32, kAllLanes = 0xffffffff;
constexpr unsigned kMostThreads = 256;  // The launch bound that INGOT_KERNEL has on a GPU.

std::string_view name_of(const Kernel& kernel);

// Throws the Failure that stopped it, if one did.
void run_grid(const Kernel& kernel, const char* arguments, unsigned blocks, unsigned threads, bool reverse);

// The rest is for a kernel's threads to call.

// Stops the grid. The threads' stacks are dropped, not unwound.
[[noreturn, gnu::format(printf, 2, 3)]] void fault(cudaError_t error, const char* format, ...);

struct Meeting {
  unsigned lanes;                     // Those that have not returned.
  std::array<void*, kLanes> records;  // What each of them brought.
};

struct WarpOperation {
  const char* name;
  void (*perform)(const Meeting&);
};

// Waits for the rest of the warp. The operation is performed once, before any lane goes on.
void meet_warp(const WarpOperation& operation, void* record, Place place);

}  // namespace ingot_emulator
