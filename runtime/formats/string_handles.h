// What stands for a string in a tensor of generated code. The compiler writes those of constants, so it includes this.
#pragma once

#include <stdint.h>

namespace ingot_runtime {

// A handle's two lowest bits say where its string is, and 0 is the empty one. That of an input is the address of the
// caller's string_view. The others have above those bits the offset of a length of 32 bits, which the bytes follow.
enum class StringHome : uint8_t { input, weights, instance };

constexpr uint64_t string_handle(StringHome home, int64_t offset) {
  return static_cast<uint64_t>(offset) << 2 | static_cast<uint64_t>(home);
}

}  // namespace ingot_runtime
