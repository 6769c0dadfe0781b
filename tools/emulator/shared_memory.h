// The running kernel's shared memory: its objects, each between two guards.
#pragma once

#include <cstddef>

namespace ingot_emulator {

void forget_shared_objects();

bool shared_guards_are_whole();

bool is_within_shared_object(const void* memory, std::size_t bytes);

}  // namespace ingot_emulator
