// Calls: of operators, and of the few functions that belong to the language itself.
#include <algorithm>

#include "compiler/ops/elementwise.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/sizes.h"
#include "compiler/primitives/scalar.h"
#include "compiler/transforms/autodiff/vmap.h"
#include "frontend/arrays/arrays.h"
#include "frontend/language/text/elaborator.h"

namespace ingot::text {
namespace {

using Kind = Expression::Kind;

// Arithmetic on bare literals stays a bare literal, as in x / sqrt(64).
std::optional<Number> fold_function(const std::string& name, const std::vector<Number>& numbers) {
  const ScalarFunction* function = find_scalar_function(name);
  if (function == nullptr || function->real == nullptr || function->arity != numbers.size()) return {};
  bool whole = function->integer != nullptr;
  for (const Number& number : numbers) {
    if (number.kind == Number::Kind::boolean) return {};
    whole = whole && number.as_integer();
  }
  const Number second = numbers.size() > 1 ? numbers[1] : Number();
  if (whole) {
    const std::int64_t result = function->integer(*numbers[0].as_integer(), *second.as_integer());
    return function->gives_bool ? Number::of_flag(result != 0) : Number::of_integer(result);
  }
  const double result = function->real(numbers[0].real, second.real);
  return function->gives_bool ? Number::of_flag(result != 0) : Number::of_real(result);
}

// The operator's inputs are refused here for their element type, since no choice of sizes would cure that.
void check_accepted(const Operator& op, DType dtype, const std::vector<const Operand*>& shared) {
  const ScalarFunction* function = find_scalar_function(op.name);
  if (function == nullptr || function->real == nullptr || function->accepts(dtype) || dtype == DType::string) return;
  const Operand fraction = Operand::of(Number::of_real(1));
  for (const Operand* operand : shared) {
    if (operand->is_weakly_typed()) common_dtype({operand, &fraction});
  }
  if (dtype == DType::boolean && function->gives_bool) return;
  throw Mistake(fmt::format("{} does not take {}", op.name, name_of(dtype)), "cast first, as in f32(x)");
}

}  // namespace

bool is_call(const Expression& expression) {
  return expression.kind == Kind::call || expression.kind == Kind::method || expression.kind == Kind::node;
}

bool has_operator_prefix(const Expression& call) {
  return call.kind == Kind::method && call.operands[0].kind == Kind::name && call.operands[0].text == kOperatorPrefix;
}

bool is_from_import(const Unit& unit, const Expression& call) {
  return call.kind == Kind::method && call.operands[0].kind == Kind::name &&
         unit.imports.contains(call.operands[0].text);
}

std::optional<Expression> mapped_callee(const Unit& unit, const Expression& call) {
  if (!is_call(call) || call.text != "vmap" || (call.kind == Kind::method && !has_operator_prefix(call))) return {};
  if (call.kind == Kind::call && (unit.graphs.contains(call.text) || unit.imports.contains(call.text))) return {};
  const std::size_t first = call.kind == Kind::method ? 1 : 0;
  if (first < call.operands.size()) {
    const Expression& named = call.operands[first];
    if (named.kind == Kind::name) return Expression{Kind::call, named.position, named.text};
    Expression qualified{Kind::method, named.position, named.text, named.operands};
    if (named.kind == Kind::member && (is_from_import(unit, qualified) || has_operator_prefix(qualified)))
      return qualified;
  }
  unit.source.refuse(call.position, "vmap needs the name of a graph first", "it is called as vmap(f, a, b, ...)");
}

bool is_builtin(const Expression& call) {
  const std::string& name = call.text;
  if (call.kind == Kind::method && !has_operator_prefix(call)) return name == "astype";
  return parse_dtype(name) || name == "len" || name == "load" || name == "broadcast";
}
namespace {

std::vector<Argument> arguments(Context& context, const Expression& call, std::size_t first) {
  std::vector<Argument> result;
  for (const Expression& argument : std::span(call.operands).subspan(first)) {
    if (argument.kind != Kind::keyword) {
      result.push_back({{}, evaluate(context, argument), &argument});
      continue;
    }
    const Expression& value = argument.operands[0];
    const Override in_attribute(context.in_attribute, true);
    if (call.text == "bind_size" && argument.text == "symbol") {
      result.push_back({argument.text, Operand::of_size(introduce_size(context, value)), &argument});
    } else if (argument.text == "dtype" && value.kind == Kind::name && parse_dtype(value.text)) {
      result.push_back({argument.text, {.kind = Operand::Kind::string, .text = value.text}, &argument});
    } else {
      result.push_back({argument.text, evaluate(context, value), &argument});
    }
  }
  context.move_to(call.position);
  return result;
}

Operand cast(Context& context, const Operand& operand, DType dtype) {
  std::optional<DType> literal_dtype = dtype;
  if (dtype == DType::string || operand.own_dtype() == DType::string) {
    literal_dtype.reset();
  } else if (operand.is_literal() && !holds_reals(dtype)) {
    // A real is cut off, and any number can be true, which only a node will do. An integer must fit.
    const DType own = operand.suggested_dtype();
    if (is_float(own) || (dtype == DType::boolean && own != dtype)) literal_dtype = DType::f64;
  }
  const Value x = tensor(context, operand, literal_dtype);
  // i64(ceil(f32(height) / 32)) is still a size.
  return Operand::of(operand.is_literal() ? context.builder.cast(x, dtype)
                                          : ops::cast_keeping_sizes(context.builder, x, dtype));
}

std::optional<Operand> call_builtin(Context& context, const Expression& call, const std::vector<Argument>& arguments) {
  const std::string& name = call.text;
  if (name == "load") return load(context, arguments);
  if (arguments.empty() || !arguments.back().keyword.empty()) return {};
  const Operand& first = arguments.front().operand;
  const Operand& last = arguments.back().operand;
  if (arguments.size() == 1 && parse_dtype(name)) return cast(context, first, *parse_dtype(name));
  if (arguments.size() == 1 && name == "len") {
    if (first.is_list()) return Operand::of(Number::of_integer(static_cast<std::int64_t>(first.items.size())));
    if (first.rank() == 0) fail_on_shape("len needs a tensor with at least one axis, not {}", describe(first));
    return Operand::of_size(tensor(context, first).shape()[0]);
  }
  if (name == "print" && first.kind != Operand::Kind::string) {
    std::vector<Operand> operands = {{.kind = Operand::Kind::string}};
    for (const Argument& argument : arguments) {
      operands[0].text += operands.size() == 1 ? "{}" : " {}";
      operands.push_back(argument.operand);
    }
    return apply(context, name, operands);
  }
  if (arguments.size() == 2 && name == "astype" && last.kind == Operand::Kind::dtype)
    return cast(context, first, last.dtype);

  if (arguments.size() > 2 && (name == "reshape" || name == "transpose") && call.kind == Kind::method &&
      !has_operator_prefix(call)) {
    Operand shape{Operand::Kind::list};
    for (const Argument& size : std::span(arguments).subspan(1)) shape.items.push_back(size.operand);
    return apply(context, name, {first, shape});
  }

  // Of scalars, min and max are Python's.
  if (arguments.size() > 2 && (name == "min" || name == "max") && first.is_numeric() && first.rank() == 0 &&
      call.kind == Kind::call) {
    std::optional<Operand> best = first;
    for (std::size_t i = 1; i < arguments.size() && best; ++i)
      best = call_builtin(context, call, {{{}, *best, nullptr}, arguments[i]});
    return best;
  }
  const bool pair = arguments.size() == 2 && first.is_numeric() && first.rank() == 0 && call.kind == Kind::call;
  const std::string function = !pair ? name : name == "min" ? "minimum" : name == "max" ? "maximum" : name;
  std::vector<Number> numbers;
  for (const Argument& argument : arguments) {
    if (argument.operand.kind == Operand::Kind::number) numbers.push_back(argument.operand.number);
  }
  if (numbers.size() == arguments.size() && call.kind != Kind::node) {
    if (const std::optional<Number> folded = fold_function(function, numbers)) return Operand::of(*folded);
  }
  if (!pair || (function == name && name != "broadcast")) return {};
  const std::optional<Dim> a = first.known_size(), b = last.known_size();
  if (!a || !b || common_dtype({&first, &last}) != DType::i64) {
    return name == "broadcast" ? std::nullopt : std::optional(apply(context, function, {first, last}));
  }
  return Operand::of_size(name == "min" ? min(*a, *b) : name == "max" ? max(*a, *b) : broadcast_size(*a, *b));
}

// With `inputs_only`, positional arguments pass over the attributes.
Operand call_operator(Context& context, const Operator& op, const std::vector<Argument>& arguments, bool inputs_only) {
  const std::vector<Parameter>& parameters = op.parameters;
  const auto misuse = [&](const std::string& problem) {
    return Mistake(fmt::format("{} {}", op.name, problem), "it is called as " + signature_of(op));
  };
  std::vector<std::vector<const Operand*>> given(parameters.size());
  std::size_t next = 0;
  for (const Argument& argument : arguments) {
    while (inputs_only && next < parameters.size() && !parameters[next].is_input()) ++next;
    const bool positional = argument.keyword.empty();
    const std::size_t place = positional ? next : &op.parameter(argument.keyword) - parameters.data();
    if (place == parameters.size()) throw misuse("is given too many arguments");
    const Parameter& parameter = parameters[place];
    const bool many = parameter.kind == Parameter::Kind::tensors;
    if (!given[place].empty() && !(many && positional))
      throw misuse(fmt::format("is given '{}' twice", parameter.name));
    // One list stands for all the tensors, unless each argument is a value in its own right, as in print.
    const bool spread =
        many && given[place].empty() && argument.operand.is_list() && parameter.literal != Parameter::Literal::own;
    if (spread) {
      for (const Operand& item : argument.operand.items) given[place].push_back(&item);
    } else if (argument.operand.kind != Operand::Kind::none) {
      given[place].push_back(&argument.operand);
    }
    if (positional && (!many || spread)) ++next;
  }

  std::vector<const Operand*> shared;
  std::optional<DType> stated;  // A `dtype` attribute types the literals of an operator that has no tensor to follow.
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    const Parameter& parameter = parameters[i];
    if (given[i].empty() && !parameter.optional) throw misuse(fmt::format("needs '{}'", parameter.name));
    if (parameter.is_input() && parameter.literal == Parameter::Literal::shared) {
      shared.insert(shared.end(), given[i].begin(), given[i].end());
    }
    if (parameter.kind == Parameter::Kind::dtype && !given[i].empty()) {
      stated = given[i][0]->kind == Operand::Kind::dtype ? given[i][0]->dtype : parse_dtype(given[i][0]->text);
    }
  }
  DType dtype = common_dtype(shared);
  const auto is_literal = [](const Operand* operand) { return operand->is_literal(); };
  if (stated && std::ranges::all_of(shared, is_literal)) dtype = op.literal_dtype(dtype, *stated);
  check_accepted(op, dtype, shared);

  Values inputs;
  Attributes attributes;
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    const Parameter& parameter = parameters[i];
    if (given[i].empty() && parameter.kind == Parameter::Kind::tensor) inputs.emplace_back();
    for (const Operand* operand : given[i]) {
      // Each use of a literal is a node of its own, so none of them would be found.
      if (parameter.name == "with_respect_to" && operand->is_literal())
        throw Mistake(fmt::format("{} cannot differentiate by a bare literal", op.name),
                      "give it a type where it is named, as in x = f32(2)");
      if (parameter.is_input()) {
        inputs.push_back(tensor(context, *operand,
                                parameter.literal == Parameter::Literal::shared    ? std::optional(dtype)
                                : parameter.literal == Parameter::Literal::index   ? DType::i64
                                : parameter.literal == Parameter::Literal::boolean ? DType::boolean
                                : parameter.literal == Parameter::Literal::precise ? DType::f64
                                                                                   : std::optional<DType>()));
        if (op.name == "arange") inputs.back() = as_size_if_bounded(context, inputs.back());
        continue;
      }
      // No more elements can be picked than an axis has.
      std::optional<Dim> capacity;
      for (const Dim& size : op.name == "top_k" ? inputs[0].shape() : Shape())
        capacity = max(capacity.value_or(0), size);
      const std::string name(parameter.name);
      attributes.set(name, attribute(context, *operand, parameter.kind, name, capacity));
    }
  }
  Operand result = Operand::of_results(apply_operator(context.builder, op, std::move(inputs), attributes));
  // With no firm type among the inputs, the result's is as open as theirs.
  if (result.kind != Operand::Kind::tensor || result.tensor.dtype() != dtype || stated) return result;
  for (const Operand* operand : shared) {
    if (operand->is_weakly_typed()) result.weak_type = operand->weak_type;
  }
  return result;
}

Operand call_unchecked(Context& context, const Operator& op, const std::vector<Argument>& arguments) {
  Values inputs;
  Attributes attributes;
  for (const Argument& argument : arguments) {
    if (argument.keyword.empty()) {
      inputs.push_back(tensor(context, argument.operand));
    } else if (argument.keyword != kUnchecked) {
      attributes.set(argument.keyword, attribute(context, argument.operand, Parameter::Kind::sizes, argument.keyword));
    } else if (argument.operand.known_flag() != true) {
      throw Mistake("`unchecked` can only be true", "leave it out to have the sizes checked");
    }
  }
  const Op primitive = op.name == "reshape" ? Op::reshape : Op::broadcast;
  return Operand::of(context.builder.add(primitive, inputs, {{"shape", attributes.dims("shape")}}));
}

// read(variable="v") and write(x, variable="v"), which reach a variable even where another value has its name.
Operand access_variable(Context& context, const Operator& op, const std::vector<Argument>& arguments) {
  const auto named = std::find_if(arguments.begin(), arguments.end(), [](const Argument& argument) {
    return argument.operand.kind == Operand::Kind::string &&
           (argument.keyword.empty() || argument.keyword == "variable");
  });
  const bool writes = op.name == "write";
  if (named == arguments.end() || (writes && (arguments.size() != 2 || named == arguments.begin()))) {
    throw Mistake(fmt::format("{} needs {}a variable's name", op.name, writes ? "a value and " : ""),
                  "it is called as " + signature_of(op));
  }
  const auto& variables = context.frame->unit.variables;
  const auto found = variables.find(named->operand.text);
  if (found == variables.end()) {
    const auto names = mapped(variables, [](const auto& entry) { return entry.first; });
    throw Mistake(fmt::format("there is no variable '{}'", named->operand.text), suggest(named->operand.text, names));
  }
  if (!writes && arguments.size() == 1) return Operand::of(read_variable(context, found->second));
  if (!writes) {
    std::vector<Argument> complete = arguments;
    complete[named - arguments.begin()].operand.text = context.reading.variables[found->second].name;
    return call_operator(context, op, complete, false);
  }
  write_variable(context, found->second, arguments[0].operand);
  return Operand::of_results({});
}

// With its arguments evaluated. The first operand of a method is among them, unless it only qualifies the name.
Operand call_with(Context& context, const Expression& expression, const std::vector<Argument>& given) {
  const Unit& unit = context.frame->unit;
  const std::string& name = expression.text;
  const Position position = expression.position;
  if (is_from_import(unit, expression))
    return call_import(context, unit.imports.at(expression.operands[0].text), name, given, position);
  const Operator* op = find_operator(name);
  if (expression.kind == Kind::call) {
    if (const auto import = unit.imports.find(name); import != unit.imports.end()) {
      return call_import(context, import->second, {}, given, position);
    }
    // A graph may wrap the operator whose name it has.
    const auto graph = unit.graphs.find(name);
    if (graph != unit.graphs.end() && (graph->second != context.frame->graph || op == nullptr)) {
      return call_graph(context, unit, *graph->second, given, position);
    }
  }
  if (std::optional<Operand> result = call_builtin(context, expression, given)) return *std::move(result);
  if (op == nullptr && is_builtin(expression))
    context.refuse(position, fmt::format("{} cannot take these arguments", name));
  if (op == nullptr) op = &operator_named(name);
  if (name == "read" || name == "write") return access_variable(context, *op, given);
  const auto is_unchecked = [](const Argument& argument) { return argument.keyword == kUnchecked; };
  if (std::any_of(given.begin(), given.end(), is_unchecked)) return call_unchecked(context, *op, given);
  Operand result = call_operator(context, *op, given, expression.kind == Kind::node);
  // These give a list, however long: nonzero(x)[0] holds all positions along the first axis.
  if (result.kind == Operand::Kind::tensor && (name == "nonzero" || name == "split")) {
    return {.kind = Operand::Kind::results, .items = {result}};
  }
  return result;
}

Operand call_for_rows(Context& context, const Expression& expression, const Expression& callee) {
  std::vector<Argument> given = arguments(context, expression, has_operator_prefix(expression) ? 2 : 1);
  const Values all = mapped(given, [&](const Argument& argument) { return tensor(context, argument.operand); });
  return Operand::of_results(vmap(context.builder, all, [&](const Values& row) {
    for (std::size_t i = 0; i < row.size(); ++i) given[i].operand = Operand::of(row[i]);
    const Operand result = call_with(context, callee, given);
    context.move_to(expression.position);
    if (result.kind != Operand::Kind::results) return Values{tensor(context, result)};
    return mapped(result.items, [&](const Operand& item) { return tensor(context, item); });
  }));
}

}  // namespace

Operand call(Context& context, const Expression& expression) {
  const Unit& unit = context.frame->unit;
  if (const std::optional<Expression> callee = mapped_callee(unit, expression))
    return call_for_rows(context, expression, *callee);
  const bool is_qualified = is_from_import(unit, expression) || has_operator_prefix(expression);
  return call_with(context, expression, arguments(context, expression, is_qualified ? 1 : 0));
}

Operand load(Context& context, const std::vector<Argument>& arguments) {
  const auto is_text = [](const Argument& argument) {
    return argument.operand.kind == Operand::Kind::string && argument.keyword.empty();
  };
  if (arguments.empty() || arguments.size() > 2 || !std::all_of(arguments.begin(), arguments.end(), is_text)) {
    throw Mistake("load takes a file name, and perhaps the name of an array in it",
                  R"(write load("w.npy") or load("w.safetensors", "name"))");
  }
  const std::string path = path_beside(context.frame->unit.source.path(), arguments[0].operand.text);
  try {
    if (!context.reading.archives.contains(path) && context.reading.options.on_file)
      context.reading.options.on_file(path);
    if (arguments.size() == 1) return Operand::of(read_array(path));
    const std::string& name = arguments[1].operand.text;
    if (extension_of(path) == ".npz") return Operand::of(read_array(path, name));
    if (extension_of(path) != ".safetensors") throw Error("it holds only one array", "leave the name out");
    // A model may take thousands of arrays from one file.
    const auto [archive, is_new] = context.reading.archives.try_emplace(path);
    if (is_new) {
      for (NamedArray& entry : read_safetensors(path)) archive->second.emplace(entry.name, std::move(entry.array));
    }
    const auto found = archive->second.find(name);
    return Operand::of(found != archive->second.end() ? found->second : read_array(path, name));
  } catch (const Error& error) {
    throw Mistake(fmt::format("cannot load '{}': ", path) + error.message(), error.hint());
  }
}

Operand apply(Context& context, std::string_view name, const std::vector<Operand>& operands) {
  const auto arguments = mapped(operands, [](const Operand& operand) { return Argument{{}, operand, nullptr}; });
  return call_operator(context, operator_named(name), arguments, false);
}

Value read_variable(Context& context, std::size_t place) {
  const Variable& variable = context.reading.variables[place];
  const Array& initial = variable.initial;
  return context.builder.add(op::Read{variable.name, initial.dtype(), to_shape(initial.shape())});
}

void write_variable(Context& context, std::size_t place, const Operand& operand) {
  const Variable& variable = context.reading.variables[place];
  const Type type = variable.initial.type();
  const Operand held = Operand::of(variable.initial);
  Value x = tensor(context, operand, common_dtype({&held, &operand}));
  const std::string message =
      fmt::format("the variable '{}' is {}, so it cannot hold {}", variable.name, to_string(type), to_string(x.type()));
  if (x.rank() == 0) x = ops::broadcast_to(context.builder, x, type.shape);
  if (x.rank() != type.rank()) throw ShapeError(message, "a variable keeps its shape; reshape the value");
  for (int axis = 0; axis < x.rank(); ++axis) context.builder.require_equal(x.shape()[axis], type.shape[axis], message);
  if (x.shape() != type.shape) x = context.builder.add(op::Reshape{type.shape}, {x});
  context.builder.add_node(op::Write{variable.name}, {x});
}

}  // namespace ingot::text
