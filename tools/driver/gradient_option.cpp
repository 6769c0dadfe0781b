#include "tools/driver/gradient_option.h"

#include <algorithm>

#include "compiler/transforms/gradient_entry.h"

namespace ingot {
namespace {

using NameList = std::vector<std::string>;

bool has(const NameList& names, const std::string& name) { return std::ranges::find(names, name) != names.end(); }

bool is_entry_chosen(const LoadOptions& options) {
  return !options.gradients.empty() &&
         (options.graph.empty() ? options.one_graph : options.graph.ends_with(kEntrySuffix));
}

// Names may hold colons, so each is tried. The best leaves two known names, or failing that, one.
GradientRequest split(const NameList& texts, const NameList& outputs, const NameList& inputs) {
  GradientRequest request;
  for (const std::string& text : texts) {
    int best = -1;
    std::size_t colon = 0;
    for (std::size_t at = text.find(':', 1); at != std::string::npos && at + 1 < text.size();
         at = text.find(':', at + 1)) {
      const int known = (has(outputs, text.substr(0, at)) ? 1 : 0) + (has(inputs, text.substr(at + 1)) ? 1 : 0);
      if (known > best) std::tie(best, colon) = std::pair(known, at);
    }
    if (best < 0) {
      throw UsageError("cannot read " + option(Option::grad, {}, text),
                       "write it as " + option(Option::grad, {}, "OUTPUT:INPUT") +
                           ", with the names of an output and of an input or a variable");
    }
    add_once(request.outputs, text.substr(0, colon));
    add_once(request.inputs, text.substr(colon + 1));
  }
  return request;
}

GradientRequest request_for(const Module& module, const Graph& graph, const NameList& texts) {
  NameList outputs = graph.output_names, inputs;
  for (const auto& [name, value] : named_values(graph)) {
    if (!has(graph.output_names, name)) outputs.push_back(name);
  }
  for (const Value input : graph.body.parameters) inputs.push_back(input.name());
  for (const Variable& variable : module.variables) inputs.push_back(variable.name);
  GradientRequest request = split(texts, outputs, inputs);
  for (const std::string& name : request.outputs)
    require_known(option(Option::grad), fmt::format("output of graph '{}'", graph.name), name, outputs);
  for (const std::string& name : request.inputs) {
    try {
      require_known(option(Option::grad), fmt::format("variable, or input of graph '{}'", graph.name), name, inputs);
    } catch (const Error& error) {
      if (!module.variables.empty() || !suggest(name, inputs).empty()) throw;
      throw Error(error.message(),
                  error.hint() + "; a weight of an ONNX model needs " + option(Option::trainable) + " first");
    }
  }
  return request;
}

// The first graph that has all the names. If none does, the error is about the first that has the first output.
std::pair<const Graph*, GradientRequest> find_graph(const Module& module, const NameList& texts) {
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

}  // namespace

std::string primal_graph(const LoadOptions& options) {
  const std::string& name = options.graph;
  return is_entry_chosen(options) && !name.empty() ? name.substr(0, name.size() - kEntrySuffix.size()) : name;
}

std::vector<std::string> add_gradient_entry(Module& module, const LoadOptions& options) {
  if (options.gradients.empty()) return {};
  auto [graph, request] = find_graph(module, options.gradients);
  Graph entry = gradient_entry(module, *graph, request, options.ranges);
  if (is_entry_chosen(options)) module.graphs.clear();
  if (std::ranges::count(module.graphs, entry.name, &Graph::name) > 0) {
    throw Error(
        option(Option::grad) + fmt::format(" adds a graph called '{}', but the model has one already", entry.name),
        "rename it, or leave " + option(Option::grad) + " out");
  }
  module.graphs.push_back(std::move(entry));
  for (std::string& name : request.outputs) name += kCotangentSuffix;
  return is_entry_chosen(options) ? request.outputs : NameList();
}

std::vector<std::string> expected_cotangents(const LoadOptions& options, const std::vector<std::string>& inputs) {
  NameList names = is_entry_chosen(options) ? split(options.gradients, {}, inputs).outputs : NameList();
  for (std::string& name : names) name += kCotangentSuffix;
  return names;
}

}  // namespace ingot
