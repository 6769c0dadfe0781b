#include "codegen/cuda/dialect.h"

#include <algorithm>
#include <cmath>

namespace ingot::codegen {
namespace {

using Kind = Statement::Kind;
using Schedule = Statement::Schedule;

bool uses_state(const Statement& statement) { return statement.function.starts_with("contract_in_pieces"); }

// Whether it is the largest tile in a form that needs no more than 128 registers. Elements fetched singly, a transposed
// left operand, a convolution's windows and open sizes each need more, and spilling would cost what a second block
// gains.
bool is_lean(const Kernel& part) {
  const Statement& call = part.body.back();
  if (!call.function.starts_with("contract<RegisterTile<Singles, 128, 128>, Grain::depth_in_quads,") ||
      !call.function.ends_with("_in_quads>") || !free_symbols(part).empty())
    return false;
  const Statements& left = call.body[0].body;
  const auto* offset = std::get_if<Dim>(&left.back().operands[0].content);
  const Dim& k = std::get<Dim>(call.body[0].operands.back().content);
  return offset != nullptr && k.as_symbol() != nullptr && linear_coefficient(*offset, name_of(k)) == Dim(1);
}

class CudaPrinter final : public Printer {
 public:
  using Printer::Printer;

 private:
  // An index is an i64 to the scalar functions, whatever Index is.
  std::string operand(const Operand& value, bool) override {
    const auto* index = std::get_if<Dim>(&value.content);
    return index != nullptr ? fmt::format("int64_t{{{}}}", text(*index)) : Printer::operand(value, false);
  }

  // What no thread writes may be read ahead of stores, and through the read-only cache.
  std::string declaration(const Parameter& parameter) override {
    const bool read_only =
        parameter.role == Parameter::Role::weight || (parameter.role == Parameter::Role::input && !parameter.in_place);
    if (!read_only) return Printer::declaration(parameter);
    return fmt::format("const {}* __restrict__ {}", stored_type(parameter.type.dtype), parameter.name);
  }

  std::string joined(const Statement& finish, const std::string& parts) const override {
    return fmt::format("team.join({}, {})", parts, joining_lambda(finish.function, value_type(finish.dtype)));
  }

  std::string callback_opening(const Statement& callback) override {
    std::vector<std::string> parameters;
    for (const Operand& value : callback.operands) {
      const auto* symbol = std::get_if<Dim>(&value.content);
      parameters.push_back(symbol != nullptr ? "Index " + text(*symbol)
                                             : fmt::format("{} {}", value_type(value.dtype), operand(value, false)));
    }
    return fmt::format("[=]({})", join(parameters));
  }

  void print(const Statement& statement) override {
    if (statement.kind == Kind::load && statement.vector) return define(statement, statement.name + "s.lanes[lane]");
    if (statement.kind == Kind::store && statement.vector)
      return out().line("results.lanes[lane] = {};", operands(statement)[0]);
    if (statement.kind == Kind::lookup) {
      return out().line("const Index {} = checked_index({}, {}, state, site);", text(statement.symbol),
                        operands(statement)[0], text(statement.end));
    }
    if (statement.kind == Kind::stop) return out().line("if (has_failed(state)) return;");
    if (statement.kind == Kind::invoke) return invoke(statement, uses_state(statement) ? "state" : "");
    if (const auto* index = statement.kind == Kind::give ? std::get_if<Dim>(&statement.operands[0].content) : nullptr)
      return out().line("return {};", text(*index));
    if (statement.schedule == Schedule::lanes) return quads(statement);
    if (statement.schedule == Schedule::members) return members(statement);
    if (statement.schedule != Schedule::teams) return Printer::print(statement);
    out().block(fmt::format("for ({} team({}); team.is_busy(); team.next())", statement.function, text(statement.end)),
                [&] {
                  out().line("const Index {} = team.row();", text(statement.symbol));
                  print_all(statement.body);
                });
  }

  void members(const Statement& loop) {
    const auto body = [&] { print_all(loop.body); };
    if (loop.begin == 0 && loop.end == 1 && loop.symbol.high() == 0) return out().block("if (team.rank() == 0)", body);
    out().block(fmt::format("for (Index {0} = {1}team.rank(); {0} < {2}; {0} += {3})", text(loop.symbol),
                            loop.begin == 0 ? "" : text(loop.begin) + " + ", text(loop.end), text(loop.index)),
                body);
  }

  // The quads are loaded before the four iterations, and stored after them.
  void quads(const Statement& loop) {
    const auto start = [&](const Statement& access) {
      return address(access.buffer, substitute(access.index, name_of(loop.symbol), loop.begin));
    };
    const Statement* store = nullptr;
    for (const Statement& access : loop.body) {
      if (!access.vector) continue;
      if (access.kind == Kind::load) {
        out().line("const Quad<{}> {}s = load_quad({});", type(access), access.name, start(access));
      } else {
        INGOT_ASSERT(store == nullptr);
        store = &access;
        out().line("Quad<{}> results;", type(access));
      }
    }
    out().line("INGOT_UNROLL");
    out().block("for (int lane = 0; lane < 4; ++lane)", [&] {
      const bool counts = std::ranges::any_of(loop.body, [](const Statement& each) {
        return std::ranges::any_of(each.operands,
                                   [](const Operand& value) { return std::holds_alternative<Dim>(value.content); });
      });
      if (counts) out().line("const Index {} = {} + lane;", text(loop.symbol), text(loop.begin));
      print_all(loop.body);
    });
    if (store != nullptr) out().line("store_quad({}, results);", start(*store));
  }
};

// The most that the expression, or any part of it, can be in magnitude.
double reach(const Dim& dim) {
  double sum = std::abs(static_cast<double>(dim.offset())), inner = 0;
  for (const Term& term : dim.terms()) {
    double product = std::abs(static_cast<double>(term.coefficient));
    for (const auto& atom : term.factors) {
      product *= std::max({1.0, std::abs(static_cast<double>(atom->low)), std::abs(static_cast<double>(atom->high))});
      // What follows from sizes alone is computed by the host.
      if (atom->kind == Atom::Kind::symbol || !has_local(to_dim(atom))) continue;
      for (const Dim& operand : atom->operands) inner = std::max(inner, reach(operand));
    }
    sum += product;
  }
  return std::max(sum, inner);
}

}  // namespace

DeviceFunction print_for_cuda(const Kernel& kernel, const Statement& launch, bool guarded, SymbolNames& names) {
  const bool can_fail = contains(launch.body, Kind::lookup);
  DeviceFunction function{{}, guarded || can_fail || std::ranges::any_of(launch.body, uses_state), can_fail};
  std::set<std::string> mentioned;
  for_each_statement(launch.body, [&](const Statement& statement) {
    mentioned.insert(statement.buffer);
    for (const Operand& operand : statement.operands) {
      if (const auto* name = std::get_if<std::string>(&operand.content)) mentioned.insert(*name);
    }
  });
  Kernel part{.body = launch.body};
  for (std::size_t i = 0; i < kernel.parameters.size(); ++i) {
    if (!mentioned.contains(kernel.parameters[i].name)) continue;
    part.parameters.push_back(kernel.parameters[i]);
    function.buffers.push_back(i);
  }
  if (guarded) part.body.insert(part.body.begin(), {.kind = Kind::stop});

  std::vector<std::string> parameters;
  if (function.takes_state) parameters.emplace_back("State* state");
  if (can_fail) parameters.emplace_back("int site");
  if (launch.symbol != 0) parameters.push_back("int64_t " + names(name_of(launch.symbol)));
  function.printed =
      CudaPrinter(names).function(part, is_lean(part) ? "INGOT_LEAN_KERNEL" : "INGOT_KERNEL", parameters);
  return function;
}

bool has_short_indices(const Kernel& kernel) {
  double most = 0;
  for (const Parameter& parameter : kernel.parameters)
    most = std::max(most, reach(element_count(parameter.type.shape)));
  for_each_statement(kernel.body, [&](const Statement& statement) {
    for (const Dim* dim : dims_of(statement)) most = std::max(most, reach(*dim));
  });
  return most < 0x1p30;
}

}  // namespace ingot::codegen
