#include "tools/reports/summary.h"

#include <algorithm>
#include <set>

#include "compiler/ir/primitive.h"
#include "tools/reports/format.h"

namespace ingot {
namespace {

// A formula where it is short enough to read, and otherwise its value at the smallest sizes.
std::string describe_amount(const Dim& amount, const std::function<std::string(std::int64_t)>& format) {
  constexpr std::size_t kLongestFormula = 80;
  if (amount.is_constant()) return format(amount.value());
  if (std::string formula = to_string(amount); formula.size() <= kLongestFormula) return formula;
  Sizes sizes;
  std::vector<std::string> settings;
  for (const Dim& symbol : symbols_of(amount)) {
    const std::string& name = symbol.as_symbol()->name;
    sizes[name] = std::clamp<std::int64_t>(1, symbol.low(), symbol.high());
    settings.push_back(fmt::format("{}={}", name, sizes[name]));
  }
  return fmt::format("{} at {}; fix sizes with --dim for other figures", format(evaluate(amount, sizes)),
                     join(settings));
}

void add_interface(Table& table, const Graph& graph) {
  const auto add = [&](const char* role, const std::string& name, Value tensor) {
    const auto scale = graph.scales.find(name);
    table.push_back({role, fmt::format("{}: {}{}", name, to_string(tensor.type()),
                                       scale != graph.scales.end() ? ", " + to_string(scale->second) : "")});
  };
  for (const Value input : graph.body.parameters) add("input", input.name(), input);
  for (std::size_t i = 0; i < graph.output_names.size(); ++i)
    add("output", graph.output_names[i], graph.body.results[i]);
  for (const Dim& symbol : parameter_symbols(graph.body)) {
    const std::string high = symbol.high() < kLargestSize ? fmt::format(" to {}", symbol.high()) : " up";
    table.push_back({"open size", fmt::format("{}, from {}{}", symbol.as_symbol()->name, symbol.low(), high)});
  }
}

const char* note_on_regions(const Graph& graph) {
  return any_node(graph.body, Op::if_) || any_node(graph.body, Op::while_) ? " (each branch and loop once)" : "";
}

void add_work(Table& table, const Graph& graph) {
  std::int64_t nodes = 0;
  for_each_node(graph.body, [&](const Node& node) { nodes += node.op != Op::constant ? 1 : 0; });
  Dim flops;
  for (const auto& node : graph.body.nodes) flops = flops + count_flops(*node);
  const auto format = [](std::int64_t count) { return format_count(static_cast<double>(count)); };
  table.push_back({"nodes", std::to_string(nodes)});
  table.push_back({"FLOPs", describe_amount(flops, format) + note_on_regions(graph)});
}

// A row for each precision and tile, with the first layers that use them.
void add_products(Table& table, const Graph& graph, const GeneratedLibrary& library) {
  constexpr std::size_t kMostNamed = 3;
  std::map<std::pair<std::string, std::string>, std::vector<std::string>> layers;
  for (const KernelCall& call : library.kernel_calls) {
    if (call.graph == graph.name && !call.precision.empty())
      layers[{call.precision, call.tile()}].push_back(call.layer);
  }
  for (auto& [kind, names] : layers) {
    const std::size_t count = names.size();
    if (count > kMostNamed) {
      names.resize(kMostNamed);
      names.emplace_back("...");
    }
    table.push_back({"products", fmt::format("{} of {} ({}): {}", count, kind.first, kind.second, join(names))});
  }
}

void add_plan(Table& table, const Graph& graph, const GeneratedLibrary& library) {
  const bool on_device = !library.device_source.empty();
  std::int64_t calls = 0, launches = 0;
  std::set<std::string> functions;
  for (const KernelCall& call : library.kernel_calls) {
    if (call.graph != graph.name) continue;
    ++calls;
    launches += std::ssize(call.launches);
    functions.insert(call.function);
  }
  table.push_back({"kernels", fmt::format("{} ({} distinct)", calls, functions.size())});
  if (on_device) table.push_back({"launches", fmt::format("{}{}", launches, note_on_regions(graph))});
  add_products(table, graph, library);
  for (const GraphMemory& memory : library.memory) {
    if (memory.graph != graph.name) continue;
    std::string text = describe_amount(memory.arena_bytes, format_bytes);
    if (memory.lower_bound_bytes) text += fmt::format(" (lower bound {})", format_bytes(*memory.lower_bound_bytes));
    table.push_back({on_device ? "device arena" : "arena", text});
  }
}

void add_streaming(Table& table, const Graph& graph) {
  const Streaming& streaming = *graph.streaming;
  std::string text = fmt::format("along {}, in multiples of {}", streaming.size, streaming.multiple);
  for (std::size_t i = 0; i < streaming.delays.size(); ++i) {
    if (streaming.delays[i]) text += fmt::format("; {} lags by {}", graph.output_names[i], *streaming.delays[i]);
  }
  table.push_back({"stream", text});
}

}  // namespace

// Graphs that use one constant share its elements, so each address counts once.
WeightCount count_weights(const Module& module) {
  WeightCount weights;
  std::set<const std::byte*> seen;
  const auto add = [&](const Array& array) {
    if (!seen.insert(array.data()).second) return;
    weights.elements += array.size();
    weights.bytes += array.byte_count();
  };
  for (const Variable& variable : module.variables) add(variable.initial);
  for (const Graph& graph : module.graphs) {
    for_each_node(graph.body, [&](const Node& node) {
      if (node.op == Op::constant) add(*node.output().constant());
    });
  }
  return weights;
}

std::string summarise(const Module& module, const std::string& title, const GeneratedLibrary* library) {
  const WeightCount weights = count_weights(module);
  Table whole = {
      {"weights",
       fmt::format("{} values, {}{}", format_count(static_cast<double>(weights.elements)), format_bytes(weights.bytes),
                   library ? fmt::format(" ({} compiled)", format_bytes(library->weight_bytes)) : "")}};
  for (const Variable& variable : module.variables) {
    whole.push_back({variable.trainable ? "param" : "var",
                     fmt::format("{}: {}", variable.name, to_string(variable.initial.type()))});
  }
  std::string text = fmt::format("model {}\n{}", printable(title), format_table(whole, "ll", "  "));
  for (const Graph& graph : module.graphs) {
    Table table;
    add_interface(table, graph);
    if (graph.streaming) add_streaming(table, graph);
    add_work(table, graph);
    if (library) add_plan(table, graph, *library);
    text += fmt::format("\ngraph {}\n{}", printable(graph.name), format_table(table, "ll", "  "));
  }
  return text;
}

}  // namespace ingot
