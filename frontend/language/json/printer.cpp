// Prints a module as a JSON graph, one node a line.
#include "compiler/ir/primitive.h"
#include "frontend/language/json/document.h"
#include "frontend/language/json/json.h"
#include "frontend/language/text/listing.h"

namespace ingot::json {
namespace {

template <typename Items, typename Format>
std::string list(const Items& items, const Format& format) {
  std::string text;
  for (const auto& item : items) text += (text.empty() ? "" : ", ") + format(item);
  return '[' + text + ']';
}

// Appends a list with an item a line. `append` writes one.
void append_lines(std::string& text, std::size_t count, const std::string& indent,
                  const std::function<void(std::size_t)>& append) {
  text += '[';
  for (std::size_t i = 0; i < count; ++i) {
    text += (i > 0 ? ",\n  " : "\n  ") + indent;
    append(i);
  }
  text += count > 0 ? '\n' + indent + ']' : "]";
}

std::string array_keys(const std::string& name, const Array& array, text::WeightStore& weights) {
  const std::string type =
      fmt::format(R"("dtype": "{}", "shape": {})", name_of(array.dtype()), to_string(array.shape()));
  const std::optional<std::string> key = weights.store(name, array);
  return key ? fmt::format(R"({}, "file": {}, "key": {})", type, quote(weights.file()), quote(*key))
             : fmt::format(R"({}, "value": {})", type, text::format_elements(array, quote));
}

class GraphPrinter {
 public:
  GraphPrinter(const Module& module, const Graph& graph, text::WeightStore& weights, std::string& text)
      : graph_(graph), listing_(module, graph), weights_(weights), text_(text) {}

  void print(const std::string& outer) {
    const std::string indent = outer + "  ";
    const Block& body = graph_.body;
    listing_.introduce(parameter_symbols(body));
    text_ += fmt::format("{{\n{0}\"name\": {1},\n{0}\"inputs\": ", indent, quote(graph_.name));
    append_lines(text_, body.parameters.size(), indent,
                 [&](std::size_t i) { text_ += declaration(body.parameters[i]); });
    print_nodes(body, indent);
    listing_.introduce(listing_.output_symbols());
    append_lines(text_, body.results.size(), indent, [&](std::size_t i) {
      const std::string& name = graph_.output_names[i];
      const std::string& value = listing_.name(body.results[i]);
      text_ += fmt::format(R"({{"name": {}, {}{}}})", quote(name),
                           name == value ? "" : "\"from\": " + quote(value) + ", ", type_keys(body.results[i].type()));
    });
    text_ += '\n' + outer + '}';
  }

 private:
  std::string axis(const Dim& size) { return size.is_constant() ? to_string(size) : quote(listing_.axis(size)); }

  std::string type_keys(const Type& type) {
    return fmt::format(R"("dtype": "{}", "shape": {})", name_of(type.dtype),
                       list(type.shape, [&](const Dim& size) { return axis(size); }));
  }

  std::string declaration(Value value) {
    return fmt::format(R"({{"name": {}, {}}})", quote(listing_.name(value)), type_keys(value.type()));
  }

  std::string names(const Values& values) const {
    return list(values, [&](Value value) { return quote(listing_.name(value)); });
  }

  std::string attribute(const Attribute& value) {
    const Attribute::Content& content = value.content();
    if (const auto* size = std::get_if<Dim>(&content)) return axis(*size);
    if (const auto* flag = std::get_if<bool>(&content)) return *flag ? "true" : "false";
    if (const auto* real = std::get_if<double>(&content))
      return text::format_elements(Array::scalar(DType::f64, *real), quote);
    if (const auto* string = std::get_if<std::string>(&content)) return quote(*string);
    if (const auto* dtype = std::get_if<DType>(&content)) return quote(std::string(name_of(*dtype)));
    const auto* items = std::get_if<Attribute::List>(&content);
    INGOT_ASSERT(items != nullptr);
    return list(*items, [&](const Attribute& item) { return attribute(item); });
  }

  std::string attributes(const Node& node) {
    if (node.op == Op::constant) {
      return "\"value\": {" + array_keys(listing_.name(node.output()), *node.output().constant(), weights_) + '}';
    }
    std::string text;
    for (const auto& [name, value] : text::listed_attributes(node)) {
      text += fmt::format("{}{}: {}", text.empty() ? "" : ", ", quote(name), attribute(value));
    }
    return text;
  }

  // Everything between a block's inputs and the list of its outputs.
  void print_nodes(const Block& block, const std::string& indent) {
    text_ += fmt::format(",\n{}\"nodes\": ", indent);
    append_lines(text_, block.nodes.size(), indent, [&](std::size_t i) { print_node(*block.nodes[i], indent + "  "); });
    text_ += fmt::format(",\n{}\"outputs\": ", indent);
  }

  void print_node(const Node& node, const std::string& indent) {
    bool is_defined = false;
    const auto definitions = listing_.define_sizes(node, is_defined);
    for (const auto& definition : definitions) {
      text_ += fmt::format(R"({{"op": "sizes", "attributes": {{"values": [{}], "shape": []}}, "outputs": [{}]}})",
                           quote(definition.expression), quote(definition.name));
      if (is_defined && &definition == &definitions.back()) return;
      text_ += ",\n" + indent;
    }
    listing_.introduce(symbols_bound_by(node));
    text_ += "{\"op\": " + quote(operator_name(node));
    if (!node.inputs.empty()) text_ += ", \"inputs\": " + names(node.inputs);
    if (const std::string written = attributes(node); !written.empty()) text_ += ", \"attributes\": {" + written + '}';
    if (!node.outputs.empty()) text_ += ", \"outputs\": " + names(node.outputs);
    for (std::size_t i = 0; i < node.regions.size(); ++i) {
      const Block& region = node.regions[i];
      text_ += fmt::format("{0}\n{1}  \"{2}\": {{\n{1}    \"inputs\": {3}", i == 0 ? ", \"regions\": {" : ",", indent,
                           primitive(node.op).regions[i],
                           list(region.parameters, [&](Value parameter) { return declaration(parameter); }));
      listing_.enter_region();
      print_nodes(region, indent + "    ");
      listing_.leave_region();
      text_ += fmt::format("{}\n{}  }}", names(region.results), indent);
    }
    text_ += node.regions.empty() ? "}" : '\n' + indent + "}}";
  }

  const Graph& graph_;
  text::GraphListing listing_;
  text::WeightStore& weights_;
  std::string& text_;
};

}  // namespace
}  // namespace ingot::json

namespace ingot {

PrintedModule print_json(const Module& module, const std::string& weights_file) {
  text::WeightStore weights(weights_file);
  std::string source = fmt::format("{{\n  \"ingot\": {},\n", text::kFormatVersion);
  if (!module.variables.empty()) {
    source += "  \"variables\": ";
    json::append_lines(source, module.variables.size(), "  ", [&](std::size_t i) {
      const Variable& variable = module.variables[i];
      source += fmt::format(R"({{"name": {}, {}{}}})", json::quote(variable.name),
                            variable.trainable ? R"("trainable": true, )" : "",
                            json::array_keys(variable.name, variable.initial, weights));
    });
    source += ",\n";
  }
  source += "  \"graphs\": ";
  json::append_lines(source, module.graphs.size(), "  ", [&](std::size_t i) {
    json::GraphPrinter(module, module.graphs[i], weights, source).print("    ");
  });
  return {source + "\n}\n", weights.take()};
}

std::string print_json(const Module& module) { return print_json(module, {}).source; }

}  // namespace ingot
