// A graph's inputs and outputs, for a public graph and for one that another calls.
#include <algorithm>

#include "compiler/interpreter/declared_constant.h"
#include "compiler/interpreter/interpreter.h"
#include "compiler/ops/random.h"
#include "frontend/common/outside_models.h"
#include "frontend/language/text/elaborator.h"

namespace ingot::text {
namespace {

// The result of a graph that needs nothing but random numbers. Each declaration has a stretch of the stream to itself,
// far from the draws that calls will make.
std::optional<Array> draw_when_compiling(Graph graph, const Reading& reading, const Unit& unit) {
  const auto needs_a_call = [](const Node& node) {
    if (node.op == Op::read || node.op == Op::write) return !ops::is_random_variable(node.variable());
    return node.op == Op::print || node.op == Op::all_reduce || node.op == Op::while_;
  };
  if (!any_node(graph.body, Op::read) || any_node(graph.body, needs_a_call)) return std::nullopt;
  require_affordable(graph.body);
  const auto declared = std::ranges::find(reading.variables, ops::kRandomState, &Variable::name);
  const bool seeded = declared != reading.variables.end() && declared->initial.size() > 0;
  const std::int64_t start = ((std::int64_t{1} << 20) + std::ssize(reading.variables)) << 42;
  const Ints state = {seeded ? declared->initial.integer(0) : 0, start + (std::ssize(unit.constants) << 21)};
  Module module{{{std::string(ops::kRandomState), Array::from_integers(DType::u64, {2}, state)}}};
  module.graphs.push_back(std::move(graph));
  ops::declare_random_variables(module);
  return Interpreter(module).run(module.graph(), {})[0];
}

// A random operator that is all of a declaration's value takes its `size` and `dtype` from the declared type.
std::optional<Expression> with_declared_type(const Unit& unit, const Declaration& declaration) {
  using Kind = Expression::Kind;
  const Expression& value = declaration.value;
  const bool is_operator = value.kind == Kind::node || (value.kind == Kind::call && !unit.graphs.contains(value.text) &&
                                                        !unit.imports.contains(value.text));
  const Operator* op = is_operator && declaration.target.type ? find_operator(value.text) : nullptr;
  if (op == nullptr || op->find_parameter("seed") == nullptr) return std::nullopt;
  const auto is_positional = [](const Expression& argument) { return argument.kind != Kind::keyword; };
  const auto positional = value.kind == Kind::node ? 0 : std::ranges::count_if(value.operands, is_positional);
  Expression call = value;
  const auto supply = [&](const char* name, Expression given) {
    const Parameter* parameter = op->find_parameter(name);
    const auto names_it = [&](const Expression& argument) { return !is_positional(argument) && argument.text == name; };
    if (parameter == nullptr || parameter - op->parameters.data() < positional) return;
    if (std::ranges::none_of(value.operands, names_it))
      call.operands.push_back({Kind::keyword, value.position, name, {std::move(given)}});
  };
  supply("size", {Kind::list, value.position, {}, declaration.target.type->shape});
  supply("dtype", {Kind::string, value.position, std::string(name_of(declaration.target.type->dtype))});
  return call;
}

std::string list_names(const std::vector<Target>& targets) {
  std::string names;
  for (const Target& target : targets) names += (names.empty() ? "" : ", ") + target.name();
  return names;
}

void check_distinct(const Source& source, const std::vector<Target>& targets, std::string_view what) {
  Names seen;
  for (const Target& target : targets) {
    if (!seen.insert(target.name()).second) {
      source.refuse(target.place.position, fmt::format("two {} are called '{}'", what, target.name()), "rename one");
    }
  }
}

void declare_inputs(Context& context, const GraphSyntax& graph, bool report) {
  const std::vector<Target>& inputs = graph.body.parameters;
  std::map<std::string, SizeRange> ranges;
  std::map<const Expression*, std::string> axis_names;
  for (const bool unnamed : {false, true}) {
    for (const Target& input : inputs) {
      if (!input.type) {
        context.refuse(input.place.position, fmt::format("the input '{}' has no type", input.name()),
                       "give it one, as in x: f32[batch, 3]; only a private graph may leave them out");
      }
      for (std::size_t axis = 0; axis < input.type->shape.size(); ++axis) {
        std::optional<AxisName> named = axis_name(context, input.type->shape[axis]);
        if (!named || named->name.empty() != unnamed) continue;
        if (unnamed) named->name = fmt::format("{}_{}", input.name(), axis);
        while (unnamed && ranges.contains(named->name)) named->name += '_';
        SizeRange& range = ranges[named->name];
        range = {std::max(range.low, named->low.value_or(0).low()),
                 std::min(range.high, named->high.value_or(kLargestSize).high())};
        if (range.low > range.high) {
          context.refuse(input.type->shape[axis].position,
                         fmt::format("no size meets the bounds on '{}'", named->name));
        }
        axis_names[&input.type->shape[axis]] = named->name;
        // A later bound may mention it.
        context.frame->scope.set(size_key(named->name),
                                 Operand::of_size(Dim::symbol(named->name, range.low, range.high)));
      }
    }
  }
  std::map<std::string, Dim> sizes;
  for (const auto& [name, range] : ranges) {
    sizes[name] = context.builder.input_size(name, range);
    context.frame->fixed_sizes.insert(name);
    context.frame->scope.set(size_key(name), Operand::of_size(sizes[name]));
  }

  std::vector<InputDeclaration> declarations;
  for (const Target& input : inputs) {
    Type type{input.type->dtype};
    for (const Expression& axis : input.type->shape) {
      type.shape.push_back(axis_names.contains(&axis) ? sizes[axis_names[&axis]] : size_of_axis(context, axis));
    }
    if (type.rank() > 0) {
      const bool is_written = input.type->shape.back().kind == Expression::Kind::number;
      type.last_axis = is_written ? LastAxis::pair : LastAxis::open;
    }
    declarations.push_back(
        {input.name(), std::move(type), true, context.frame->unit.source.locate(input.place.position)});
  }
  ReadOptions options = context.reading.options;
  if (!report) options.on_inputs = nullptr;
  const DeclaredInputs declared = ingot::declare_inputs(context.builder, declarations, options);
  context.inputs = declared.values;
  for (const auto& [name, size] : declared.sizes) {
    context.frame->scope.set(size_key(name), Operand::of_size(size));
    for (const Dim& symbol : symbols_of(size)) context.input_sizes.insert(symbol.as_symbol()->name);
  }
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    // This checks what a range cannot hold: a bound that is another size.
    context.move_to(inputs[i].place.position);
    const Value value =
        with_declared_sizes(context, context.inputs[i], *inputs[i].type, "input '" + inputs[i].name() + "'", false);
    if (ranges.contains(inputs[i].name())) context.frame->shadowed_sizes.insert(inputs[i].name());
    context.frame->scope.set(inputs[i].name(), Operand::of(value));
  }
}

// A name that holds a number or a size has needed no node so far, but --output may ask for it.
void name_literals(Context& context, const GraphSyntax& graph) {
  std::map<std::string, Operand> bare;
  for (const auto& [name, operand] : context.frame->scope.entries()) {
    const bool plain = operand.kind == Operand::Kind::number || operand.kind == Operand::Kind::shape;
    if (plain && !name.starts_with(kHiddenMark)) bare.emplace(name, operand);
  }
  for (const Target& output : graph.outputs) bare.erase(output.name());
  for (const auto& [name, operand] : bare) {
    try {
      assign(context, {Expression::Kind::name, {}, name}, Operand::of(tensor(context, operand)), true);
    } catch (const Mistake&) {
      continue;  // No element type holds it.
    }
  }
}

Values run_graph(Context& context, const GraphSyntax& graph) {
  const auto& results = graph.body.results;
  if (!results) check_distinct(context.frame->unit.source, graph.outputs, "outputs");
  for (const Target& output : graph.outputs) {
    if (output.type) context.frame->declared[output.name()] = &*output.type;
  }
  run(context, graph.body.statements, {Names()});

  auto operands = mapped(results.value_or(std::vector<Expression>()),
                         [&](const Expression& result) { return evaluate(context, result); });
  if (operands.size() == 1 && operands[0].kind == Operand::Kind::results) operands = std::vector(operands[0].items);
  if (results && operands.size() != graph.outputs.size()) {
    context.refuse(results->empty() ? graph.body.position : results->front().position,
                   fmt::format("the graph declares {} outputs, but returns {}", graph.outputs.size(), operands.size()),
                   "name each output after the inputs, as in -> (y, z)");
  }
  Values outputs;
  for (const Target& output : graph.outputs) {
    const std::string what = fmt::format("output '{}'", output.name());
    const bool assigned = context.frame->scope.find(output.name()) != nullptr || named_size(context, output.name()) ||
                          context.frame->unit.variables.contains(output.name()) ||
                          context.frame->unit.constants.contains(output.name());
    if (!results && !assigned) {
      context.refuse(output.place.position, what + " is never given a value",
                     fmt::format("assign it: {} = ...", output.name()));
    }
    const Operand operand = results ? operands[outputs.size()] : look_up(context, output.place);
    context.move_to(output.place.position);
    outputs.push_back(output.type ? with_declared_sizes(context, with_dtype_and_rank(context, operand, output, what),
                                                        *output.type, what, true)
                                  : tensor(context, operand));
  }
  return outputs;
}

// Errors here are the caller's, so the builder stays at the call.
void bind_arguments(Context& context, const GraphSyntax& graph, const std::vector<Argument>& arguments) {
  const std::vector<Target>& inputs = graph.body.parameters;
  const std::string& name = graph.body.name;
  const std::string usage = fmt::format("it is called as {}({})", name, list_names(inputs));
  check_distinct(context.frame->unit.source, inputs, "inputs");
  if (arguments.size() != inputs.size()) {
    throw Mistake(fmt::format("{} takes {} inputs, but is given {}", name, inputs.size(), arguments.size()), usage);
  }
  std::vector<Operand> operands;
  const auto what = [&](const Target& input) { return fmt::format("input '{}' of {}", input.name(), name); };
  for (const Target& input : inputs) {
    const auto named = std::find_if(arguments.begin(), arguments.end(),
                                    [&](const Argument& argument) { return argument.keyword == input.name(); });
    const Argument& positional = arguments[operands.size()];
    if (!positional.keyword.empty() && named == arguments.end()) throw Mistake(what(input) + " is not given", usage);
    if (positional.keyword.empty() && named != arguments.end()) throw Mistake(what(input) + " is given twice", usage);
    operands.push_back(named != arguments.end() ? named->operand : positional.operand);
    if (!input.type) continue;
    // Whole axes bind their names first, so that an expression may use a name from any input.
    const Value value = with_dtype_and_rank(context, operands.back(), input, what(input));
    operands.back() = Operand::of(value);
    for (int axis = 0; axis < value.rank(); ++axis) {
      const std::optional<AxisName> declared = axis_name(context, input.type->shape[axis]);
      if (!declared || declared->name.empty() || named_size(context, declared->name)) continue;
      context.frame->scope.set(size_key(declared->name), Operand::of_size(value.shape()[axis]));
      context.frame->fixed_sizes.insert(declared->name);
    }
  }
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (!inputs[i].type) continue;
    operands[i].tensor = with_declared_sizes(context, operands[i].tensor, *inputs[i].type, what(inputs[i]), false);
  }
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (context.frame->scope.find(size_key(inputs[i].name())) != nullptr)
      context.frame->shadowed_sizes.insert(inputs[i].name());
    context.frame->scope.set(inputs[i].name(), std::move(operands[i]));
  }
}

}  // namespace

Operand top_level_value(Context& context, const Unit& unit, const Declaration& declaration) {
  Frame frame{unit};
  const Override entered(context.frame, &frame);
  const Target& target = declaration.target;
  const std::string what = fmt::format("'{}'", target.name());
  Operand result;
  context.placing_errors([&] {
    context.move_to(declaration.value.position);
    const std::optional<Expression> typed = with_declared_type(unit, declaration);
    result = evaluate_as(context, typed ? *typed : declaration.value, target.type);
    const bool stays_bare =
        result.is_literal() || result.kind == Operand::Kind::string || result.kind == Operand::Kind::dtype;
    if (stays_bare && !target.type && declaration.kind == Declaration::Kind::constant) return;
    context.move_to(declaration.value.position);
    const Value value = target.type ? with_declared_sizes(context, with_dtype_and_rank(context, result, target, what),
                                                          *target.type, what, false)
                                    : tensor(context, result);
    std::optional<Array> array = evaluate_declared_constant(value);
    if (!array) array = draw_when_compiling(context.builder.finish({value}, {"value"}), context.reading, unit);
    if (!array) {
      throw Mistake(what + " is not known when compiling", "build it from literals, load() and earlier constants");
    }
    result = Operand::of(*array);
  });
  return result;
}

Graph public_graph(Context& context, const Unit& unit, const GraphSyntax& graph, bool report_inputs) {
  Frame frame{unit, &graph};
  const Override entered(context.frame, &frame);
  for (const auto& [name, range] : context.reading.options.ranges) context.declared_sizes.stems.insert(name);
  Values outputs;
  context.placing_errors([&] {
    check_distinct(unit.source, graph.body.parameters, "inputs");
    context.move_to(graph.body.position);
    declare_inputs(context, graph, report_inputs);
    outputs = run_graph(context, graph);
    name_literals(context, graph);
  });
  const auto names = mapped(graph.outputs, &Target::name);
  Graph result = context.builder.finish(outputs, names);
  // A name stands for its last value in this graph, whatever a callee or an earlier assignment used it for.
  for (const auto& [name, operand] : frame.scope.entries()) {
    if (name.starts_with(kHiddenMark)) continue;
    result.labels.erase(name);
    if (operand.kind == Operand::Kind::tensor) result.labels[name] = operand.tensor;
  }
  for (std::size_t i = 0; i < names.size(); ++i) result.labels[names[i]] = outputs[i];
  return result;
}

Operand call_graph(Context& context, const Unit& unit, const GraphSyntax& graph, const std::vector<Argument>& arguments,
                   Position position) {
  for (const Frame* frame = context.frame; frame != nullptr; frame = frame->caller) {
    if (frame->graph != &graph) continue;
    context.refuse(position, fmt::format("'{}' calls itself, directly or through other graphs", graph.body.name),
                   "calls are inlined, so write the recursion as a loop");
  }
  const Override depth(context.block_depth, context.deeper(context.block_depth, kDeepestNesting, position));
  const Override outside_type(context.in_type, false);
  const Override outside_attribute(context.in_attribute, false);
  Frame frame{unit, &graph, context.frame};
  const Override entered(context.frame, &frame);
  bind_arguments(context, graph, arguments);
  return Operand::of_results(run_graph(context, graph));
}

// An empty `graph_name` means the first public one.
Operand call_import(Context& context, const Imported& import, const std::string& graph_name,
                    const std::vector<Argument>& arguments, Position position) {
  std::string choices;
  if (import.unit) {
    for (const GraphSyntax& graph : import.unit->program.graphs) {
      if (graph.is_private) continue;
      if (graph_name.empty() || graph.body.name == graph_name)
        return call_graph(context, *import.unit, graph, arguments, position);
      choices += " " + graph.body.name;
    }
  } else if (graph_name.empty() || graph_name == "run") {
    Values values;
    for (const Argument& argument : arguments) {
      if (!argument.keyword.empty()) {
        context.refuse(argument.syntax->position, "an ONNX model takes no named arguments", "give its inputs in order");
      }
      values.push_back(tensor(context, argument.operand));
    }
    return Operand::of_results(import_outside_model(*import.format, context.builder, import.path,
                                                    context.reading.options,
                                                    {values, context.inputs, import.trainable, false}));
  } else {
    choices = " run";
  }
  context.refuse(position, fmt::format("'{}' has no public graph '{}'", import.path, graph_name),
                 choices.empty() ? "" : "it has:" + choices);
}

}  // namespace ingot::text
