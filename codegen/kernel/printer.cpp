#include "codegen/kernel/printer.h"

namespace ingot::codegen {

using Kind = Statement::Kind;

std::string joining_lambda(const std::string& function, std::string_view type) {
  return fmt::format("[]({0} a, {0} b) {{ return {1}(a, b); }}", type, function);
}

PrintedKernel Printer::function(const Kernel& kernel, std::string opening, std::vector<std::string> parameters) {
  out_.indented([&] { print_all(kernel.body); });
  for (const Dim& size : sizes_) parameters.push_back("Index " + text(size));
  for (const Parameter& parameter : kernel.parameters) parameters.push_back(declaration(parameter));
  return {std::move(opening), fmt::format("({}) {{\n{}}}\n", join(parameters), out_.text()), sizes_};
}

std::string Printer::declaration(const Parameter& parameter) {
  const bool written = parameter.role != Parameter::Role::input && parameter.role != Parameter::Role::weight;
  return fmt::format("{}{}* {}", written ? "" : "const ", stored_type(parameter.type.dtype), parameter.name);
}

void Printer::print_all(const Statements& body) {
  for (const Statement& statement : body) print(statement);
}

std::string Printer::type(const Statement& statement) { return std::string(value_type(statement.dtype)); }

std::string Printer::operand(const Operand& value, bool) {
  if (const auto* index = std::get_if<Dim>(&value.content))
    return index->is_constant() ? fmt::format("Index{{{}}}", text(*index)) : text(*index);
  const auto* scalar = std::get_if<Array>(&value.content);
  return scalar != nullptr ? scalar_literal(*scalar) : std::get<std::string>(value.content);
}

std::vector<std::string> Printer::operands(const Statement& statement) {
  std::vector<std::string> texts;
  texts.reserve(statement.operands.size());
  for (const Operand& value : statement.operands) texts.push_back(operand(value, statement.vector));
  return texts;
}

std::string Printer::address(const std::string& buffer, const Dim& index) {
  if (index == 0) return buffer;
  const bool simple = index.terms().size() + (index.offset() != 0 ? 1 : 0) == 1 && index.low() >= 0;
  return simple ? fmt::format("{} + {}", buffer, text(index)) : fmt::format("{} + ({})", buffer, text(index));
}

void Printer::define(const Statement& statement, const std::string& value) {
  out_.line("const {} {} = {};", type(statement), statement.name, value);
}

void Printer::print(const Statement& statement) {
  const std::vector<std::string> given = operands(statement);
  switch (statement.kind) {
    case Kind::call: {
      const bool converts = statement.function == "cast" || statement.function == "bitcast";
      const std::string target = converts ? fmt::format("<{}>", value_type(statement.dtype)) : "";
      return define(statement, fmt::format("{}{}({})", statement.function, target, join(given)));
    }
    case Kind::load:
      return define(statement, fmt::format("load({})", address(statement.buffer, statement.index)));
    case Kind::store:
      return out_.line("store({}, {});", address(statement.buffer, statement.index), given[0]);
    case Kind::define:
      return out_.line("const Index {} = {};", text(statement.symbol), text(statement.index));
    case Kind::lookup:
      return out_.line("const Index {} = checked_index({}, {}, fault);", text(statement.symbol), given[0],
                       text(statement.end));
    case Kind::declare:
      if (statement.wide) return out_.line("WideSum<{}> {};", type(statement), statement.name);
      return out_.line("{} {} = {};", type(statement), statement.name, given[0]);
    case Kind::accumulate: {
      const std::string term = statement.vector ? fmt::format("keep({}, lanes)", join(given)) : given[0];
      if (statement.wide) return out_.line("{}.add({});", statement.name, term);
      return out_.line("{0} = {1}({0}, {2});", statement.name, statement.function, term);
    }
    case Kind::finish: {
      const std::string total = statement.wide ? given[0] + ".total()" : given[0];
      const bool joins = !statement.vector && statement.operands[0].vector;
      return define(statement, joins ? joined(statement, total) : total);
    }
    case Kind::give:
      return out_.line("return {};", given[0]);
    default:
      INGOT_ASSERT(statement.kind == Kind::loop && statement.schedule == Statement::Schedule::serial);
      out_.block(fmt::format("for (Index {0} = {1}; {0} < {2}; ++{0})", text(statement.symbol), text(statement.begin),
                             text(statement.end)),
                 [&] { print_all(statement.body); });
  }
}

void Printer::invoke(const Statement& call, const std::string& first) {
  std::vector<std::string> arguments;
  for (const Operand& value : call.operands) {
    const auto* size = std::get_if<Dim>(&value.content);
    arguments.push_back(size != nullptr ? text(*size) : operand(value, false));
  }
  for (int start = 0; call.group_width > 0 && start < call.grouped; start += call.group_width) {
    arguments[start].insert(0, "{");
    arguments[start + call.group_width - 1] += "}";
  }
  if (call.grouped > 0) {
    arguments[0].insert(0, "{");
    arguments[call.grouped - 1] += "}";
  }
  if (!first.empty()) arguments.insert(arguments.begin(), first);
  out_.line("{}({}{}", call.function, join(arguments), call.body.empty() ? ");" : ",");
  out_.indented([&] {
    for (const Statement& callback : call.body)
      out_.block(
          callback_opening(callback), [&] { print_all(callback.body); }, &callback == &call.body.back() ? ");" : ",");
  });
}

}  // namespace ingot::codegen
