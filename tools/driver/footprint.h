// The flash and the stack that a library takes on a microcontroller, as its own compiler and linker count them.
#pragma once

#include "tools/driver/toolchain.h"

namespace ingot {

struct Footprint {
  std::int64_t
      flash_bytes;  // Of an image that makes an instance and calls it, with what that takes from the C library.
  // Of the deepest call, but for the C library's own functions. Only GCC says what calls what.
  std::optional<std::int64_t> stack_bytes;
};

// `name` is the library's. Throws an Error if it cannot be built and linked.
Footprint measure_footprint(const GeneratedLibrary& library, const std::string& name, const Toolchain& toolchain);

}  // namespace ingot
