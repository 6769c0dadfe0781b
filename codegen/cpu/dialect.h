// The printer's dialect for the CPU: vectors and threads.
#pragma once

#include "codegen/kernel/printer.h"

namespace ingot::codegen {

PrintedKernel print_for_cpu(const Kernel& kernel, SymbolNames& names, const Target& target);

}  // namespace ingot::codegen
