#include "tools/cli/micro_resources.h"

#include "frontend/common/command_line.h"
#include "tools/cli/terminal.h"
#include "tools/driver/footprint.h"
#include "tools/reports/format.h"

namespace ingot::cli {
namespace {

std::string exactly(std::int64_t bytes) { return fmt::format("{} bytes", bytes); }

// Of the graph that has most.
Dim bytes_in(const Module& module, Values Block::* tensors) {
  Dim most = 0;
  for (const Graph& graph : module.graphs) {
    Dim bytes = 0;
    for (const Value value : graph.body.*tensors) bytes = bytes + byte_count(value.type());
    most = max(most, bytes);
  }
  return most;
}

}  // namespace

std::string describe_micro_resources(const Module& module, const GeneratedLibrary& library, const std::string& name,
                                     const Toolchain& toolchain) {
  if (!Target{.cpu = toolchain.cpu}.is_micro()) return "";
  std::optional<Footprint> measured;
  try {
    show_progress("compiling C++");
    measured = measure_footprint(library, name, toolchain);
  } catch (const Error& error) {
    write_message(format_report("note", "code and stack are left out, since they need the target's compiler",
                                error.message().text(as_flag), {}));
  }
  const Dim inputs = bytes_in(module, &Block::parameters), outputs = bytes_in(module, &Block::results);
  Table table = {{"flash", measured ? fmt::format("{}, of which {} are weights", exactly(measured->flash_bytes),
                                                  library.external_weights.empty() ? library.weight_bytes : 0)
                                    : exactly(library.weight_bytes) + " of weights, and the code"},
                 {"RAM", fmt::format("{} for an instance, {} for the inputs and {} for the outputs",
                                     exactly(library.memory_bytes), to_string(inputs), to_string(outputs))}};
  if (measured && !library.external_weights.empty())
    table.insert(table.begin() + 1, {"", exactly(library.weight_bytes) + " of external weights"});
  if (inputs.is_constant() && library.memory_bytes_with_inputs < library.memory_bytes + inputs.value())
    table.push_back({"", exactly(library.memory_bytes_with_inputs) + " for an instance that holds the inputs"});
  if (measured && measured->stack_bytes) table.push_back({"stack", exactly(*measured->stack_bytes)});
  for (const GraphMemory& memory : library.memory) {
    if (!memory.peak.empty())
      table.push_back({"peak", (library.memory.size() > 1 ? memory.graph + ": " : "") + memory.peak});
  }
  return fmt::format("\non {}\n{}", toolchain.cpu, format_table(table, "ll", "  "));
}

}  // namespace ingot::cli
