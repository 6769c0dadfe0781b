// What `show` adds for a microcontroller.
#pragma once

#include "tools/driver/toolchain.h"

namespace ingot::cli {

// The flash, RAM and stack of the library `name`. Empty for any other target.
std::string describe_micro_resources(const Module& module, const GeneratedLibrary& library, const std::string& name,
                                     const Toolchain& toolchain);

}  // namespace ingot::cli
