// Streams and events: queues of work, which runs only when it is waited for.
#pragma once

#include "tools/emulator/machine.h"

namespace ingot_emulator {

// The stream of the current device with this handle. Null is its default stream.
std::shared_ptr<Stream> stream_of(cudaStream_t handle);

// Queues the work and gives the point after it; or adds it to the graph that the stream is capturing.
Mark submit(const std::shared_ptr<Stream>& stream, Work work);

// Runs the stream as far as the mark, and no more of the others than that needs.
void run_until(const Mark& mark);

void run_current_device();

}  // namespace ingot_emulator
