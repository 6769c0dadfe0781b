#include "compiler/transforms/gradient_entry.h"

#include <algorithm>

#include "compiler/ops/movement.h"
#include "compiler/passes/passes.h"
#include "compiler/transforms/autodiff/gradients.h"
#include "compiler/transforms/autodiff/pure_copy.h"
#include "compiler/transforms/signature.h"

namespace ingot {
namespace {

void require_floats(const std::string& name, Value value) {
  if (is_float(value.dtype())) return;
  throw Error(option(Option::grad) + fmt::format(" names '{}', which is {}", name, to_string(value.type())),
              "only floats have gradients");
}

// An axis that depends on data takes a size of its own, which a call then checks.
Type cotangent_type(Builder& builder, const Graph& graph, const std::string& name, Type type) {
  const std::vector<Dim> given = parameter_symbols(graph.body);
  const auto is_given = [&](const Dim& symbol) { return std::ranges::count(given, symbol) > 0; };
  for (int axis = 0; axis < type.rank(); ++axis) {
    Dim& size = type.shape[axis];
    if (!std::ranges::all_of(symbols_of(size), is_given))
      size = builder.input_size(fmt::format("{}_{}", name, axis), {0, std::min(size.high(), kLargestSize)});
  }
  return type;
}

}  // namespace

Graph gradient_entry(const Module& module, const Graph& graph, const GradientRequest& request,
                     const SizeRanges& ranges) {
  Builder builder(graph.name + std::string(kEntrySuffix), ranges);
  const auto values = named_values(graph);
  std::map<std::string, Value> sources;
  Values arguments, outputs, cotangents;
  for (const Value input : graph.body.parameters)
    sources[input.name()] = arguments.emplace_back(builder.parameter(input.name(), input.type()));
  for (const std::string& output : request.outputs) {
    const std::string name = output + kCotangentSuffix;
    if (sources.contains(name))
      throw Error(
          option(Option::grad) + fmt::format(" needs an input called '{}', but the graph has one already", name),
          "rename it");
    require_floats(output, outputs.emplace_back(values.at(output)));
    cotangents.push_back(builder.parameter(name, cotangent_type(builder, graph, name, outputs.back().type())));
  }

  std::map<std::string, Value> variables;
  Values inputs;
  std::vector<std::string> names;
  for (const std::string& name : request.inputs) {
    if (!sources.contains(name)) variables[name] = sources[name] = read_variable(builder, *module.find_variable(name));
    require_floats(name, inputs.emplace_back(sources[name]));
    names.push_back(name + "_grad");
  }
  outputs = copy_without_effects(builder, module, graph, arguments, variables, outputs);
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const std::string what =
        fmt::format("'{0}{1}' does not have the shape of '{0}'", request.outputs[i], kCotangentSuffix);
    for (int axis = 0; axis < outputs[i].rank(); ++axis)
      cotangents[i] = ops::with_size(builder, cotangents[i], axis, outputs[i].shape()[axis], what);
  }
  return prune(builder.finish(vector_jacobian(builder, outputs, cotangents, inputs), names), {});
}

}  // namespace ingot
