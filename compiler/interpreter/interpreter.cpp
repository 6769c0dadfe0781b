#include "compiler/interpreter/interpreter.h"

#include <cmath>
#include <cstdio>

#include "compiler/ir/primitive.h"

namespace ingot {
namespace {

using Arrays = std::vector<Array>;

// What `print` shows, which generated code must match: floats as C's %g gives them, and tensors as nested lists.
void format_elements(const Array& array, int axis, std::int64_t& index, std::string& text) {
  if (axis == array.rank()) {
    const bool general = holds_reals(array.dtype()) && !std::isnan(array.real(index));
    text += array.dtype() == DType::string ? std::string(array.text(index))
            : general                      ? fmt::format("{:g}", array.real(index))
                                           : element_to_string(array, index);
    ++index;
    return;
  }
  text += '[';
  for (std::int64_t i = 0; i < array.shape()[axis]; ++i) {
    if (i > 0) text += ", ";
    format_elements(array, axis + 1, index, text);
  }
  text += ']';
}

// One call of a graph.
class Call {
 public:
  Call(Interpreter& instance, Sizes sizes) : instance_(instance), sizes_(std::move(sizes)) {}

  Arrays run(const Block& block, const Arrays& arguments) {
    const std::vector<Values>& dying = deaths(block);
    for (std::size_t i = 0; i < arguments.size(); ++i) define(block.parameters[i], arguments[i]);
    for (std::size_t i = 0; i < block.nodes.size(); ++i) {
      const Node& node = *block.nodes[i];
      try {
        const Arrays outputs = run(node, look_up(node.inputs));
        for (std::size_t k = 0; k < outputs.size(); ++k) define(node.outputs[k], outputs[k]);
      } catch (const Error& error) {
        throw error.at(node.location);
      }
      for (const Value value : dying[i]) values_.erase(value);
    }
    return look_up(block.results);
  }

 private:
  Arrays run(const Node& node, const Arrays& inputs) {
    switch (node.op) {
      case Op::if_:
        return with_sizes(node, run(node.regions[inputs[0].integer(0) != 0 ? 0 : 1], {}));
      case Op::while_: {
        Arrays carried = with_sizes(node, inputs);
        while (run(node.regions[0], carried)[0].integer(0) != 0)
          carried = with_sizes(node, run(node.regions[1], carried));
        return carried;
      }
      case Op::kernel:
        return run(node.regions[0], {});
      case Op::bind_size:
        bind(*node.as<op::BindSize>().symbol.as_symbol(), inputs[0].integer(0));
        return {};
      case Op::read:
        return {instance_.variables.at(node.variable())};
      case Op::write:
        instance_.variables.at(node.variable()) = inputs[0];
        return {};
      case Op::all_reduce:
        return inputs;
      case Op::print:
        print(split_format(node.as<op::Print>().format), inputs);
        return {};
      case Op::assert_:
        if (inputs[0].integer(0) == 0) fail("assertion failed: {}", node.as<op::Assert>().message);
        return {};
      case Op::require:
        if (const auto [zero, message] = node.as<op::Require>(); evaluate(zero, sizes_) != 0)
          fail("{}{}", message, sizes_in(zero));
        return {};
      default:
        return {primitive(node.op).evaluate(node, inputs, sizes_)};
    }
  }

  // Gives the node's new symbols their values from the arrays that stand for its outputs.
  Arrays with_sizes(const Node& node, Arrays arrays) {
    for (const Dim& symbol : symbols_bound_by(node)) {
      std::optional<std::int64_t> found;
      for (std::size_t i = 0; i < arrays.size(); ++i) {
        for (int axis = 0; axis < arrays[i].rank(); ++axis) {
          if (node.outputs[i].shape()[axis] != symbol) continue;
          const std::int64_t size = arrays[i].shape()[axis];
          if (found && *found != size) fail("the size {} is both {} and {}", to_string(symbol), *found, size);
          found = size;
        }
      }
      bind(*symbol.as_symbol(), *found);
    }
    return arrays;
  }

  void bind(const Atom& symbol, std::int64_t value) {
    const std::int64_t capacity = evaluate(symbol.operands[0], sizes_);
    if (value < symbol.low || value > capacity) {
      fail("the size {} is {}, outside its range of {} to {}", symbol.name, value, symbol.low, capacity);
    }
    sizes_.insert_or_assign(symbol.name, value);
  }

  std::string sizes_in(const Dim& dim) const {
    std::string text;
    for (const Dim& symbol : symbols_of(dim)) {
      text += fmt::format("{}{} = {}", text.empty() ? ", with " : ", ", to_string(symbol), evaluate(symbol, sizes_));
    }
    return text;
  }

  void print(const std::vector<std::string>& pieces, const Arrays& inputs) const {
    std::string line = pieces[0];
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      std::int64_t index = 0;
      format_elements(inputs[i], 0, index, line);
      line += pieces[i + 1];
    }
    instance_.print(line + '\n');
  }

  void define(Value value, const Array& array) {
    if (instance_.observe) instance_.observe(value, array);
    values_.insert_or_assign(value, array);
  }

  Arrays look_up(const Values& values) const {
    Arrays arrays;
    arrays.reserve(values.size());
    for (const Value value : values) arrays.push_back(values_.at(value));
    return arrays;
  }

  // For each node, the block's own values that nothing needs after it.
  const std::vector<Values>& deaths(const Block& block) {
    const auto [entry, is_new] = deaths_.try_emplace(&block, block.nodes.size());
    if (!is_new) return entry->second;
    std::unordered_map<Value, std::size_t> last_use;
    for (std::size_t i = 0; i < block.nodes.size(); ++i) {
      for (const Value operand : operands_of(*block.nodes[i])) {
        if (const auto found = last_use.find(operand); found != last_use.end()) found->second = i;
      }
      for (const Value output : block.nodes[i]->outputs) last_use[output] = i;
    }
    for (const Value result : block.results) last_use.erase(result);
    for (const auto& [value, position] : last_use) entry->second[position].push_back(value);
    return entry->second;
  }

  Interpreter& instance_;
  Sizes sizes_;
  std::unordered_map<Value, Array> values_;
  std::unordered_map<const Block*, std::vector<Values>> deaths_;
};

}  // namespace

Interpreter::Interpreter(const Module& module)
    : print([](std::string_view line) { std::fwrite(line.data(), 1, line.size(), stdout); }) {
  for (const Variable& variable : module.variables) variables.emplace(variable.name, variable.initial);
}

Arrays Interpreter::run(const Graph& graph, const Arrays& inputs) {
  return Call(*this, bind_inputs(graph, inputs)).run(graph.body, inputs);
}

Sizes bind_inputs(const Graph& graph, const Arrays& inputs) {
  const Values& parameters = graph.body.parameters;
  if (inputs.size() != parameters.size()) {
    fail("graph '{}' takes {} inputs, but {} are given", graph.name, parameters.size(), inputs.size());
  }
  const auto what = [&](std::size_t i) { return fmt::format("input '{}'", parameters[i].name()); };
  Sizes sizes;
  for (std::size_t i = 0; i < inputs.size(); ++i)
    bind_sizes(what(i), parameters[i].type(), inputs[i].dtype(), inputs[i].shape(), sizes);
  for (std::size_t i = 0; i < inputs.size(); ++i) check_sizes(what(i), parameters[i].type(), inputs[i].shape(), sizes);
  return sizes;
}

}  // namespace ingot
