// Prints a module as a text graph: one node a line, each result with its type.
#include <algorithm>

#include "compiler/ir/primitive.h"
#include "frontend/language/text/lexer.h"
#include "frontend/language/text/listing.h"
#include "frontend/language/text/syntax.h"

namespace ingot::text {
namespace {

template <typename Items, typename Format>
std::string joined(const Items& items, const Format& format) {
  std::string text;
  for (const auto& item : items) text += (text.empty() ? "" : ", ") + format(item);
  return text;
}

std::string array_text(const std::string& name, const Array& array, WeightStore& weights) {
  const std::optional<std::string> key = weights.store(name, array);
  return key ? fmt::format("load({}, {})", spell_string(weights.file()), spell_string(*key)) : format_elements(array);
}

class GraphPrinter {
 public:
  GraphPrinter(const Module& module, const Graph& graph, WeightStore& weights, std::string& text)
      : module_(module), graph_(graph), listing_(module, graph), weights_(weights), text_(text) {}

  void print() {
    listing_.introduce(parameter_symbols(graph_.body));
    const std::string inputs = declarations(graph_.body.parameters);
    // The outputs' types may use names that the body gives to sizes.
    const std::size_t start = text_.size();
    print_nodes(graph_.body, "  ");
    listing_.introduce(listing_.output_symbols());
    std::string outputs;
    for (std::size_t i = 0; i < graph_.output_names.size(); ++i) {
      outputs += fmt::format("{}{}: {}", i > 0 ? ", " : "", spell_name(graph_.output_names[i]),
                             type(graph_.body.results[i].type()));
    }
    text_.insert(start, fmt::format("\ngraph {}({}) -> ({}) {{\n", spell_name(graph_.name), inputs, outputs));
    if (!listing_.outputs_are_named()) text_ += fmt::format("  return {}\n", names(graph_.body.results));
    text_ += "}\n";
  }

 private:
  std::string type(const Type& type) {
    const std::string axes = joined(type.shape, [&](const Dim& size) { return listing_.axis(size); });
    return std::string(name_of(type.dtype)) + (type.shape.empty() ? "" : '[' + axes + ']');
  }

  std::string names(const Values& values) const {
    return joined(values, [&](Value value) { return spell_name(listing_.name(value)); });
  }

  std::string declarations(const Values& values) {
    return joined(values, [&](Value value) { return spell_name(listing_.name(value)) + ": " + type(value.type()); });
  }

  std::string attribute(const Attribute& value) {
    const Attribute::Content& content = value.content();
    if (const auto* size = std::get_if<Dim>(&content)) return listing_.axis(*size);
    if (const auto* flag = std::get_if<bool>(&content)) return *flag ? "true" : "false";
    if (const auto* real = std::get_if<double>(&content)) return to_string(Number::of_real(*real));
    if (const auto* string = std::get_if<std::string>(&content)) return spell_string(*string);
    if (const auto* dtype = std::get_if<DType>(&content)) return std::string(name_of(*dtype));
    const auto* items = std::get_if<Attribute::List>(&content);
    INGOT_ASSERT(items != nullptr);
    return '[' + joined(*items, [&](const Attribute& item) { return attribute(item); }) + ']';
  }

  std::string call(const Node& node) {
    std::vector<std::string> arguments;
    if (node.op == Op::print) arguments.push_back(attribute(node.as<op::Print>().format));
    if (!node.inputs.empty()) arguments.push_back(names(node.inputs));
    for (const auto& [name, value] : listed_attributes(node)) {
      if (node.op != Op::print) arguments.push_back(name + '=' + attribute(value));
    }
    return (node.regions.empty() ? callee(operator_name(node)) : operator_name(node)) + '(' +
           joined(arguments, [](const std::string& argument) { return argument; }) + ')';
  }

  std::string callee(const std::string& name) const {
    const bool hidden = std::ranges::any_of(module_.graphs, [&](const Graph& graph) { return graph.name == name; });
    return hidden ? fmt::format("{}.{}", kOperatorPrefix, name) : name;
  }

  void print_nodes(const Block& block, const std::string& indent) {
    for (const auto& node : block.nodes) {
      bool is_defined = false;
      for (const auto& [name, expression] : listing_.define_sizes(*node, is_defined))
        text_ += fmt::format("{}{}: i64 = {}(values=[{}], shape=[])\n", indent, spell_name(name), callee("sizes"),
                             expression);
      if (is_defined) continue;
      text_ += indent + declarations(node->outputs) + (node->outputs.empty() ? "" : " = ");
      if (node->op == Op::constant) {
        text_ += array_text(listing_.name(node->output()), *node->output().constant(), weights_) + '\n';
        continue;
      }
      listing_.introduce(symbols_bound_by(*node));
      text_ += call(*node);
      for (std::size_t i = 0; i < node->regions.size(); ++i) {
        const Block& region = node->regions[i];
        text_ += fmt::format(" {}", primitive(node->op).regions[i]);
        if (!region.parameters.empty()) text_ += '(' + declarations(region.parameters) + ')';
        text_ += " {\n";
        listing_.enter_region();
        print_nodes(region, indent + "  ");
        listing_.leave_region();
        if (!region.results.empty()) text_ += fmt::format("{}  yield {}\n", indent, names(region.results));
        text_ += indent + '}';
      }
      text_ += '\n';
    }
  }

  const Module& module_;
  const Graph& graph_;
  GraphListing listing_;
  WeightStore& weights_;
  std::string& text_;
};

}  // namespace
}  // namespace ingot::text

namespace ingot {

PrintedModule print_text(const Module& module, const std::string& weights_file) {
  text::WeightStore weights(weights_file);
  std::string source = fmt::format("ingot {}\n{}", text::kFormatVersion, module.variables.empty() ? "" : "\n");
  for (const Variable& variable : module.variables) {
    source +=
        fmt::format("{} {}: {} = {}\n", variable.trainable ? "param" : "var", text::spell_name(variable.name),
                    to_string(variable.initial.type()), text::array_text(variable.name, variable.initial, weights));
  }
  for (const Graph& graph : module.graphs) text::GraphPrinter(module, graph, weights, source).print();
  return {std::move(source), weights.take()};
}

std::string print_text(const Module& module) { return print_text(module, {}).source; }

}  // namespace ingot
