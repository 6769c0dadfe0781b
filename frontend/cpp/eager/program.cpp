#include "frontend/cpp/eager/program.h"

#include <algorithm>

#include "compiler/interpreter/interpreter.h"
#include "compiler/ir/rewrite.h"
#include "compiler/ir/verify.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/random.h"
#include "frontend/cpp/eager/tape.h"
#include "frontend/language/json/json.h"
#include "frontend/language/text/text.h"

namespace ingot::v1 {
namespace detail {
namespace {

// Adds a graph's nodes to the open block, at the sizes of the arguments. `names` are those that its variables have
// there.
Values inline_graph(Builder& builder, const core::Graph& graph, Values arguments,
                    const std::map<std::string, std::string>& names) {
  const Values& parameters = graph.body.parameters;
  if (arguments.size() != parameters.size())
    fail("graph '{}' takes {} inputs, but {} are given", graph.name, parameters.size(), arguments.size());
  const auto misfit = [&](std::size_t i) {
    return fmt::format("input '{}' is {}, but is given {}", parameters[i].name(), core::to_string(parameters[i].type()),
                       core::to_string(arguments[i].type()));
  };
  std::map<std::string, Dim> sizes;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    if (arguments[i].dtype() != parameters[i].dtype() || arguments[i].rank() != parameters[i].rank())
      throw core::Error(misfit(i));
    for (int axis = 0; axis < parameters[i].rank(); ++axis) {
      const Atom* symbol = parameters[i].shape()[axis].as_symbol();
      const Dim& given = arguments[i].shape()[axis];
      if (symbol == nullptr || !sizes.emplace(symbol->name, given).second) continue;
      builder.require_less_equal(symbol->low, given, misfit(i));
      builder.require_less_equal(given, symbol->high, misfit(i));
    }
  }
  // Sizes that depend on data get new names, since a graph may be called twice.
  const std::function<Dim(const Dim&)> resized = [&](const Dim& size) {
    return substitute(size, [&](const Atom& symbol) -> std::optional<Dim> {
      if (!sizes.contains(symbol.name)) {
        const Dim capacity = resized(symbol.operands[0]);
        sizes[symbol.name] =
            Dim::symbol(builder.new_size(symbol.name, capacity).as_symbol()->name, symbol.low, capacity);
      }
      return sizes[symbol.name];
    });
  };
  core::Graph copy = clone(graph);
  change_sizes(copy.body, resized);
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    for (int axis = 0; axis < arguments[i].rank(); ++axis)
      arguments[i] = ops::with_size(builder, arguments[i], axis, copy.body.parameters[i].shape()[axis], misfit(i));
  }
  Rewriter rewriter(builder, [&](Rewriter&, const Node& node, const Values& inputs) -> std::optional<Values> {
    const auto name = node.op == Op::read || node.op == Op::write ? names.find(node.variable()) : names.end();
    if (name == names.end()) return std::nullopt;
    Attributes attributes = node.attributes;
    attributes.set("variable", name->second);
    return builder.add_node(node.op, inputs, attributes);
  });
  return rewriter.splice(copy.body, arguments);
}

bool is_random(const core::Variable& variable) { return ops::is_random_variable(variable.name); }

// On the tape, the values that the variables had are more inputs, after the graph's own.
Recipe recipe_of(const std::shared_ptr<const Program>& program) {
  return [program](Builder& builder, const Values& in) {
    const auto first_variable = in.begin() + std::ssize(program->graph().body.parameters);
    auto value = first_variable;
    for (const core::Variable& variable : program->module.variables) {
      if (!is_random(variable)) builder.add_node(op::Write{variable.name}, {*value++});
    }
    return inline_graph(builder, program->graph(), {in.begin(), first_variable}, {});
  };
}

// A training step has taken its own gradients.
bool needs_tape(const Program& program, std::span<const Tensor> inputs) {
  bool reads = false, trains = false;
  for (std::size_t i = 0; i < program.cells.size(); ++i) {
    reads = reads || program.cells[i]->gradient;
    trains = trains || (program.cells[i]->gradient && program.written[i]);
  }
  return is_recording() &&
         ((reads && !trains) || std::ranges::any_of(inputs, [](const Tensor& input) { return input.requires_grad(); }));
}

std::set<std::string> variables_written_by(const core::Graph& graph) {
  std::set<std::string> names;
  for_each_node(graph.body, [&](const Node& node) {
    if (node.op == Op::write) names.insert(node.variable());
  });
  return names;
}

// One that only the trace still holds was local to the function, so eagerly each call would start it afresh.
void refuse_local_variables(const core::Graph& graph, const Bindings& bindings) {
  const std::set<std::string> written = variables_written_by(graph);
  for (std::size_t i = 0; i < bindings.cells.size(); ++i) {
    if (bindings.cells[i].use_count() > 1 || !written.contains(bindings.variables[i].name)) continue;
    throw core::Error(fmt::format("the variable '{}' ends with the traced function, but a graph would keep its value",
                                  bindings.variables[i].name),
                      "make it static or global to keep it from call to call, or else use a Tensor");
  }
}

}  // namespace

Program::Program(Module whole, std::vector<std::shared_ptr<Cell>> cells)
    : module(std::move(whole)), cells(std::move(cells)) {
  const std::set<std::string> names = variables_written_by(graph());
  for (const core::Variable& variable : module.variables) written.push_back(names.contains(variable.name));
}

Module Program::with_present_values() const {
  Bindings bindings{module.variables, cells};
  bindings.refresh();
  Module copy{std::move(bindings.variables)};
  copy.graphs.push_back(clone(graph()));
  return copy;
}

SizeRanges ranges_of(const Bounds& bounds) {
  SizeRanges ranges;
  for (const auto& [name, bound] : bounds) {
    if (bound.first < 0 || bound.first > bound.second || bound.second > kLargestSize)
      fail("{} to {} is no range for the size '{}'", bound.first, bound.second, name);
    ranges[name] = {bound.first, bound.second};
  }
  return ranges;
}

// The text front end reads it, as the head of a graph that has nothing in it.
Signature parse_signature(const std::string& text, const SizeRanges& ranges) {
  const std::size_t arrow = std::min(text.find("->"), text.size());
  const auto parameters_of = [&](const std::string& list) {
    return parse_text(fmt::format("graph f({}) -> () {{}}", list), {.ranges = ranges}, "<signature>");
  };
  Signature signature;
  const Module head = parameters_of(text.substr(0, arrow));
  for (const Value input : head.graph().body.parameters) {
    signature.inputs.push_back(input.name());
    signature.types.push_back(input.type());
  }
  std::string name;
  for (const char c : arrow < text.size() ? text.substr(arrow + 2) + "," : "") {
    if (c == ':')
      throw core::Error("a signature gives only the names of its outputs", "write it as in \"x: f32[n] -> (y, z)\"");
    if (c != ',' && c != '(' && c != ')' && c != ' ') name += c;
    if (c == ',' && !name.empty()) signature.outputs.push_back(std::exchange(name, {}));
  }
  return signature;
}

core::Graph trace_graph(const Body& body, const std::string& name, const Signature& signature, const SizeRanges& ranges,
                        Bindings& bindings) {
  Trace trace(name, ranges, bindings);
  Tensors inputs;
  for (std::size_t i = 0; i < signature.types.size(); ++i)
    inputs.push_back(trace.tensor(trace.builder.parameter(signature.inputs[i], signature.types[i])));
  const Values results = mapped(body(inputs), [&](const Tensor& result) { return trace.value(result); });
  if (trace.escaped) std::rethrow_exception(trace.escaped);
  std::vector<std::string> names = signature.outputs;
  if (!names.empty() && names.size() != results.size())
    fail("the signature names {} outputs, but {} returns {}", names.size(), name, results.size());
  while (names.size() < results.size())
    names.push_back(results.size() == 1 ? "output" : fmt::format("output_{}", names.size()));
  core::Graph graph = trace.builder.finish(results, names);
  refuse_local_variables(graph, bindings);
  trace.refuse_kept_draws(graph);
  return graph;
}

Module module_of(std::vector<core::Graph> graphs, Bindings& bindings) {
  Module module{bindings.variables, std::move(graphs)};
  ops::declare_random_variables(module);
  bindings.variables = module.variables;
  bindings.adopt();
  bindings.refresh();
  module.variables = bindings.variables;
  verify(module);
  return module;
}

Tensors call_recorded(const std::shared_ptr<const Program>& program, std::span<const Tensor> inputs,
                      const std::function<std::vector<Array>()>& compute) {
  std::unique_lock lock(variables_mutex(), std::defer_lock);
  if (!program->cells.empty()) lock.lock();
  const Values& results = program->graph().body.results;
  if (!needs_tape(*program, inputs)) return with_marks(record({}, {}, {}, compute(), {}), results);
  Tensors all(inputs.begin(), inputs.end());
  Draws draws;
  for (std::size_t i = 0; i < program->cells.size(); ++i) {
    Cell& cell = *program->cells[i];
    if (is_random(program->module.variables[i])) {
      draws.emplace(cell.name, cell.get());
    } else {
      all.push_back(concrete(cell.get(), cell.gradient));
    }
  }
  return with_marks(record(program->graph().name, recipe_of(program), all, compute(), std::move(draws)), results);
}

}  // namespace detail

using namespace detail;

std::vector<Tensor> Graph::run(const std::vector<Tensor>& inputs) const {
  return guarded([&] {
    const Program& program = *program_;
    for (const Tensor& input : inputs) Access::data(input);
    if (Trace* trace = Trace::current()) {
      std::map<std::string, std::string> names;
      for (std::size_t i = 0; i < program.cells.size(); ++i)
        names[program.module.variables[i].name] = trace->bindings.name_of(program.cells[i]);
      return detail::run(
          {}, [&](Builder& builder, const Values& in) { return inline_graph(builder, program.graph(), in, names); },
          inputs);
    }
    return call_recorded(program_, inputs, [&] {
      const auto arrays = mapped(inputs, [](const Tensor& input) { return array_of(input); });
      Interpreter interpreter(program.module);
      const auto each_variable = [&](const auto& visit) {
        for (std::size_t i = 0; i < program.cells.size(); ++i)
          visit(i, interpreter.variables.at(program.module.variables[i].name));
      };
      each_variable([&](std::size_t i, Array& value) { value = program.cells[i]->get(); });
      // A call that fails keeps what it has written, as a compiled one does.
      const std::shared_ptr<void> keeper(nullptr, [&](void*) {
        each_variable([&](std::size_t i, const Array& value) {
          if (program.written[i]) program.cells[i]->set(value);
        });
      });
      return interpreter.run(program.graph(), arrays);
    });
  });
}

Tensor Graph::only(const std::vector<Tensor>& outputs) {
  if (outputs.size() != 1)
    throw Error(core::Error(fmt::format("the graph has {} outputs, not one", outputs.size()),
                            "call run(), which gives them all")
                    .what());
  return outputs[0];
}

std::vector<Variable> Graph::variables() const {
  std::vector<Variable> all;
  for (const std::shared_ptr<Cell>& cell : program_->cells) {
    if (!ops::is_random_variable(cell->name)) all.push_back(Access::variable(cell));
  }
  return all;
}

std::string Graph::text() const {
  return guarded([&] { return print_text(program_->with_present_values()); });
}

std::string Graph::json() const {
  return guarded([&] { return print_json(program_->with_present_values()); });
}

}  // namespace ingot::v1
