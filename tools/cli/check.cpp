// `ingot check`: case folders against their stored outputs, and models against the interpreter.
#include <algorithm>
#include <filesystem>

#include "frontend/arrays/arrays.h"
#include "frontend/common/command_line.h"
#include "frontend/common/foreign_formats.h"
#include "frontend/common/formats.h"
#include "tools/cli/cases.h"
#include "tools/cli/commands.h"
#include "tools/cli/terminal.h"
#include "tools/driver/cross_check.h"
#include "tools/driver/precision.h"
#include "tools/reports/format.h"

namespace ingot::cli {
namespace {

// Odd and above 1, so that seeded inputs exercise strides and vector tails.
constexpr std::int64_t kSeededSize = 5;

// The case's own arguments, with whatever the user set on the command line in their place.
Arguments arguments_for(const Case& test, const Arguments& user) {
  std::vector<std::string> words = {"run", text_of(std::filesystem::absolute(test.model))};
  words.insert(words.end(), test.arguments.begin(), test.arguments.end());
  const Arguments own = parse_arguments(words);

  Arguments merged = user;
  merged.load.one_graph = true;
  merged.load.shapes.insert(own.load.shapes.begin(), own.load.shapes.end());
  merged.load.ranges.insert(own.load.ranges.begin(), own.load.ranges.end());
  merged.load.bindings.insert(own.load.bindings.begin(), own.load.bindings.end());
  merged.inputs.named.insert(own.inputs.named.begin(), own.inputs.named.end());
  if (merged.load.outputs.empty()) merged.load.outputs = own.load.outputs;
  if (merged.load.states.empty()) merged.load.states = own.load.states;
  if (merged.load.trainable.empty()) merged.load.trainable = own.load.trainable;
  if (merged.load.gradients.empty()) merged.load.gradients = own.load.gradients;
  if (merged.load.graph.empty()) merged.load.graph = own.load.graph;
  if (merged.load.stream.empty()) merged.load.stream = own.load.stream;
  merged.load.swappable = merged.load.swappable || own.load.swappable;
  if (merged.run.repeat == 1) merged.run.repeat = own.run.repeat;
  if (merged.run.threads == 1) merged.run.threads = own.run.threads;
  PassOptions& passes = merged.run.build.passes;
  passes.optimise = passes.optimise && own.run.build.passes.optimise;
  passes.small = passes.small || own.run.build.passes.small;
  passes.strict = passes.strict || own.run.build.passes.strict;
  if (merged.load.precision.type == Precision::as_written) {
    merged.load.precision = own.load.precision;
    merged.run.build.allows_tf32 = own.run.build.allows_tf32;
    passes.integers = own.run.build.passes.integers;
    passes.narrow_weights = own.run.build.passes.narrow_weights;
  }
  return merged;
}

void check_data_set(const Case& test, const DataSet& data, const Arguments& arguments) {
  GivenInputs given{data.inputs, arguments.inputs.named};
  LoadedModel model = load_model_for(test.model, arguments.load, given);
  model.module.graphs.resize(1);
  const Graph& graph = model.module.graph();
  const RunResult result = run_graph(model.module, graph, read_inputs(graph, given), arguments.run);

  if (result.outputs.size() != data.outputs.size()) {
    fail("{}: the graph gives {}, but {} are stored", data.name, count_of(std::ssize(result.outputs), "output"),
         data.outputs.size());
  }
  const Tolerance tolerance{arguments.rtol.value_or(test.rtol), arguments.atol.value_or(test.atol)};
  for (std::size_t i = 0; i < data.outputs.size(); ++i) {
    const Array stored = read_array(data.outputs[i], {}, result.outputs[i].dtype());
    if (const auto difference = describe_difference(result.outputs[i], stored, tolerance)) {
      fail("{}: output '{}': {}", data.name, graph.output_names[i], *difference);
    }
  }
  if (result.printed != test.printed) {
    constexpr std::size_t kLongestQuote = 200;
    fail("{}: the graph printed \"{}\", expected \"{}\"", data.name, printable(result.printed.substr(0, kLongestQuote)),
         printable(test.printed.substr(0, kLongestQuote)));
  }
}

void check_case(const std::string& folder, const Arguments& user) {
  const Case test = read_case(folder);
  const Arguments arguments = arguments_for(test, user);
  for (const DataSet& data : test.data_sets) check_data_set(test, data, arguments);
}

void check_model(const std::string& path, const Arguments& arguments) {
  GivenInputs given = arguments.inputs;
  LoadOptions load = arguments.load;
  load.one_graph = !given.empty() || !arguments.seeding.sizes.empty();  // Inputs and sizes are given for one graph.
  LoadedModel model = load_model_for(path, load, given);
  if (load.one_graph) model.module.graphs.resize(1);
  Seeding seeding = arguments.seeding;
  seeding.default_size = kSeededSize;
  const Tolerance tolerance{arguments.rtol.value_or(Tolerance().relative), arguments.atol,
                            coarsest_type(load.precision.type)};

  for (const Graph& graph : model.module.graphs) {
    const std::vector<Array> inputs = read_or_seed_inputs(graph, given, seeding);
    std::optional<Disagreement> found;
    try {
      found = cross_check(model.module, graph, inputs, arguments.run, tolerance);
    } catch (const Error& error) {
      if (!error.hint().empty() || !given.empty() || inputs.empty()) throw;
      throw Error(error.message(), "the inputs were seeded: give real ones, or set open sizes with --size NAME=N",
                  error.location());
    }
    if (!found) continue;
    throw Error(
        fmt::format("in graph '{}', compiled code and the interpreter differ on {}", graph.name, found->difference),
        found->node.empty() ? "" : "the first node that differs is " + found->node);
  }
}

// Of cases, rather than a model's own.
bool is_folder(const std::string& path) {
  std::error_code ignored;
  if (!std::filesystem::is_directory(path, ignored)) return false;
  return format_of(path) == nullptr ||
         std::filesystem::exists(std::filesystem::path(path) / "test_data_set_0", ignored);
}

}  // namespace

int check(const Arguments& arguments) {
  Arguments settings = arguments;
  std::vector<std::string> subjects;
  for (const std::string& path : arguments.paths) {
    if (is_folder(path)) {
      for (const std::string& folder : find_cases(path)) subjects.push_back(folder);
    } else {
      (array_source(path) && format_of(path) == nullptr ? settings.inputs.files : subjects).push_back(path);
    }
  }
  if (subjects.empty()) {
    refuse_foreign_format(arguments.paths.front());
    throw UsageError("there is no model or case folder to check", "see ingot check --help");
  }
  if (!settings.inputs.files.empty() && std::ranges::any_of(subjects, is_folder)) {
    throw UsageError("input files go with a model; a case folder has its own");
  }
  if (arguments.run.engine == Engine::interpreter && !std::ranges::all_of(subjects, is_folder)) {
    throw UsageError("--engine interpreter goes with case folders; a model is always compared with the interpreter");
  }

  int status = kDone;
  std::size_t passed = 0;
  for (const std::string& subject : subjects) {
    show_progress("reading the model");
    const std::size_t passed_before = passed;
    try {
      (is_folder(subject) ? check_case : check_model)(subject, settings);
      ++passed;
    } catch (const Error& error) {
      write_message(error.at(file_location(subject)).report(as_flag));
      status = std::max(status, kFailed);
    } catch (const InternalError& error) {
      write_message(describe_bug(error));
      status = kBug;
    }
    write_output(fmt::format("{}  {}\n", passed > passed_before ? "passed" : "FAILED", printable(subject)));
  }
  if (subjects.size() > 1) write_output(fmt::format("{} of {} passed\n", passed, subjects.size()));
  return status;
}

}  // namespace ingot::cli
