// What the environment asks of the emulator.
#pragma once

#include <cstdint>

namespace ingot_emulator {

struct Settings {
  int devices = 0;
  std::uint64_t memory_bytes = 0;
  bool reverse = false;
};

// Throws a Failure if a variable is malformed.
Settings read_settings();

}  // namespace ingot_emulator
