#include "tools/driver/gradient_entry.h"

#include <algorithm>

#include "compiler/autodiff/gradients.h"
#include "compiler/ir/rewrite.h"
#include "compiler/ops/movement.h"
#include "compiler/passes/passes.h"
#include "tools/driver/pure_copy.h"
#include "tools/driver/signature.h"

namespace ingot {
namespace {

using Names = std::vector<std::string>;

constexpr std::string_view kEntrySuffix = "_vjp";
constexpr const char* kCotangentSuffix = "_cotangent";

bool has(const Names& names, const std::string& name) { return std::ranges::find(names, name) != names.end(); }

void add_once(Names& names, const std::string& name) {
  if (!has(names, name)) names.push_back(name);
}

bool is_entry_chosen(const LoadOptions& options) {
  return !options.gradients.empty() &&
         (options.graph.empty() ? options.one_graph : options.graph.ends_with(kEntrySuffix));
}

struct Request {
  Names outputs;
  Names inputs;  // Or variables.
};

// Names may hold colons, so each is tried. The best leaves two known names, or failing that, one.
Request split(const Names& texts, const Names& outputs, const Names& inputs) {
  Request request;
  for (const std::string& text : texts) {
    int best = -1;
    std::size_t colon = 0;
    for (std::size_t at = text.find(':', 1); at != std::string::npos && at + 1 < text.size();
         at = text.find(':', at + 1)) {
      const int known = (has(outputs, text.substr(0, at)) ? 1 : 0) + (has(inputs, text.substr(at + 1)) ? 1 : 0);
      if (known > best) std::tie(best, colon) = std::pair(known, at);
    }
    if (best < 0) {
      throw UsageError("cannot read --grad " + text,
                       "write it as --grad OUTPUT:INPUT, with the names of an output and of an input or a variable");
    }
    add_once(request.outputs, text.substr(0, colon));
    add_once(request.inputs, text.substr(colon + 1));
  }
  return request;
}

Request request_for(const Module& module, const Graph& graph, const Names& texts) {
  Names outputs = graph.output_names, inputs;
  for (const auto& [name, value] : named_values(graph)) {
    if (!has(graph.output_names, name)) outputs.push_back(name);
  }
  for (const Value input : graph.body.parameters) inputs.push_back(input.name());
  for (const Variable& variable : module.variables) inputs.push_back(variable.name);
  Request request = split(texts, outputs, inputs);
  for (const std::string& name : request.outputs)
    require_known("--grad", fmt::format("output of graph '{}'", graph.name), name, outputs);
  for (const std::string& name : request.inputs) {
    try {
      require_known("--grad", fmt::format("variable, or input of graph '{}'", graph.name), name, inputs);
    } catch (const Error& error) {
      if (!module.variables.empty() || !suggest(name, inputs).empty()) throw;
      throw Error(error.message(), error.hint() + "; a weight of an ONNX model needs --trainable first");
    }
  }
  return request;
}

// The first graph that has all the names. If none does, the error is about the first that has the first output.
std::pair<const Graph*, Request> find_graph(const Module& module, const Names& texts) {
  const Graph* nearest = nullptr;
  for (const Graph& graph : module.graphs) {
    try {
      return {&graph, request_for(module, graph, texts)};
    } catch (const Error&) {
      const auto is_named = [&](const std::string& output) { return texts[0].starts_with(output + ":"); };
      if (nearest == nullptr && std::ranges::any_of(graph.output_names, is_named)) nearest = &graph;
    }
  }
  if (nearest == nullptr) nearest = &module.graph();
  return {nearest, request_for(module, *nearest, texts)};
}

void require_floats(const std::string& name, Value value) {
  if (is_float(value.dtype())) return;
  throw Error(fmt::format("--grad names '{}', which is {}", name, to_string(value.type())),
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

Graph make_entry(const Module& module, const Graph& graph, const Request& request, const SizeRanges& ranges) {
  Builder builder(graph.name + std::string(kEntrySuffix), ranges);
  const auto values = named_values(graph);
  std::map<std::string, Value> sources;
  Values arguments, outputs, cotangents;
  for (const Value input : graph.body.parameters)
    sources[input.name()] = arguments.emplace_back(builder.parameter(input.name(), input.type()));
  for (const std::string& output : request.outputs) {
    const std::string name = output + kCotangentSuffix;
    if (sources.contains(name))
      throw Error(fmt::format("--grad needs an input called '{}', but the graph has one already", name), "rename it");
    require_floats(output, outputs.emplace_back(values.at(output)));
    cotangents.push_back(builder.parameter(name, cotangent_type(builder, graph, name, outputs.back().type())));
  }

  std::map<std::string, Value> variables;
  Values inputs;
  Names names;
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

}  // namespace

std::string primal_graph(const LoadOptions& options) {
  const std::string& name = options.graph;
  return is_entry_chosen(options) && !name.empty() ? name.substr(0, name.size() - kEntrySuffix.size()) : name;
}

std::vector<std::string> add_gradient_entry(Module& module, const LoadOptions& options) {
  if (options.gradients.empty()) return {};
  auto [graph, request] = find_graph(module, options.gradients);
  Graph entry = make_entry(module, *graph, request, options.ranges);
  if (is_entry_chosen(options)) module.graphs.clear();
  if (std::ranges::count(module.graphs, entry.name, &Graph::name) > 0) {
    throw Error(fmt::format("--grad adds a graph called '{}', but the model has one already", entry.name),
                "rename it, or leave --grad out");
  }
  module.graphs.push_back(std::move(entry));
  for (std::string& name : request.outputs) name += kCotangentSuffix;
  return is_entry_chosen(options) ? request.outputs : Names();
}

std::vector<std::string> expected_cotangents(const LoadOptions& options, const std::vector<std::string>& inputs) {
  Names names = is_entry_chosen(options) ? split(options.gradients, {}, inputs).outputs : Names();
  for (std::string& name : names) name += kCotangentSuffix;
  return names;
}

}  // namespace ingot
