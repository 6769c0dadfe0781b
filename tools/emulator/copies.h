// cp.async: copies from global to shared memory, which each thread commits in groups and waits for.
#pragma once

namespace ingot_emulator {

void forget_copies();  // For when a block ends.

}  // namespace ingot_emulator
