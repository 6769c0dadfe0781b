#include "frontend/common/outside_models.h"

#include <algorithm>
#include <filesystem>

#include "compiler/ops/complex.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/random.h"
#include "compiler/support/shape_error.h"
#include "frontend/common/context.h"
#include "frontend/common/files.h"

namespace ingot {
namespace {

std::unique_ptr<ModelReader> open_model(const Format& format, const ModelRequest& request) {
  // The reader of a folder names its files.
  if (std::error_code ignored; request.options.on_file && !std::filesystem::is_directory(request.path, ignored))
    request.options.on_file(request.path);
  return format.open(request);
}

Value fit_argument(Builder& builder, const InputDeclaration& input, Value argument) {
  argument = ops::parts_of(builder, argument);  // Only Ingot's own operators know complex tensors.
  const std::string what = fmt::format("the model's input '{}' cannot be {}", input.name, to_string(argument.type()));
  if (argument.dtype() != input.type.dtype) fail("{}: it takes {}", what, name_of(input.type.dtype));
  if (!input.rank_known) return argument;
  if (input.type.rank() != argument.rank()) fail_on_shape("{}: it takes {} axes", what, input.type.rank());
  for (int axis = 0; axis < argument.rank(); ++axis) {
    const Dim& size = input.type.shape[axis];
    if (size.is_constant() && !input.takes_other_sizes) argument = ops::with_size(builder, argument, axis, size, what);
  }
  return argument;
}

Graph read_graph(ModelReader& reader, const ModelRequest& request, const TrainableNames& variables) {
  Builder& builder = request.builder;
  const Values inputs = declare_inputs(builder, reader.inputs(builder), request.options).values;
  builder.set_location(file_location(request.path));
  const Values outputs = reader.build({inputs, inputs, variables, true});
  Graph graph = builder.finish(outputs, reader.output_names());
  graph.scales = reader.scales();
  return graph;
}

}  // namespace

Module read_outside_model(const Format& format, const std::string& path, const ReadOptions& options) try {
  Builder builder("run", options.ranges);
  const ModelRequest request{builder, path, options, options.swappable || !options.trainable.empty(), options.outputs};
  const auto reader = open_model(format, request);
  const std::vector<StoredTensor> tensors = reader->stored_tensors();
  require_matches(options.trainable, tensors);
  Module module;
  TrainableNames variables;
  for (const StoredTensor& stored : tensors) {
    const std::optional<Variable> variable =
        variable_for(stored, is_chosen(options.trainable, stored), !options.trainable.empty(), options);
    if (!variable) continue;
    variables.emplace(stored.name, stored.name);
    module.variables.push_back(*variable);
  }
  if (const auto mark = options.swappable ? mark_of_settings(tensors, variables) : std::nullopt)
    module.variables.push_back(*mark);
  // A graph that the caller will not use is left out, since the flags need not suit it.
  const std::vector<std::string> further = reader->further_graphs();
  const bool wants_further = options.graph && std::ranges::count(further, *options.graph) > 0;
  const bool wants_first = options.graph && (options.graph->empty() || *options.graph == "run");
  if (!wants_further) module.graphs.push_back(read_graph(*reader, request, variables));
  for (const std::string& name : further) {
    if (wants_first || (wants_further && name != *options.graph)) continue;
    Builder own(name, options.ranges);
    const ModelRequest inner{own, path, options, request.for_training,
                             wants_further ? options.outputs : std::vector<std::string>()};
    try {
      module.graphs.push_back(read_graph(*reader->open_graph(name, inner), inner, variables));
    } catch (const reader::Refusal& refusal) {
      if (wants_further) throw;
      const std::string message = fmt::format("the signature '{}' is left out: {}", name, refusal.message().text());
      if (options.on_warning) options.on_warning(format_report("warning", message, {}, file_location(path)));
    }
  }
  ops::declare_random_variables(module);
  return module;
} catch (const reader::Refusal& refusal) {
  throw reader::Refusal(refusal.at(file_location(path)));
} catch (const Error& error) {
  if (error.location()) throw;
  throw error.at(file_location(path));
}

Values import_outside_model(const Format& format, Builder& builder, const std::string& path, const ReadOptions& options,
                            ModelCall call) {
  const Location caller = builder.location();
  Location place = file_location(path);
  try {
    const auto reader = open_model(format, {builder, path, options, !call.variables.empty()});
    if (caller) place = caller;
    Builder sizes;  // The arguments decide the open ones.
    const std::vector<InputDeclaration> inputs = reader->inputs(sizes);
    if (inputs.size() != call.arguments.size())
      fail("the model takes {} input{}, not {}", inputs.size(), inputs.size() == 1 ? "" : "s", call.arguments.size());
    for (std::size_t i = 0; i < inputs.size(); ++i)
      call.arguments[i] = fit_argument(builder, inputs[i], call.arguments[i]);
    builder.set_location(file_location(path));
    Values outputs = reader->build(call);
    builder.set_location(caller);
    return outputs;
  } catch (const Error& error) {
    builder.set_location(caller);
    if (error.location()) throw;
    rethrow(error, error.at(place));
  }
}

std::vector<StoredTensor> stored_tensors_of(const Format& format, const std::string& path,
                                            const ReadOptions& options) try {
  Builder unused;
  return open_model(format, {unused, path, options, true})->stored_tensors();
} catch (const Error& error) {
  if (error.location()) throw;
  throw error.at(file_location(path));
}

}  // namespace ingot
