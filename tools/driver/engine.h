// Runs graphs on either engine.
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

// On a fresh instance. The result is all that can be observed of the run.
RunResult run_graph(const Module& module, const Graph& graph, const std::vector<Array>& inputs,
                    const RunOptions& options);

class CompiledModel;
class Interpreter;

// An instance that lasts, for calls on different inputs. The module must outlive it.
class Runner {
 public:
  Runner(const Module& module, const RunOptions& options);
  ~Runner();

  std::vector<Array> run(const Graph& graph, const std::vector<Array>& inputs);
  Array variable(const std::string& name) const;
  void set_variable(const std::string& name, const Array& value);

 private:
  Module interpreted_;
  std::unique_ptr<CompiledModel> compiled_;  // One of the two is null.
  std::unique_ptr<Interpreter> interpreter_;
};

}  // namespace ingot
