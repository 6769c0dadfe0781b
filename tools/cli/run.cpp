// `ingot run`.
#include "frontend/arrays/csv.h"
#include "tools/cli/commands.h"
#include "tools/cli/terminal.h"
#include "tools/cli/training_state.h"
#include "tools/driver/checkpoint.h"
#include "tools/driver/destinations.h"
#include "tools/driver/non_finite.h"
#include "tools/reports/format.h"

namespace ingot::cli {
namespace {

// Whether --save or N_save wrote it, or it is the checkpoint that the call continues. A run's is neither, since its
// position would be lost.
bool is_saved_state(const std::string& path, const LoadOptions& options) try {
  const Checkpoint checkpoint = read_checkpoint(path);
  return !has_training_state(checkpoint.metadata) && (checkpoint.is_ingots() || is_same_file(path, options.checkpoint));
} catch (const Error&) {
  return false;
}

std::string output_path(const Arguments& arguments, std::size_t index) {
  return fmt::format("{}/output_{}.{}", arguments.destination, index, arguments.output_format);
}

void require_savable(const LoadedModel& model, const Arguments& arguments) {
  if (model.module.variables.empty() && model.omitted.empty())
    throw Error("the model has no variables to save", "leave out --save", file_location(arguments.model));
  std::vector<std::string> files = model.files;
  std::erase(files, arguments.load.checkpoint);
  require_not_input(arguments.save, with_files_of(arguments.inputs, std::move(files)),
                    "choose another file with --save");
  if (holds_data(arguments.save) && !arguments.overwrite && !is_saved_state(arguments.save, arguments.load)) {
    throw Error("the file exists, and --save did not write it", "replace it with --overwrite, or choose another file",
                file_location(arguments.save));
  }
  require_writable(arguments.save);
}

// With the omitted variables, so that the checkpoint serves the whole model.
void save(const LoadedModel& model, const std::vector<Array>& values, const std::string& path) {
  std::vector<Variable> variables = model.module.variables;
  for (std::size_t i = 0; i < variables.size(); ++i) variables[i].initial = values[i];
  variables.insert(variables.end(), model.omitted.begin(), model.omitted.end());
  write_checkpoint(path, variables);
}

void print_outputs(const std::vector<NamedArray>& outputs, const Arguments& arguments) {
  if (arguments.output_format == "csv") return write_output(format_csv(outputs));
  for (const auto& [name, array] : outputs) {
    const std::string values = format_array(array);
    const char space = values.find('\n') == std::string::npos ? ' ' : '\n';
    write_output(fmt::format("{}: {} ={}{}\n", printable(name), to_string(array.type()), space, values));
  }
}

void write_outputs(const std::vector<NamedArray>& outputs, const Arguments& arguments) {
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    if (arguments.output_format == "csv") {
      write_file(output_path(arguments, i), format_csv({outputs[i]}));
    } else {
      write_array(output_path(arguments, i), outputs[i].array, outputs[i].name);
    }
  }
}

}  // namespace

int run(const Arguments& arguments) {
  show_progress("reading the model");
  GivenInputs given = arguments.inputs;
  LoadedModel model = load_model_for(arguments.model, arguments.load, given);
  model.module.graphs.resize(1);  // No other will be called, so none need be built.
  const Graph& graph = model.module.graph();
  if (!arguments.save.empty()) require_savable(model, arguments);
  for (std::size_t i = 0; !arguments.destination.empty() && i < graph.output_names.size(); ++i)
    require_not_input(output_path(arguments, i), with_files_of(arguments.inputs, model.files),
                      "choose another folder with -o");

  const std::vector<Array> inputs = read_inputs(graph, given);
  if (arguments.find_nan) {
    show_progress("looking for NaN");
    if (const auto found = find_non_finite(model.module, graph, inputs, arguments.run.repeat)) throw Error(*found);
  }
  RunOptions options = arguments.run;
  options.print = write_output;
  const RunResult result = run_graph(model.module, graph, inputs, options);
  if (!arguments.save.empty()) save(model, result.variables, arguments.save);

  std::vector<NamedArray> outputs;
  outputs.reserve(result.outputs.size());
  for (const Array& output : result.outputs) outputs.push_back({graph.output_names[outputs.size()], output});
  if (arguments.destination.empty()) {
    print_outputs(outputs, arguments);
  } else {
    write_outputs(outputs, arguments);
  }
  return kDone;
}

}  // namespace ingot::cli
