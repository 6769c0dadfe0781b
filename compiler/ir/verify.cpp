#include "compiler/ir/verify.h"

#include <set>

#include "compiler/ir/primitive.h"

namespace ingot {
namespace {

class Verifier {
 public:
  explicit Verifier(const Module& module) : module_(module) {}

  // `bound` are the symbols that the block's parameters bring into scope.
  void check_block(const Block& block, const std::vector<Dim>& bound) {
    const std::size_t outer_symbols = symbol_order_.size();
    for (const Dim& symbol : bound) bind(symbol);
    define(block.parameters);
    for (const auto& node : block.nodes) {
      try {
        check_node(*node);
      } catch (const Error& error) {
        throw error.at(node->location);
      }
    }
    use(block.results);
    for (const auto& definition : block.definitions) in_scope_[Value(definition.get())] = false;
    for (; symbol_order_.size() > outer_symbols; symbol_order_.pop_back()) symbols_.erase(symbol_order_.back());
  }

 private:
  void check_node(const Node& node) {
    use(node.inputs);
    const std::vector<Type> types = primitive(node.op).infer(node);
    if (types.size() != node.outputs.size()) fail("{} has the wrong number of outputs", operator_name(node));
    for (std::size_t i = 0; i < types.size(); ++i) {
      if (types[i] != node.outputs[i].type() || node.outputs[i].node() != &node) {
        fail("{} gives {}, but its output is {}", operator_name(node), to_string(types[i]),
             to_string(node.outputs[i].type()));
      }
    }
    const std::vector<Dim> bound = symbols_bound_by(node);
    for (const Block& region : node.regions) check_block(region, node.op == Op::while_ ? bound : std::vector<Dim>());
    for (const Dim& symbol : bound) bind(symbol);
    for (const auto& [name, attribute] : node.attributes.entries()) {
      for_each_dim(attribute, [&](const Dim& dim) { use(dim); });
    }
    if (node.op == Op::read || node.op == Op::write) check_variable(node);
    define(node.outputs);
  }

  void check_variable(const Node& node) const {
    const std::string& name = node.variable();
    const Variable* variable = module_.find_variable(name);
    if (variable == nullptr) fail("there is no variable '{}'", name);
    const Type& type = (node.op == Op::read ? node.output() : node.inputs.front()).type();
    if (type != variable->initial.type()) {
      fail("the variable '{}' is {}, not {}", name, to_string(variable->initial.type()), to_string(type));
    }
  }

  void bind(const Dim& size) {
    const Atom& symbol = *size.as_symbol();
    use(symbol.operands[0]);
    if (!symbols_.insert(symbol.name).second) fail("the size '{}' is given a value twice", symbol.name);
    symbol_order_.push_back(symbol.name);
  }

  void define(const Values& values) {
    for (const Value value : values) {
      for (const Dim& size : value.shape()) use(size);
      if (std::exchange(in_scope_[value], true)) fail("the value '{}' is defined twice", value.name());
    }
  }

  void use(const Values& values) const {
    for (const Value value : values) {
      const bool* in_scope = in_scope_.find(value);
      if (in_scope == nullptr || !*in_scope) fail("a value is used before its definition, or outside its region");
    }
  }

  void use(const Dim& dim) const {
    if (dim.is_constant()) return;
    for (const Dim& symbol : symbols_of(dim)) {
      if (!symbols_.contains(symbol.as_symbol()->name)) {
        throw Error(fmt::format("the size '{}' has no value here", symbol.as_symbol()->name),
                    "a size gets its value from being a whole axis of an input");
      }
    }
  }

  const Module& module_;
  ValueMap<bool> in_scope_;
  std::set<std::string> symbols_;
  std::vector<std::string> symbol_order_;
};

}  // namespace

void verify(const Module& module) {
  std::set<std::string> graph_names, variable_names;
  for (const Variable& variable : module.variables) {
    if (variable.initial.dtype() == DType::string) fail("the variable '{}' cannot hold strings", variable.name);
    if (!variable_names.insert(variable.name).second) fail("two variables are called '{}'", variable.name);
  }
  for (const Graph& graph : module.graphs) {
    if (!graph_names.insert(graph.name).second) fail("two graphs are called '{}'", graph.name);
    if (graph.output_names.size() != graph.body.results.size())
      fail("graph '{}' does not name each output", graph.name);
    Verifier(module).check_block(graph.body, parameter_symbols(graph.body));
  }
}

}  // namespace ingot
