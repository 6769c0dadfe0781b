#include "codegen/kernel/size_writer.h"

#include <limits>

#include "codegen/kernel/kernel.h"

namespace ingot::codegen {

std::string SizeWriter::expression(const Dim& dim) {
  std::string text;
  const auto append = [&](std::int64_t coefficient, std::vector<std::string> factors) {
    const bool lowest = coefficient == std::numeric_limits<std::int64_t>::min();
    const bool minus = coefficient < 0 && !lowest;
    if (factors.empty() || (coefficient != 1 && coefficient != -1))
      factors.push_back(lowest ? "INT64_MIN" : std::to_string(std::abs(coefficient)));
    text += text.empty() ? (minus ? "-" : "") : (minus ? " - " : " + ");
    text += join(factors, " * ");
  };
  for (const Term& term : dim.terms()) {
    auto factors = mapped(term.factors, [&](const auto& atom) { return factor(atom); });
    append(term.coefficient, std::move(factors));
  }
  if (dim.offset() != 0 || text.empty()) append(dim.offset(), {});
  return text;
}

std::string SizeWriter::factor(const std::shared_ptr<const Atom>& atom) {
  const Dim dim = to_dim(atom);
  const bool is_symbol = atom->kind == Atom::Kind::symbol, varies = has_local(dim);
  if (varies && !atom->is_long()) return is_symbol ? names_(atom->name) : operation(*atom);
  if (const auto found = constants_.find(dim); found != constants_.end() && is_current(dim, found->second))
    return found->second.name;
  const bool is_parameter = parameters_ != nullptr && !varies;
  const std::string value = is_symbol || is_parameter ? "" : operation(*atom);
  const int number = ++constants_made_;
  const std::string name = is_symbol ? names_(atom->name) : fmt::format("size{}", number);
  if (is_parameter) parameters_->push_back(dim);
  if (!value.empty()) out_.line("const Index {} = {};", name, value);
  constants_.insert_or_assign(dim, Constant{name, value.empty() ? 0 : out_.scope(), number});
  return name;
}

bool SizeWriter::is_current(const Dim& atom, const Constant& constant) const {
  if (!out_.is_open(constant.scope)) return false;
  return changes_.empty() || std::ranges::none_of(symbols_of(atom), [&](const Dim& symbol) {
           const auto change = changes_.find(name_of(symbol));
           return change != changes_.end() && change->second >= constant.number;
         });
}

std::string SizeWriter::operation(const Atom& atom) {
  const Dim& a = atom.operands[0];
  const Dim& b = atom.operands[1];
  const std::string first = expression(a), second = expression(b);
  if (atom.kind == Atom::Kind::floor_divide && b.low() > 0 && provably_less_equal(0, a)) {
    const auto enclosed = [](const Dim& dim, const std::string& text) {
      return dim.is_constant() || dim.as_atom() != nullptr ? text : "(" + text + ")";
    };
    return fmt::format("({} / {})", enclosed(a, first), enclosed(b, second));
  }
  const char* function = atom.kind == Atom::Kind::min         ? "smaller"
                         : atom.kind == Atom::Kind::max       ? "larger"
                         : atom.kind == Atom::Kind::broadcast ? "broadcast_size"
                         : b.low() >= 0 && a.low() >= 0       ? "natural_quotient"
                                                              : "floor_quotient";
  return fmt::format("{}({}, {})", function, first, second);
}

}  // namespace ingot::codegen
