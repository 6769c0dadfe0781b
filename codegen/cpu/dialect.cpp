#include "codegen/cpu/dialect.h"

#include "codegen/kernel/library.h"

namespace ingot::codegen {
namespace {

class CpuPrinter final : public Printer {
 public:
  CpuPrinter(SymbolNames& names, const Kernel& kernel, bool is_micro) : Printer(names), is_micro_(is_micro) {
    for (const Parameter& each : kernel.parameters) {
      const bool is_constant = each.weight || (each.value && each.value.constant() != nullptr);
      if (is_micro && is_constant && size_of(each.type.dtype) > 1) aligned_.insert(each.name);
    }
  }

 private:
  static std::string vector_type(DType dtype) {
    return dtype == DType::boolean ? "Mask" : fmt::format("Vector<{}>", value_type(dtype));
  }

  std::string type(const Local& variable) override {
    return variable.vector ? vector_type(variable.dtype) : Printer::type(variable);
  }

  std::string operand(const Operand& value, bool as_vector) override {
    if (const Dim* index = value.index(); index != nullptr && value.vector)
      return fmt::format("ramp<int64_t>({}, {})", text(*index), text(stride(*index)));
    // A microcontroller's Index may be narrower than the i64 that it stands for.
    const std::string plain = is_micro_ && value.index() != nullptr ? fmt::format("int64_t{{{}}}", text(*value.index()))
                                                                    : Printer::operand(value, false);
    return as_vector && !value.vector ? "splat(" + plain + ")" : plain;
  }

  std::string joined(const Total& total, const std::string& parts) const override {
    return fmt::format("join_lanes({}, {})", parts, joining_lambda(total.function, vector_type(total.result.dtype)));
  }

  std::string callback_opening(const Callback& callback) override {
    std::vector<std::string> parameters;
    if (callback.takes_threads) parameters.emplace_back("Threads& threads");
    for (const Dim& symbol : callback.symbols) parameters.push_back("Index " + text(symbol));
    if (const auto& from = callback.read)
      parameters.push_back(fmt::format("const {}* {}", stored_type(from->dtype), *from->name()));
    if (const auto& to = callback.written)
      parameters.push_back(fmt::format("{}* {}", stored_type(to->dtype), *to->name()));
    return fmt::format("[=]({}) INGOT_INLINE", join(parameters));
  }

  void print(const Statement& statement) override {
    if (const auto* load = statement.as<Load>(); load != nullptr && load->result.vector)
      return define(load->result, access("load", load->buffer, load->index, ""));
    if (const auto* load = statement.as<Load>(); load != nullptr && aligned_.contains(load->buffer))
      return define(load->result, fmt::format("load_aligned({})", address(load->buffer, load->index)));
    if (const auto* store = statement.as<Store>(); store != nullptr && store->vector)
      return out().line("{};", access("store", store->buffer, store->index, ", " + operand(store->value, true)));
    if (const auto* lookup = statement.as<Lookup>()) {
      const std::string index = operand(lookup->index, false);
      return out().line("const Index {} = checked_index({}, {}, fault);", text(lookup->symbol), index,
                        text(lookup->size));
    }
    if (is<Stop>(statement)) return out().line("if (*fault != 0) return;");
    if (const auto* call = statement.as<Invoke>())
      return invoke(*call, call->header.starts_with("text/") ? "texts" : "threads");
    const For* loop = statement.as<For>();
    if (loop == nullptr || loop->schedule == Schedule::serial) return Printer::print(statement);
    if (loop->schedule == Schedule::transposed) return transposed(*loop);
    lane_ = loop->symbol;
    out().block(
        fmt::format("for_lanes<{}>({}, {}, [&](Index {}, {} lanes) INGOT_INLINE", loop->multiple, text(loop->begin),
                    text(loop->end), text(lane_), is_micro_ ? "Whole" : "auto"),
        [&] { print_all(loop->body); }, ");");
  }

  Dim stride(const Dim& index) const { return *linear_coefficient(index, name_of(lane_)); }

  // A load or a store of a vector, given the value to store after a comma.
  std::string access(std::string_view verb, const std::string& buffer, const Dim& index, const std::string& value) {
    const std::string place = address(buffer, index);
    if (stride(index) == 1) return fmt::format("{}({}{}, lanes)", verb, place, value);
    return fmt::format("{}_strided({}, {}{}, lanes)", verb, place, text(stride(index)), value);
  }

  void transposed(const For& loop) {
    include("kernels/transpose");
    const auto& store = std::get<Store>(loop.body.back());
    const Dim first = store.index - loop.symbol;
    out().block(
        fmt::format("store_transposed<{}>({}, {}, lanes, {}, [&](Index {}) INGOT_INLINE",
                    loop.end.is_constant() ? loop.end.value() : 0, address(store.buffer, first), text(stride(first)),
                    text(loop.end), text(loop.symbol)),
        [&] {
          for (const Statement& statement : std::span(loop.body).first(loop.body.size() - 1)) print(statement);
          out().line("return {};", operand(store.value, true));
        },
        ");");
  }

  bool is_micro_;
  std::set<std::string> aligned_;  // Buffers.
  Dim lane_;                       // The counter of the vector loop being printed.
};

}  // namespace

PrintedKernel print_for_cpu(const Kernel& kernel, SymbolNames& names, const Target& target) {
  std::vector<std::string> parameters;
  if (contains<Invoke>(kernel.body)) parameters.emplace_back("Threads& threads");
  if (uses_strings(kernel)) parameters.emplace_back("Texts& texts");
  if (contains<Lookup>(kernel.body)) parameters.emplace_back("int* fault");
  const bool has_loops = contains<Invoke>(kernel.body) || contains<For>(kernel.body);
  return CpuPrinter(names, kernel, target.is_micro())
      .function(kernel, has_loops ? "INGOT_NOINLINE void" : "INGOT_INLINE inline void", parameters);
}

}  // namespace ingot::codegen
