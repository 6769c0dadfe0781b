#include "codegen/cpu/dialect.h"

#include <algorithm>

namespace ingot::codegen {
namespace {

using Kind = Statement::Kind;
using Schedule = Statement::Schedule;

class CpuPrinter final : public Printer {
 public:
  using Printer::Printer;

 private:
  std::string type(const Statement& statement) override {
    if (!statement.vector) return Printer::type(statement);
    return statement.dtype == DType::boolean ? "Mask" : fmt::format("Vector<{}>", value_type(statement.dtype));
  }

  std::string operand(const Operand& value, bool as_vector) override {
    if (const auto* index = std::get_if<Dim>(&value.content); index != nullptr && value.vector)
      return fmt::format("ramp<Index>({}, {})", text(*index), text(stride(*index)));
    const std::string plain = Printer::operand(value, false);
    return as_vector && !value.vector ? "splat(" + plain + ")" : plain;
  }

  std::string joined(const Statement& finish, const std::string& parts) const override {
    return fmt::format("join_lanes({}, {})", parts, joining_lambda(finish.function, "auto"));
  }

  std::string callback_opening(const Statement& statement) override {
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
    return fmt::format("[=]({}) INGOT_INLINE", join(parameters));
  }

  void print(const Statement& statement) override {
    if (statement.kind == Kind::load && statement.vector) return define(statement, access(statement, "load", ""));
    if (statement.kind == Kind::store && statement.vector)
      return out().line("{};", access(statement, "store", ", " + operands(statement)[0]));
    if (statement.kind == Kind::stop) return out().line("if (*fault != 0) return;");
    if (statement.kind == Kind::invoke) return invoke(statement, "threads");
    if (statement.schedule == Schedule::transposed) return transposed(statement);
    if (statement.schedule == Schedule::serial) return Printer::print(statement);
    const auto body = [&] { print_all(statement.body); };
    if (statement.schedule == Schedule::threads) {
      return out().block(fmt::format("parallel_for<{}>(threads, {}, {}, {}", statement.multiple, text(statement.end),
                                     text(statement.index), callback_opening(statement)),
                         body, ");");
    }
    lane_ = statement.symbol;
    out().block(fmt::format("for_lanes<{}>({}, {}, [&](Index {}, auto lanes) INGOT_INLINE", statement.multiple,
                            text(statement.begin), text(statement.end), text(lane_)),
                body, ");");
  }

  Dim stride(const Dim& index) const { return *linear_coefficient(index, name_of(lane_)); }

  // A load or a store of a vector, given the value to store after a comma.
  std::string access(const Statement& statement, std::string_view verb, const std::string& value) {
    const std::string place = address(statement.buffer, statement.index);
    const Dim step = stride(statement.index);
    if (step == 1) return fmt::format("{}({}{}, lanes)", verb, place, value);
    return fmt::format("{}_strided({}, {}{}, lanes)", verb, place, text(step), value);
  }

  void transposed(const Statement& loop) {
    Statement store = loop.body.back();
    store.index = store.index - loop.symbol;
    out().block(
        fmt::format("store_transposed<{}>({}, {}, lanes, {}, [&](Index {}) INGOT_INLINE",
                    loop.end.is_constant() ? loop.end.value() : 0, address(store.buffer, store.index),
                    text(stride(store.index)), text(loop.end), text(loop.symbol)),
        [&] {
          for (const Statement& statement : std::span(loop.body).first(loop.body.size() - 1)) print(statement);
          out().line("return {};", operand(store.operands[0], true));
        },
        ");");
  }

  Dim lane_;  // The counter of the vector loop being printed.
};

}  // namespace

bool takes_threads(const Kernel& kernel) {
  return contains(kernel.body, Kind::invoke) ||
         std::ranges::any_of(kernel.body, [](const Statement& each) { return each.schedule == Schedule::threads; });
}

PrintedKernel print_for_cpu(const Kernel& kernel, SymbolNames& names) {
  std::vector<std::string> parameters;
  if (takes_threads(kernel)) parameters.emplace_back("Threads& threads");
  if (contains(kernel.body, Kind::lookup)) parameters.emplace_back("int* fault");
  const bool has_loops = contains(kernel.body, Kind::invoke) || contains(kernel.body, Kind::loop);
  return CpuPrinter(names).function(kernel, has_loops ? "INGOT_NOINLINE void" : "INGOT_INLINE inline void", parameters);
}

}  // namespace ingot::codegen
