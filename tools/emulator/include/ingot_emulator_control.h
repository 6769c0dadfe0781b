// What a test, in C or C++, can ask of the CUDA emulator beyond the CUDA runtime.
#pragma once

#include <cuda_runtime_api.h>

// Over all devices and threads.
typedef struct ingot_emulator_counters {
  long long calls;            // Into the runtime, but for cudaGetLastError and cudaGetErrorString.
  long long kernel_launches;  // By cudaLaunchKernel, on a stream that was not being captured.
  long long graph_launches;
  long long graphs_instantiated;
  long long bytes_to_device;  // Copies from the host count when they are queued, and captured ones when they run.
  long long live_allocations;
  long long live_bytes;
  long long live_handles;  // Streams, events, graphs and executable graphs.
  // Of kernels that are built with INGOT_EMULATOR_COUNTS. A request is one access by the lanes of a warp together.
  long long global_bytes;     // The different bytes in each request to global memory,
  long long global_sectors;   // and the aligned sectors of 32 bytes that hold them.
  long long shared_requests;  // By copy_async, load_matrices and load_shared.
  long long bank_conflicts;   // The extra passes that those take.
} ingot_emulator_counters;

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

ingot_emulator_counters ingot_emulator_read_counters(void);

// Makes one call return `error`: the next if `nth` is 1, and none if it is 0. That call does nothing, unless it frees
// or destroys something, which it still does so that a test can look for leaks.
void ingot_emulator_fail_call(long long nth, cudaError_t error);

// Drops all memory, handles, queued work, faults and counts, and reads the environment again.
void ingot_emulator_reset(void);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
