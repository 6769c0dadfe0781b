// Counts what a GPU's memory would do for the accesses that kernels report.
#pragma once

namespace ingot_emulator {

// For when the running warp's lanes have all arrived somewhere. Until then, the nth access of each lane since they last
// did is taken to be the same request.
void settle_requests();

}  // namespace ingot_emulator
