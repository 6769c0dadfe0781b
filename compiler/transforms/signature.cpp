#include "compiler/transforms/signature.h"

#include <algorithm>

#include "compiler/ir/rewrite.h"
#include "compiler/passes/passes.h"
#include "compiler/support/text.h"
#include "compiler/transforms/output_parts.h"
#include "compiler/transforms/state.h"
#include "compiler/transforms/state_forms.h"

namespace ingot {
namespace {

using NameList = std::vector<std::string>;

NameList input_names(const Graph& graph) {
  NameList names;
  for (const Value input : graph.body.parameters) names.push_back(input.name());
  return names;
}

void require_value(const Message& given_by, const Graph& graph, const std::string& name) {
  const auto values = named_values(graph);
  if (values.contains(name)) return;
  NameList names = graph.output_names;  // These are the likeliest, so they are listed first.
  for (const auto& [other, value] : values) {
    if (std::ranges::count(graph.output_names, other) == 0) names.push_back(other);
  }
  require_known(given_by, fmt::format("value in graph '{}'", graph.name), name, names);
}

// `other` with the texts that the stars of `pattern` stand for in `name`, if it fits.
std::optional<std::string> with_same_texts(std::string_view pattern, std::string_view name, std::string_view other) {
  if (!fits_pattern(pattern, name)) return std::nullopt;
  const std::size_t star = pattern.find('*'), other_star = other.find('*');
  if (star == std::string_view::npos) return std::string(other);
  std::size_t end = star;
  while (!fits_pattern(pattern.substr(star + 1), name.substr(end))) ++end;
  return fmt::format("{}{}{}", other.substr(0, other_star), name.substr(star, end - star),
                     *with_same_texts(pattern.substr(star + 1), name.substr(end), other.substr(other_star + 1)));
}

std::vector<StatePair> expand_patterns(const Module& module, const std::vector<StatePair>& written) {
  NameList inputs;
  for (const Graph& graph : module.graphs) {
    for (const std::string& name : input_names(graph)) add_once(inputs, name);
  }
  std::vector<StatePair> states;
  for (const StatePair& state : written) {
    const auto stars = std::ranges::count(state.input, '*');
    if (stars == 0 || std::ranges::count(inputs, state.input) > 0) {
      states.push_back(state);
      continue;
    }
    if (stars != std::ranges::count(state.output, '*')) {
      throw UsageError(option(Option::state, state.input, state.output) + " needs as many * on each side",
                       "each stands for the same text in the input and in the output");
    }
    const std::size_t before = states.size();
    for (const std::string& name : inputs) {
      if (const auto output = with_same_texts(state.input, name, state.output)) states.push_back({name, *output});
    }
    if (states.size() == before) require_known(option(Option::state), "input", state.input, inputs);
  }
  for (const StatePair& state : states) {
    if (std::ranges::count(states, state.input, &StatePair::input) > 1)
      throw UsageError(option(Option::state) + fmt::format(" is given twice for '{}'", state.input), "keep one");
  }
  return states;
}

bool has_state(const Graph& graph, const StatePair& state) {
  return std::ranges::count(input_names(graph), state.input) > 0 && named_values(graph).contains(state.output);
}

void require_state(const Module& module, const StatePair& state) {
  if (std::ranges::any_of(module.graphs, [&](const Graph& graph) { return has_state(graph, state); })) return;
  NameList inputs;
  for (const Graph& graph : module.graphs) {
    for (const std::string& name : input_names(graph)) {
      if (name == state.input) require_value(option(Option::state), graph, state.output);
      inputs.push_back(name);
    }
  }
  require_known(option(Option::state), "input", state.input, inputs);
}

// An input stays if it is used, or if it alone gives a size that is.
Graph drop_unused_inputs(const Graph& graph) {
  const auto uses = count_uses(graph.body);
  std::set<Dim, DimOrder> needed;
  const auto need = [&](const Dim& size) {
    for (const Dim& symbol : symbols_of(size)) {
      needed.insert(symbol);
      for (const Dim& inner : symbols_of(symbol.as_symbol()->operands[0])) needed.insert(inner);
    }
  };
  for_each_node(graph.body, [&](const Node& node) {
    for (const auto& [name, attribute] : node.attributes.entries()) for_each_dim(attribute, need);
    for (const Value output : node.outputs) std::ranges::for_each(output.shape(), need);
  });
  Values kept;
  std::set<Dim, DimOrder> given;
  const auto keep = [&](Value input) {
    kept.push_back(input);
    std::ranges::for_each(input.shape(), need);
    given.insert(input.shape().begin(), input.shape().end());
  };
  for (const Value input : graph.body.parameters) {
    if (uses.contains(input)) keep(input);
  }
  const auto gives_missing_size = [&](Value input) {
    return std::ranges::any_of(input.shape(),
                               [&](const Dim& size) { return needed.contains(size) && !given.contains(size); });
  };
  const Values& inputs = graph.body.parameters;
  for (auto next = inputs.begin(); (next = std::ranges::find_if(inputs, gives_missing_size)) != inputs.end();)
    keep(*next);

  Builder builder(graph.name);
  Rewriter rewriter(builder, {});
  for (const Value input : inputs) {
    if (std::ranges::count(kept, input) > 0) rewriter.set(input, builder.parameter(input.name(), input.type()));
  }
  for (const auto& node : graph.body.nodes) rewriter.visit(*node);
  return builder.finish(rewriter[graph.body.results], graph.output_names);
}

// Gives the graph the `chosen` outputs, if there are any, and makes variables of those `states` that it has.
void change_signature(Graph& graph, const NameList& chosen, std::vector<StatePair> states,
                      std::vector<Variable>& variables) {
  std::erase_if(states, [&](const StatePair& state) { return !has_state(graph, state); });
  if (chosen.empty() && states.empty()) return;
  NameList outputs = chosen.empty() ? graph.output_names : chosen;
  const auto values = named_values(graph);
  std::map<std::size_t, OutputPart> parts;
  for (std::size_t i = 0; i < chosen.size(); ++i) {
    const std::string& name = chosen[i];
    if (const auto part = values.contains(name) ? std::nullopt : parse_output_part(name))
      outputs[i] = parts.emplace(i, *part).first->second.name;
    require_value(option(Option::output), graph, outputs[i]);
    if (std::ranges::count(chosen, name) > 1)
      throw UsageError(option(Option::output) + fmt::format(" names '{}' twice", name));
  }
  for (const StatePair& state : states) {
    if (chosen.empty()) std::erase(outputs, state.output);
  }
  NameList inputs;
  for (const StatePair& state : states) {
    inputs.push_back(state.input);
    outputs.push_back(state.output);
  }
  graph.body.results.clear();
  for (const std::string& name : outputs) graph.body.results.push_back(values.at(name));
  graph.output_names = outputs;
  // A part takes the name of its whole, unless another output would too.
  for (const auto& [i, part] : parts) {
    if (std::count(outputs.begin(), outputs.begin() + std::ssize(chosen), part.name) > 1)
      graph.output_names[i] = chosen[i];
  }
  graph = prune(std::move(graph), {});
  if (!parts.empty()) graph = take_output_parts(graph, parts);
  if (!states.empty()) graph = keep_state(settle_state_forms(std::move(graph), inputs), inputs, variables);
}

}  // namespace

std::map<std::string, Value> named_values(const Graph& graph) {
  std::map<std::string, Value> values = graph.labels;
  for (const Value input : graph.body.parameters) values.emplace(input.name(), input);
  for (std::size_t i = 0; i < graph.output_names.size(); ++i) values[graph.output_names[i]] = graph.body.results[i];
  return values;
}

std::vector<std::string> change_signatures(Module& module, const std::string& chosen, const NameList& outputs,
                                           const std::vector<StatePair>& patterns) {
  const std::string first = module.graph(chosen).name;
  if (!chosen.empty()) std::erase_if(module.graphs, [&](const Graph& graph) { return graph.name != first; });
  const std::vector<StatePair> states = expand_patterns(module, patterns);
  for (const StatePair& state : states) require_state(module, state);
  std::vector<Variable> added;
  const std::vector<Scales> scales = mapped(module.graphs, &Graph::scales);
  for (Graph& graph : module.graphs) change_signature(graph, graph.name == first ? outputs : NameList(), states, added);
  for (const Variable& variable : added) {
    if (module.find_variable(variable.name) != nullptr) {
      throw Error(option(Option::state) +
                      fmt::format(" needs a variable called '{}', but the model has one already", variable.name),
                  "rename one of the two");
    }
    module.variables.push_back(variable);
  }
  NameList inputs = input_names(module.graphs.front());
  if (!outputs.empty()) module.graphs.front() = drop_unused_inputs(module.graphs.front());
  for (std::size_t i = 0; i < scales.size(); ++i) module.graphs[i].scales = scales[i];
  return inputs;
}

}  // namespace ingot
