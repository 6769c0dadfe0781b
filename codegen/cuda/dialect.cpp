#include "codegen/cuda/dialect.h"

#include <algorithm>
#include <cmath>

namespace ingot::codegen {
namespace {

// A routine that works in pieces counts them there.
bool uses_state(const Statement& statement) {
  return is<Invoke>(statement) && std::ranges::count(statement.as<Invoke>()->arguments, "pieces", &Argument::name) > 0;
}

class CudaPrinter final : public Printer {
 public:
  using Printer::Printer;

 private:
  // An index is an i64 to the scalar functions, whatever Index is.
  std::string operand(const Operand& value, bool) override {
    const Dim* index = value.index();
    return index != nullptr ? fmt::format("int64_t{{{}}}", text(*index)) : Printer::operand(value, false);
  }

  // What no thread writes may be read ahead of stores, and through the read-only cache.
  std::string declaration(const Parameter& parameter) override {
    const bool read_only = parameter.role == Parameter::Role::weight ||
                           (parameter.role == Parameter::Role::input && parameter.heirs.empty());
    if (!read_only) return Printer::declaration(parameter);
    return fmt::format("const {}* __restrict__ {}", stored_type(parameter.type.dtype), parameter.name);
  }

  std::string joined(const Total& total, const std::string& parts) const override {
    return fmt::format("team.join({}, {})", parts, joining_lambda(total.function, value_type(total.result.dtype)));
  }

  std::string callback_opening(const Callback& callback) override {
    auto parameters = mapped(callback.symbols, [&](const Dim& symbol) { return "Index " + text(symbol); });
    if (callback.read)
      parameters.push_back(fmt::format("{} {}", value_type(callback.read->dtype), *callback.read->name()));
    return fmt::format("[=]({})", join(parameters));
  }

  void print(const Statement& statement) override {
    if (const auto* load = statement.as<Load>(); load != nullptr && load->result.vector)
      return define(load->result, load->result.name + "s.lanes[lane]");
    if (const auto* store = statement.as<Store>(); store != nullptr && store->vector)
      return out().line("results.lanes[lane] = {};", operand(store->value, false));
    if (const auto* lookup = statement.as<Lookup>()) {
      return out().line("const Index {} = checked_index({}, {}, state, site);", text(lookup->symbol),
                        operand(lookup->index, false), text(lookup->size));
    }
    if (is<Stop>(statement)) return out().line("if (has_failed(state)) return;");
    if (const auto* call = statement.as<Invoke>()) return invoke(*call, uses_state(statement) ? "state" : "");
    if (const auto* give = statement.as<Give>(); give != nullptr && give->value.index() != nullptr)
      return out().line("return {};", text(*give->value.index()));
    const For* loop = statement.as<For>();
    if (loop == nullptr || loop->schedule == Schedule::serial) return Printer::print(statement);
    if (loop->schedule == Schedule::lanes) return quads(*loop);
    if (loop->schedule == Schedule::members) return members(*loop);
    out().block(fmt::format("for (Team<{}{}> team({}); team.is_busy(); team.next())", loop->team.size,
                            loop->team.interleaved ? ", true" : "", text(loop->end)),
                [&] {
                  out().line("const Index {} = team.row();", text(loop->symbol));
                  print_all(loop->body);
                });
  }

  void members(const For& loop) {
    const auto body = [&] { print_all(loop.body); };
    if (loop.begin == 0 && loop.end == 1 && loop.symbol.high() == 0) return out().block("if (team.rank() == 0)", body);
    out().block(fmt::format("for (Index {0} = {1}team.rank(); {0} < {2}; {0} += {3})", text(loop.symbol),
                            loop.begin == 0 ? "" : text(loop.begin) + " + ", text(loop.end), text(loop.step)),
                body);
  }

  // The quads are loaded before the four iterations, and stored after them.
  void quads(const For& loop) {
    const auto start = [&](const auto& access) {
      return address(access.buffer, substitute(access.index, name_of(loop.symbol), loop.begin));
    };
    const Store* store = nullptr;
    bool counts = false;
    for (const Statement& each : loop.body) {
      if (const auto* load = each.as<Load>(); load != nullptr && load->result.vector)
        out().line("const Quad<{}> {}s = load_quad({});", type(load->result), load->result.name, start(*load));
      if (is<Store>(each) && each.as<Store>()->vector) {
        INGOT_ASSERT(store == nullptr);
        store = each.as<Store>();
        out().line("Quad<{}> results;", value_type(store->value.dtype));
      }
      counts = counts || std::ranges::any_of(operands_of(each), &Operand::index);
    }
    out().line("INGOT_UNROLL");
    out().block("for (int lane = 0; lane < 4; ++lane)", [&] {
      if (counts) out().line("const Index {} = {} + lane;", text(loop.symbol), text(loop.begin));
      print_all(loop.body);
    });
    if (store != nullptr) out().line("store_quad({}, results);", start(*store));
  }
};

}  // namespace

DeviceFunction print_for_cuda(const Kernel& kernel, const Launch& launch, bool guarded, SymbolNames& names) {
  const bool can_fail = contains<Lookup>(launch.body);
  DeviceFunction function{{}, guarded || can_fail || std::ranges::any_of(launch.body, uses_state), can_fail};
  std::set<std::string> mentioned;
  for_each_statement(launch.body, [&](const Statement& statement) {
    if (const std::string* buffer = buffer_of(statement)) mentioned.insert(*buffer);
    for (const Operand* operand : operands_of(statement)) {
      if (const std::string* name = operand->name()) mentioned.insert(*name);
    }
  });
  Kernel part{.body = launch.body};
  for (std::size_t i = 0; i < kernel.parameters.size(); ++i) {
    if (!mentioned.contains(kernel.parameters[i].name)) continue;
    part.parameters.push_back(kernel.parameters[i]);
    function.buffers.push_back(i);
  }
  if (guarded) part.body.insert(part.body.begin(), Stop{});

  std::vector<std::string> parameters;
  if (function.takes_state) parameters.emplace_back("State* state");
  if (can_fail) parameters.emplace_back("int site");
  if (launch.rounds) parameters.push_back("int64_t " + names(name_of(launch.rounds->symbol)));
  // Open sizes take registers too.
  const bool is_lean = launch.is_lean && free_symbols(part).empty();
  function.printed = CudaPrinter(names).function(part, is_lean ? "INGOT_LEAN_KERNEL" : "INGOT_KERNEL", parameters);
  return function;
}

}  // namespace ingot::codegen
