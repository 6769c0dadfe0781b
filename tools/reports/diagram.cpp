#include "tools/reports/diagram.h"

#include <algorithm>

#include "compiler/ir/primitive.h"
#include "tools/reports/format.h"

namespace ingot {
namespace {

constexpr std::string_view kInterfaceColour = "#d5e8d4";

std::string_view colour_of(const Node& node) {
  if (node.op == Op::kernel) return "#dae8fc";
  switch (trait_of(node)) {
    case Trait::contraction:
      return "#dae8fc";
    case Trait::reduction:
    case Trait::stencil:
      return "#e1d5e7";
    case Trait::elementwise:
      return "#fff2cc";
    case Trait::control:
    case Trait::effect:
      return "#f8cecc";
    default:
      return "#eeeeee";
  }
}

std::string describe_constant(const Array& array) {
  constexpr std::int64_t kMostShown = 4;
  const bool shown = array.size() <= kMostShown && array.rank() <= 1;
  return "with " + (shown ? format_array(array) : to_string(array.type()));
}

// The operators of a kernel, a few to a line.
void add_kernel_lines(const Node& kernel, std::vector<std::string>& lines) {
  constexpr std::size_t kPerLine = 3;
  std::vector<std::string> names;
  for_each_node(kernel.regions.front(), [&](const Node& node) {
    if (node.op != Op::constant) names.push_back(operator_name(node));
  });
  for (std::size_t i = 0; i < names.size(); i += kPerLine) {
    lines.push_back(join({names.begin() + i, names.begin() + std::min(i + kPerLine, names.size())}));
  }
}

class DiagramMaker {
 public:
  void add_graph(const Graph& graph, const std::string& scope) {
    for (const Value input : graph.body.parameters) {
      box_of_[input] = add_box({input.name(), to_string(input.type()), scope}, kInterfaceColour, {});
    }
    for (const auto& node : graph.body.nodes) add_node(*node, {});
    for (std::size_t i = 0; i < graph.body.results.size(); ++i) {
      const Value result = graph.body.results[i];
      add_box({graph.output_names[i], to_string(result.type()), scope}, kInterfaceColour, {result});
    }
  }

  Diagram finish() { return std::move(diagram_); }

 private:
  std::size_t add_box(const std::vector<std::string>& lines, std::string_view colour, const Values& operands) {
    constexpr std::size_t kWidestLine = 56;
    Box box{.colour = colour};
    for (const std::string& line : lines) {
      if (!line.empty() || box.lines.empty()) box.lines.push_back(shorten(printable(line), kWidestLine));
    }
    for (const Value operand : operands) {
      if (const Array* constant = operand.constant()) {
        box.lines.push_back(describe_constant(*constant));
      } else if (const std::size_t source = box_of_.at(operand); std::ranges::count(box.sources, source) == 0) {
        box.sources.push_back(source);
      }
    }
    diagram_.push_back(std::move(box));
    return diagram_.size() - 1;
  }

  // Returns the values that leave the regions.
  Values add_regions(const Node& node) {
    Values results;
    for (std::size_t r = 0; r < node.regions.size(); ++r) {
      const Block& region = node.regions[r];
      const std::string scope = fmt::format("in {}: {}", primitive(node.op).name, primitive(node.op).regions[r]);
      for (std::size_t i = 0; i < region.parameters.size(); ++i) {
        const Value carried = region.parameters[i];
        box_of_[carried] =
            add_box({"carried " + carried.name(), to_string(carried.type()), scope}, colour_of(node), {node.inputs[i]});
      }
      for (const auto& inner : region.nodes) add_node(*inner, scope);
      results.insert(results.end(), region.results.begin(), region.results.end());
    }
    return results;
  }

  void add_node(const Node& node, const std::string& scope) {
    if (node.op == Op::constant) return;
    std::vector<std::string> lines = {operator_name(node)};
    Values operands = node.op == Op::while_ ? Values() : node.inputs;
    if (node.op == Op::kernel) {
      lines.front() = node.as<op::Kernel>().stage + " kernel";
      add_kernel_lines(node, lines);
      operands = operands_of(node);
    } else {
      for (const Value result : add_regions(node)) operands.push_back(result);
    }
    if (node.attributes.has("variable")) lines.front() += " " + node.variable();
    for (const Value output : node.outputs) lines.push_back(to_string(output.type()));
    lines.push_back(brief(node.location));
    lines.push_back(scope);
    const std::size_t box = add_box(lines, colour_of(node), operands);
    for (const Value output : node.outputs) box_of_[output] = box;
  }

  Diagram diagram_;
  std::unordered_map<Value, std::size_t> box_of_;
};

std::string escape_for_dot(const std::string& text) {
  std::string result;
  for (const char c : text) {
    if (c == '"' || c == '\\') result += '\\';
    result += c == '&' ? "&amp;" : std::string(1, c);
  }
  return result;
}

}  // namespace

Diagram make_diagram(const Module& module) {
  DiagramMaker maker;
  for (const Graph& graph : module.graphs) maker.add_graph(graph, module.graphs.size() > 1 ? "of " + graph.name : "");
  return maker.finish();
}

std::string to_dot(const Diagram& diagram) {
  std::string text =
      "digraph model {\n  node [shape=box, style=\"rounded,filled\", fontname=monospace, fontsize=10];\n";
  for (std::size_t i = 0; i < diagram.size(); ++i) {
    std::vector<std::string> lines = diagram[i].lines;
    for (std::string& line : lines) line = escape_for_dot(line);
    text += fmt::format("  n{} [label=\"{}\", fillcolor=\"{}\"];\n", i, join(lines, "\\n"), diagram[i].colour);
    for (const std::size_t source : diagram[i].sources) text += fmt::format("  n{} -> n{};\n", source, i);
  }
  return text + "}\n";
}

}  // namespace ingot
