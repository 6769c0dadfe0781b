// Target triples, such as x86_64-windows-gnu, and the compiler on this machine that builds for one.
#pragma once

#include "tools/driver/toolchain.h"

namespace ingot {

// Throws a UsageError if the toolchain's triple is not one, or its `cpu` cannot go with that.
void require_fitting_cpu(const Toolchain& toolchain);

// The toolchain with a compiler in place of its triple: one, or for a universal triple those of x86-64 and Arm64.
// Throws an Error if none is installed.
std::vector<Toolchain> for_each_architecture(const Toolchain& toolchain);

}  // namespace ingot
