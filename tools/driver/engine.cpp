#include "tools/driver/engine.h"

#include "compiler/interpreter/interpreter.h"
#include "compiler/ir/rewrite.h"
#include "compiler/passes/passes.h"
#include "tools/driver/compiled_model.h"

namespace ingot {

namespace {

// A quantised model's results depend on where it rounds, so the interpreter runs it in the same form as compiled code.
Module in_integers(const Module& module, const PassOptions& options) {
  Module copy{module.variables, mapped(module.graphs, clone)};
  for (Graph& graph : copy.graphs) {
    if (options.optimise) graph = compute_in_integers(std::move(graph), options);
  }
  return copy;
}

}  // namespace

RunResult run_graph(const Module& module, const Graph& graph, const std::vector<Array>& inputs,
                    const RunOptions& options) {
  RunResult result;
  std::function<void(std::string_view)> print = options.print;
  if (!print) print = [&](std::string_view text) { result.printed += text; };

  if (options.engine == Engine::interpreter) {
    options.build.report("interpreting");
    const Module integers = in_integers(module, options.build.passes);
    Interpreter interpreter(integers);
    interpreter.print = print;
    for (std::int64_t i = 0; i < options.repeat; ++i)
      result.outputs = interpreter.run(integers.graph(graph.name), inputs);
    for (const Variable& variable : module.variables)
      result.variables.push_back(interpreter.variables.at(variable.name));
    return result;
  }

  CompiledModel model(module, options.build, options.threads);
  options.build.report("running");
  model.print = print;
  CompiledModel::Call call = model.prepare(graph, inputs);
  for (std::int64_t i = 0; i < options.repeat; ++i) call();
  result.outputs = call.outputs();
  for (const Variable& variable : module.variables) result.variables.push_back(model.variable(variable.name));
  return result;
}

Runner::Runner(const Module& module, const RunOptions& options) {
  if (options.engine == Engine::interpreter) {
    interpreted_ = in_integers(module, options.build.passes);
    interpreter_ = std::make_unique<Interpreter>(interpreted_);
  } else {
    compiled_ = std::make_unique<CompiledModel>(module, options.build, options.threads);
  }
  if (options.print) (compiled_ ? compiled_->print : interpreter_->print) = options.print;
}

Runner::~Runner() = default;

std::vector<Array> Runner::run(const Graph& graph, const std::vector<Array>& inputs) {
  return compiled_ ? compiled_->run(graph, inputs) : interpreter_->run(interpreted_.graph(graph.name), inputs);
}

Array Runner::variable(const std::string& name) const {
  return compiled_ ? compiled_->variable(name) : interpreter_->variables.at(name);
}

void Runner::set_variable(const std::string& name, const Array& value) {
  if (compiled_) return compiled_->set_variable(name, value);
  interpreter_->variables.at(name) = value;
}

}  // namespace ingot
