// `ingot run`.
#include "frontend/arrays/arrays.h"
#include "tools/cli/commands.h"
#include "tools/cli/format.h"
#include "tools/cli/terminal.h"
#include "tools/driver/checkpoint.h"

namespace ingot::cli {
namespace {

void require_savable(const LoadedModel& model, const Arguments& arguments) {
  if (model.module.variables.empty() && model.omitted.empty())
    throw Error("the model has no variables to save", "leave out --save", file_location(arguments.model));
  std::vector<std::string> files = model.files;
  std::erase(files, arguments.load.checkpoint);
  require_writable(arguments.save, files);
}

// With the omitted variables, so that the checkpoint serves the whole model.
void save(const LoadedModel& model, const std::vector<Array>& values, const std::string& path) {
  std::vector<Variable> variables = model.module.variables;
  for (std::size_t i = 0; i < variables.size(); ++i) variables[i].initial = values[i];
  variables.insert(variables.end(), model.omitted.begin(), model.omitted.end());
  write_checkpoint(path, variables);
}

}  // namespace

int run(const Arguments& arguments) {
  show_progress("reading the model");
  GivenInputs given = arguments.inputs;
  LoadedModel model = load_model_for(arguments.model, arguments.load, given);
  model.module.graphs.resize(1);  // No other will be called, so none need be built.
  const Graph& graph = model.module.graph();
  if (!arguments.save.empty()) require_savable(model, arguments);

  RunOptions options = arguments.run;
  options.print = write_output;
  const RunResult result = run_graph(model.module, graph, read_inputs(graph, given), options);
  const std::vector<Array>& outputs = result.outputs;
  if (!arguments.save.empty()) save(model, result.variables, arguments.save);

  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const std::string& name = graph.output_names[i];
    if (arguments.destination.empty()) {
      const std::string values = format_array(outputs[i]);
      const char space = values.find('\n') == std::string::npos ? ' ' : '\n';
      write_output(fmt::format("{}: {} ={}{}\n", printable(name), to_string(outputs[i].type()), space, values));
    } else {
      write_array(fmt::format("{}/output_{}.{}", arguments.destination, i, arguments.output_format), outputs[i], name);
    }
  }
  return kDone;
}

}  // namespace ingot::cli
