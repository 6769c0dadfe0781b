// Writes a kernel as C++ over runtime/.
#pragma once

#include "codegen/kernel/code.h"
#include "codegen/kernel/kernel.h"

namespace ingot::codegen {

struct PrintedKernel {
  // From the parameter list to the closing brace. It has no names from the model, so equal kernels give equal text.
  std::string text;
  // The parameters are `threads` and `fault` where these are set, then the sizes, then the kernel's buffers.
  bool takes_threads;
  bool takes_fault;
  std::vector<Dim> sizes;
  bool has_loops;
};

PrintedKernel print_kernel(const Kernel& kernel, SymbolNames& names);

}  // namespace ingot::codegen
