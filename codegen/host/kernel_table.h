// The kernel functions of one library. Kernels that come out the same are written once.
#pragma once

#include "codegen/generate.h"
#include "codegen/kernel/printer.h"
#include "codegen/plan/program.h"

namespace ingot::codegen {

class KernelTable {
 public:
  explicit KernelTable(SymbolNames& names) : names_(names) {}

  // Records a call of a kernel, whose position in calls() is its profile counter.
  void add_call(const std::string& graph, const Chain& chain, const Kernel& kernel, Dim flops);
  // Adds a function that the latest call runs, and returns its name.
  const std::string& add_function(const PrintedKernel& printed);

  KernelCall& latest_call() { return calls_.back(); }
  std::vector<std::string> function_names() const;
  const std::vector<KernelCall>& calls() const { return calls_; }
  const std::set<std::string_view>& headers() const { return headers_; }  // Those of runtime/ that the functions need.
  void write(CodeWriter& out) const;

 private:
  struct Entry {
    std::string name;
    PrintedKernel printed;
    std::vector<std::string> sources;
    std::string description;
  };

  SymbolNames& names_;
  std::map<std::string, Entry> by_text_;
  std::vector<const Entry*> in_order_;
  std::vector<KernelCall> calls_;
  std::set<std::string_view> headers_;
};

}  // namespace ingot::codegen
