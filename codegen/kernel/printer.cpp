#include "codegen/kernel/printer.h"

namespace ingot::codegen {

std::string joining_lambda(Fn function, std::string_view type) {
  return fmt::format("[]({0} a, {0} b) {{ return {1}(a, b); }}", type, name_of(function));
}

PrintedKernel Printer::function(const Kernel& kernel, std::string opening, std::vector<std::string> parameters) {
  out_.indented([&] { print_all(kernel.body); });
  for (const Dim& size : sizes_) parameters.push_back("Index " + text(size));
  for (const Parameter& parameter : kernel.parameters) parameters.push_back(declaration(parameter));
  return {std::move(opening), fmt::format("({}) {{\n{}}}\n", join(parameters), out_.text()), headers_, sizes_};
}

std::string Printer::declaration(const Parameter& parameter) {
  const bool written = parameter.role != Parameter::Role::input && parameter.role != Parameter::Role::weight;
  return fmt::format("{}{}* {}", written ? "" : "const ", stored_type(parameter.type.dtype), parameter.name);
}

void Printer::print_all(const Statements& body) {
  for (const Statement& statement : body) print(statement);
}

std::string Printer::type(const Local& variable) { return std::string(value_type(variable.dtype)); }

std::string Printer::operand(const Operand& value, bool) {
  if (const Dim* index = value.index())
    return index->is_constant() ? fmt::format("Index{{{}}}", text(*index)) : text(*index);
  const auto* scalar = std::get_if<Array>(&value.content);
  return scalar != nullptr ? scalar_literal(*scalar) : std::get<std::string>(value.content);
}

std::string Printer::address(const std::string& buffer, const Dim& index) {
  if (index == 0) return buffer;
  const bool simple = index.terms().size() + (index.offset() != 0 ? 1 : 0) == 1 && index.low() >= 0;
  return simple ? fmt::format("{} + {}", buffer, text(index)) : fmt::format("{} + ({})", buffer, text(index));
}

void Printer::define(const Local& variable, const std::string& value) {
  out_.line("const {} {} = {};", type(variable), variable.name, value);
}

void Printer::call(const Call& call) {
  auto given = mapped(call.operands, [&](const Operand& value) { return operand(value, call.result.vector); });
  const Fn* scalar = std::get_if<Fn>(&call.function);
  std::string function = scalar != nullptr ? std::string(name_of(*scalar)) : std::get<std::string>(call.function);
  if (!call.table.empty()) {
    include("simd/table");
    given.insert(given.begin(), call.table);
  }
  if (function.starts_with("from_") || function.starts_with("to_")) include("simd/storage");
  if (function.starts_with("inline_")) include("simd/angles");
  if (scalar != nullptr && (*scalar == Fn::cast || *scalar == Fn::bitcast))
    function += fmt::format("<{}>", value_type(call.result.dtype));
  define(call.result, fmt::format("{}({})", function, join(given)));
}

void Printer::print(const Statement& statement) {
  if (const auto* applied = statement.as<Call>()) return call(*applied);
  if (const auto* load = statement.as<Load>())
    return define(load->result, fmt::format("load({})", address(load->buffer, load->index)));
  if (const auto* store = statement.as<Store>()) {
    const std::string value = operand(store->value, false);
    return out_.line("store({}, {});", address(store->buffer, store->index), value);
  }
  if (const auto* definition = statement.as<Define>())
    return out_.line("const Index {} = {};", text(definition->symbol), text(definition->value));
  if (const auto* give = statement.as<Give>()) return out_.line("return {};", operand(give->value, false));
  if (const auto* start = statement.as<Declare>()) {
    const Local& sum = start->accumulator;
    if (start->wide) return out_.line("WideSum<{}> {};", type(sum), sum.name);
    return out_.line("{} {} = {};", type(sum), sum.name, operand(start->identity, sum.vector));
  }
  if (const auto* step = statement.as<Accumulate>()) {
    const Local& sum = step->accumulator;
    std::string term = operand(step->term, sum.vector);
    if (sum.vector) term = fmt::format("keep({}, {}, lanes)", term, operand(step->identity, true));
    if (step->wide) return out_.line("{}.add({});", sum.name, term);
    return out_.line("{0} = {1}({0}, {2});", sum.name, name_of(step->function), term);
  }
  if (const auto* total = statement.as<Total>()) {
    const std::string parts = *total->accumulator.name() + (total->wide ? ".total()" : "");
    return define(total->result, total->accumulator.vector && !total->result.vector ? joined(*total, parts) : parts);
  }
  const For& loop = std::get<For>(statement);
  INGOT_ASSERT(loop.schedule == Schedule::serial);
  out_.block(
      fmt::format("for (Index {0} = {1}; {0} < {2}; ++{0})", text(loop.symbol), text(loop.begin), text(loop.end)),
      [&] { print_all(loop.body); });
}

std::vector<std::string> Printer::arguments(const Arguments& list) {
  std::vector<std::string> texts;
  for (const auto& [name, value, fields] : list) {
    texts.push_back(name.empty() ? "" : fmt::format("/*{}=*/", name));
    texts.back() += !fields.empty()            ? "{" + join(arguments(fields)) + "}"
                    : value.index() != nullptr ? text(*value.index())
                                               : operand(value, false);
  }
  return texts;
}

void Printer::invoke(const Invoke& call, const std::string& first) {
  constexpr std::size_t kLongestLine = 112;
  include(call.header);
  for (const Tile& tile : call.tiles) include(tile.header);
  std::vector<std::string> given = arguments(call.arguments);
  if (!first.empty()) given.insert(given.begin(), first);
  std::vector<std::string> lines = {std::string(call.routine) +
                                    (call.constants.empty() ? "(" : "<" + join(arguments(call.constants)) + ">(")};
  for (const std::string& argument : given) {
    if (lines.back().size() + argument.size() > kLongestLine) lines.emplace_back("    ");
    if (lines.back().ends_with(',')) lines.back() += ' ';
    lines.back() += argument + (&argument == &given.back() && call.callbacks.empty() ? ");" : ",");
  }
  for (const std::string& line : lines) out_.raw_line(line);
  out_.indented([&] {
    for (const Statement& each : call.callbacks) {
      const auto& callback = std::get<Callback>(each);
      out_.block(
          callback_opening(callback), [&] { print_all(callback.body); }, &each == &call.callbacks.back() ? ");" : ",");
    }
  });
}

}  // namespace ingot::codegen
