// The kernel functions of one library. Kernels that come out the same are written once.
#pragma once

#include "codegen/generate.h"
#include "codegen/kernel/printer.h"
#include "codegen/plan/program.h"

namespace ingot::codegen {

// Chains, lowers and schedules the kernels for the CPU, and plans their memory.
Program plan_for_cpu(const Module& module, const Graph& graph, const GenerateOptions& options);

class KernelTable {
 public:
  explicit KernelTable(SymbolNames& names) : names_(names) {}

  struct Entry {
    std::string name;
    PrintedKernel printed;
    std::vector<std::string> sources;
    std::string description;
  };

  // Records a call of the kernel, whose position in calls() is its profile counter.
  const Entry& add_call(const std::string& graph, const Step& launch, Dim flops);

  const std::vector<KernelCall>& calls() const { return calls_; }
  void write(CodeWriter& out) const;

 private:
  SymbolNames& names_;
  std::map<std::string, Entry> by_text_;
  std::vector<const Entry*> in_order_;
  std::vector<KernelCall> calls_;
};

}  // namespace ingot::codegen
