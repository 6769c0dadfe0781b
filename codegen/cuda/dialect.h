// The printer's dialect for CUDA: teams, quads and faults.
#pragma once

#include "codegen/kernel/printer.h"

namespace ingot::codegen {

// One launch of a kernel as a function. Its first parameters are those of `state`, `site` and `round` that it takes.
struct DeviceFunction {
  PrintedKernel printed;
  bool takes_state;
  bool takes_site;
  std::vector<std::size_t> buffers;  // Which of the kernel's parameters it has.
};

// A guarded function does nothing once there has been a fault.
DeviceFunction print_for_cuda(const Kernel& kernel, const Launch& launch, bool guarded, SymbolNames& names);

}  // namespace ingot::codegen
