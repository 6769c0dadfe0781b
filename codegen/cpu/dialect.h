// The printer's dialect for the CPU: vectors and threads.
#pragma once

#include "codegen/kernel/printer.h"

namespace ingot::codegen {

// The function's first parameters are `threads` if this holds, and `fault` if it has a lookup.
bool takes_threads(const Kernel& kernel);

PrintedKernel print_for_cpu(const Kernel& kernel, SymbolNames& names);

}  // namespace ingot::codegen
