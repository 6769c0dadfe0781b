// Runs a graph on a fresh instance of either engine, and gathers all that can be observed of the run.
#pragma once

#include "tools/driver/build.h"

namespace ingot {

// Compiled code runs wherever the BuildOptions' target says.
enum class Engine : std::uint8_t { compiled, interpreter };

struct RunOptions {
  Engine engine = Engine::compiled;  // The interpreter takes the graph as it is, with no passes.
  BuildOptions build;
  int threads = 1;
  std::int64_t repeat = 1;                      // Calls on the one instance.
  std::function<void(std::string_view)> print;  // If not set, what the graph prints goes to RunResult::printed.
};

struct RunResult {
  std::vector<Array> outputs;    // Of the last call.
  std::vector<Array> variables;  // After it, in the module's order.
  std::string printed;
};

RunResult run_graph(const Module& module, const Graph& graph, const std::vector<Array>& inputs,
                    const RunOptions& options);

}  // namespace ingot
