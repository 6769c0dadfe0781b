// `ingot run`.
#include "frontend/arrays/arrays.h"
#include "tools/cli/commands.h"
#include "tools/cli/format.h"
#include "tools/cli/terminal.h"

namespace ingot::cli {

int run(const Arguments& arguments) {
  show_progress("reading the model");
  GivenInputs given = arguments.inputs;
  LoadedModel model = load_model_for(arguments.model, arguments.load, given);
  model.module.graphs.resize(1);  // No other will be called, so none need be built.
  const Graph& graph = model.module.graph();

  RunOptions options = arguments.run;
  options.print = write_output;
  const std::vector<Array> outputs = run_graph(model.module, graph, read_inputs(graph, given), options).outputs;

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
