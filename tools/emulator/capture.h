// Stream capture: turning a stream's work into a graph, and what is forbidden meanwhile. Whatever is refused here also
// invalidates the capture.
#pragma once

#include "tools/emulator/machine.h"

namespace ingot_emulator {

void add_captured_node(Stream& stream, Work work);

// For when the stream is capturing, or the event was recorded in a capture.
void wait_in_capture(Stream& stream, const Event& event);

void forbid_if_capturing(const Stream& stream);

// For calls that a graph could not replay, whichever stream they name: allocating, freeing and synchronising. The
// modes of this thread and of each capture decide whether they are refused.
void forbid_during_capture();

// The default stream cannot wait for a blocking stream that is capturing.
void forbid_default_stream_in_capture();

}  // namespace ingot_emulator
