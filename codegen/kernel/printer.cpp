#include "codegen/kernel/printer.h"

#include <algorithm>

namespace ingot::codegen {
namespace {

using Kind = Statement::Kind;
using Schedule = Statement::Schedule;

class Printer {
 public:
  Printer(CodeWriter& out, SymbolNames& names) : out_(out), names_(names) {}

  void print(const Statements& body) {
    for (const Statement& statement : body) print(statement);
  }

 private:
  std::string text(const Dim& dim) { return names_.expression(dim); }

  static std::string type(const Statement& statement) {
    if (!statement.vector) return std::string(value_type(statement.dtype));
    return statement.dtype == DType::boolean ? "Mask" : fmt::format("Vector<{}>", value_type(statement.dtype));
  }

  Dim stride(const Dim& index) const { return *linear_coefficient(index, name_of(lane_)); }

  std::string operand(const Operand& value, bool as_vector) {
    std::string result;
    if (const auto* index = std::get_if<Dim>(&value.content)) {
      if (value.vector) return fmt::format("ramp<Index>({}, {})", text(*index), text(stride(*index)));
      result = index->is_constant() ? fmt::format("Index{{{}}}", text(*index)) : text(*index);
    } else {
      const auto* scalar = std::get_if<Array>(&value.content);
      result = scalar != nullptr ? scalar_literal(*scalar) : std::get<std::string>(value.content);
    }
    return as_vector && !value.vector ? "splat(" + result + ")" : result;
  }

  std::string address(const Statement& access) {
    if (access.index == 0) return access.buffer;
    const bool simple =
        access.index.terms().size() + (access.index.offset() != 0 ? 1 : 0) == 1 && access.index.low() >= 0;
    return simple ? fmt::format("{} + {}", access.buffer, text(access.index))
                  : fmt::format("{} + ({})", access.buffer, text(access.index));
  }

  // A load or a store, given the value to store followed by a comma.
  std::string access(const Statement& statement, std::string_view verb, const std::string& value) {
    if (!statement.vector) return fmt::format("{}({}{})", verb, address(statement), value);
    const Dim step = stride(statement.index);
    if (step == 1) return fmt::format("{}({}{}, lanes)", verb, address(statement), value);
    return fmt::format("{}_strided({}, {}{}, lanes)", verb, address(statement), text(step), value);
  }

  void define(const Statement& statement, const std::string& value) {
    out_.line("const {} {} = {};", type(statement), statement.name, value);
  }

  void print(const Statement& statement) {
    std::vector<std::string> operands;
    operands.reserve(statement.operands.size());
    for (const Operand& value : statement.operands) operands.push_back(operand(value, statement.vector));
    switch (statement.kind) {
      case Kind::call: {
        const bool converts = statement.function == "cast" || statement.function == "bitcast";
        const std::string target = converts ? fmt::format("<{}>", value_type(statement.dtype)) : "";
        return define(statement, fmt::format("{}{}({})", statement.function, target, join(operands)));
      }
      case Kind::load:
        return define(statement, access(statement, "load", ""));
      case Kind::store:
        return out_.line("{};", access(statement, "store", ", " + operands[0]));
      case Kind::define:
        return out_.line("const Index {} = {};", text(statement.symbol), text(statement.index));
      case Kind::lookup:
        return out_.line("const Index {} = checked_index({}, {}, fault);", text(statement.symbol), operands[0],
                         text(statement.end));
      case Kind::stop:
        return out_.line("if (*fault != 0) return;");
      case Kind::declare:
        if (statement.wide) return out_.line("WideSum<{}> {};", type(statement), statement.name);
        return out_.line("{} {} = {};", type(statement), statement.name, operands[0]);
      case Kind::accumulate: {
        const std::string term = statement.vector ? fmt::format("keep({}, lanes)", join(operands)) : operands[0];
        if (statement.wide) return out_.line("{}.add({});", statement.name, term);
        return out_.line("{0} = {1}({0}, {2});", statement.name, statement.function, term);
      }
      case Kind::finish:
        if (statement.wide) operands[0] += ".total()";
        if (statement.vector || !statement.operands[0].vector) return define(statement, operands[0]);
        return define(statement, fmt::format("join_lanes({}, [](auto a, auto b) {{ return {}(a, b); }})", operands[0],
                                             statement.function));
      case Kind::loop:
        return loop(statement);
      case Kind::invoke:
        return invoke(statement);
      case Kind::callback:
        INGOT_ASSERT(false);
    }
  }

  std::string parameters_of(const Statement& statement) {
    std::vector<std::string> parameters;
    if (statement.schedule == Schedule::stage) parameters.emplace_back("Threads& threads");
    for (const Operand& value : statement.operands) {
      const auto* symbol = std::get_if<Dim>(&value.content);
      parameters.push_back(symbol != nullptr
                               ? "Index " + text(*symbol)
                               : fmt::format("const {}* {}", value_type(value.dtype), operand(value, false)));
    }
    if (!statement.buffer.empty())
      parameters.push_back(fmt::format("{}* {}", value_type(statement.dtype), statement.buffer));
    return join(parameters);
  }

  void transposed(const Statement& loop) {
    Statement store = loop.body.back();
    store.index = store.index - loop.symbol;
    out_.block(
        fmt::format("store_transposed<{}>({}, {}, lanes, {}, [&](Index {}) INGOT_INLINE",
                    loop.end.is_constant() ? loop.end.value() : 0, address(store), text(stride(store.index)),
                    text(loop.end), text(loop.symbol)),
        [&] {
          for (const Statement& statement : std::span(loop.body).first(loop.body.size() - 1)) print(statement);
          out_.line("return {};", operand(store.operands[0], true));
        },
        ");");
  }

  void loop(const Statement& loop) {
    const auto body = [&] { print(loop.body); };
    const std::string symbol = text(loop.symbol), begin = text(loop.begin), end = text(loop.end);
    if (loop.schedule == Schedule::serial) {
      out_.block(fmt::format("for (Index {0} = {1}; {0} < {2}; ++{0})", symbol, begin, end), body);
    } else if (loop.schedule == Schedule::transposed) {
      transposed(loop);
    } else if (loop.schedule == Schedule::lanes) {
      lane_ = loop.symbol;
      out_.block(fmt::format("for_lanes<{}>({}, {}, [&](Index {}, auto lanes) INGOT_INLINE", loop.multiple, begin, end,
                             symbol),
                 body, ");");
    } else {
      out_.block(fmt::format("parallel_for<{}>(threads, {}, {}, [=]({}) INGOT_INLINE", loop.multiple, end,
                             text(loop.index), parameters_of(loop)),
                 body, ");");
    }
  }

  void invoke(const Statement& call) {
    std::vector<std::string> arguments = {"threads"};
    for (const Operand& value : call.operands) {
      const auto* size = std::get_if<Dim>(&value.content);
      arguments.push_back(size != nullptr ? text(*size) : operand(value, false));
    }
    for (int first = 1; call.group_width > 0 && first < call.grouped; first += call.group_width) {
      arguments[first].insert(0, "{");
      arguments[first + call.group_width - 1] += "}";
    }
    if (call.grouped > 0) {
      arguments[1].insert(0, "{");
      arguments[call.grouped] += "}";
    }
    out_.line("{}({}{}", call.function, join(arguments), call.body.empty() ? ");" : ",");
    out_.indented([&] {
      for (const Statement& callback : call.body) {
        out_.block(
            fmt::format("[=]({}) INGOT_INLINE", parameters_of(callback)), [&] { print(callback.body); },
            &callback == &call.body.back() ? ");" : ",");
      }
    });
  }

  CodeWriter& out_;
  SymbolNames& names_;
  Dim lane_;  // The counter of the vector loop being printed.
};

}  // namespace

PrintedKernel print_kernel(const Kernel& kernel, SymbolNames& names) {
  PrintedKernel printed{
      {}, contains(kernel.body, Kind::invoke), contains(kernel.body, Kind::lookup), free_symbols(kernel), false};
  printed.has_loops = printed.takes_threads || contains(kernel.body, Kind::loop);
  for (const Statement& statement : kernel.body)
    printed.takes_threads = printed.takes_threads || statement.schedule == Schedule::threads;

  std::vector<std::string> parameters;
  if (printed.takes_threads) parameters.emplace_back("Threads& threads");
  if (printed.takes_fault) parameters.emplace_back("int* fault");
  for (const Dim& size : printed.sizes) parameters.push_back("Index " + names.expression(size));
  for (const Parameter& parameter : kernel.parameters) {
    const bool written = parameter.role != Parameter::Role::input && parameter.role != Parameter::Role::weight;
    parameters.push_back(
        fmt::format("{}{}* {}", written ? "" : "const ", stored_type(parameter.type.dtype), parameter.name));
  }
  CodeWriter out;
  out.block("(" + join(parameters) + ")", [&] { Printer(out, names).print(kernel.body); });
  printed.text = out.text();
  return printed;
}

}  // namespace ingot::codegen
