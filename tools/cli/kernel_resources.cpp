#include "tools/cli/kernel_resources.h"

#include <future>

#include "frontend/common/command_line.h"
#include "tools/cli/terminal.h"
#include "tools/driver/nvrtc.h"
#include "tools/reports/format.h"

namespace ingot::cli {
namespace {

std::string resources_table(const GeneratedLibrary& library, const Nvrtc& nvrtc, int architecture) {
  constexpr std::size_t kLongestDescription = 80;
  std::map<std::string, const KernelCall*> first_calls;
  for (const KernelCall& call : library.kernel_calls) {
    for (const std::string& function : call.launches) first_calls.emplace(function, &call);
  }
  const std::map<std::string, KernelResources> measured = nvrtc.measure(library, architecture);
  Table table = {{"kernel", "stage", "registers", "shared", "stack", "spill-stores", "spill-loads", "computes"}};
  for (const std::string& function : library.device_functions) {
    const KernelResources& kernel = measured.at(function);
    const auto call = first_calls.find(function);
    const bool is_runtimes = call == first_calls.end();
    table.push_back({function, is_runtimes ? "runtime" : call->second->stage, std::to_string(kernel.registers),
                     std::to_string(kernel.shared_bytes), std::to_string(kernel.stack_bytes),
                     std::to_string(kernel.spill_store_bytes), std::to_string(kernel.spill_load_bytes),
                     is_runtimes ? "" : shorten(call->second->description, kLongestDescription)});
  }
  return fmt::format("\nkernels for sm_{}, with memory in bytes\n{}", architecture,
                     format_table(table, "llrrrrrl", "  "));
}

}  // namespace

std::string describe_kernel_resources(const GeneratedLibrary& library, const CudaOptions& options) {
  if (library.device_functions.empty()) return "";
  std::optional<Nvrtc> nvrtc;
  try {
    nvrtc.emplace(find_cuda_toolkit(options));
  } catch (const Error& error) {
    if (!options.nvcc.empty()) throw;
    write_message(format_report("note", "registers, shared memory and spills are left out, since they need NVRTC",
                                error.message().text(as_flag), {}));
    return "";
  }
  for (const int architecture : options.architectures)
    require_architecture("NVRTC", architecture, nvrtc->architectures());

  show_progress("compiling kernels");
  auto tables = mapped(options.architectures, [&](int architecture) {
    return std::async(std::launch::async, resources_table, std::cref(library), *nvrtc, architecture);
  });
  std::string text;
  for (std::future<std::string>& table : tables) text += table.get();
  return text;
}

}  // namespace ingot::cli
