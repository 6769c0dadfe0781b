#include "tools/driver/cross_check.h"

#include <unordered_set>

#include "compiler/ir/primitive.h"
#include "compiler/ir/rewrite.h"

namespace ingot {
namespace {

// Rounding may change the last digit of a printed real.
bool prints_reals(const Graph& graph) {
  bool found = false;
  for_each_node(graph.body, [&](const Node& node) {
    for (const Value input : node.inputs) found = found || (node.op == Op::print && is_float(input.dtype()));
  });
  return found;
}

std::optional<std::string> compare_engines(const Module& module, const Graph& graph, const std::vector<Array>& inputs,
                                           RunOptions options, const Tolerance& tolerance) {
  options.print = nullptr;
  options.engine = Engine::interpreter;
  const RunResult expected = run_graph(module, graph, inputs, options);

  options.engine = Engine::compiled;
  const RunResult got = run_graph(module, graph, inputs, options);
  for (std::size_t i = 0; i < expected.outputs.size(); ++i) {
    if (const auto difference = describe_difference(got.outputs[i], expected.outputs[i], tolerance)) {
      return fmt::format("'{}': {}", graph.output_names[i], *difference);
    }
  }
  for (std::size_t i = 0; i < expected.variables.size(); ++i) {
    if (const auto difference = describe_difference(got.variables[i], expected.variables[i], tolerance)) {
      return fmt::format("variable '{}': {}", module.variables[i].name, *difference);
    }
  }
  if (got.printed != expected.printed && !prints_reals(graph)) return "the printed text differs";
  return {};
}

// The first `count` nodes, giving every value that the rest of the graph would take from them. Making all values
// outputs at once would be quicker, but would undo the very fusion that may be at fault.
Module first_nodes(const Module& module, const Graph& graph, std::size_t count) {
  const Block& body = graph.body;
  std::unordered_set<Value> needed(body.results.begin(), body.results.end());
  for (std::size_t i = count; i < body.nodes.size(); ++i) {
    for (const Value operand : operands_of(*body.nodes[i])) needed.insert(operand);
  }

  Builder builder(graph.name);
  Rewriter copier(builder, [](Rewriter&, const Node&, const Values&) { return std::nullopt; });
  for (const Value input : body.parameters) copier.set(input, builder.parameter(input.name(), input.type()));
  Values outputs;
  std::vector<std::string> names;
  for (std::size_t i = 0; i < count; ++i) {
    const Node& node = *body.nodes[i];
    copier.visit(node);
    for (const Value output : node.outputs) {
      if (!needed.contains(output) || node.op == Op::constant) continue;
      outputs.push_back(copier[output]);
      names.push_back(fmt::format("{}#{}", output.name().empty() ? operator_name(node) : output.name(), names.size()));
    }
  }
  Module result{.variables = module.variables};
  result.graphs.push_back(builder.finish(outputs, names));
  return result;
}

}  // namespace

std::optional<Disagreement> cross_check(const Module& module, const Graph& graph, const std::vector<Array>& inputs,
                                        const RunOptions& options, const Tolerance& tolerance) {
  const std::optional<std::string> whole = compare_engines(module, graph, inputs, options, tolerance);
  if (!whole) return {};

  // The trial builds would only push useful entries out of the cache.
  RunOptions trial = options;
  trial.build.cache = {};
  // The first `good` nodes agree, and the first `bad` do not.
  std::size_t good = 0;
  std::size_t bad = graph.body.nodes.size();
  std::string difference = *whole;
  while (bad - good > 1) {
    const std::size_t middle = (good + bad) / 2;
    trial.build.on_step = [&](const std::string& step) {
      options.build.report(fmt::format("searching {} nodes for the first that differs: {}", bad - good, step));
    };
    const Module part = first_nodes(module, graph, middle);
    const auto found = compare_engines(part, part.graph(), inputs, trial, tolerance);
    (found ? bad : good) = middle;
    difference = found.value_or(difference);
  }
  if (bad == 0) return Disagreement{*whole, {}};
  const Node& node = *graph.body.nodes[bad - 1];
  const std::string place = node.location ? " at " + brief(node.location) : "";
  return Disagreement{*whole, fmt::format("{}{}, after which {}", operator_name(node), place, difference)};
}

}  // namespace ingot
