// Dims as text graphs write them.
#include "compiler/ir/dim.h"
#include "compiler/support/error.h"

namespace ingot {
namespace {

std::string cut_short(const Atom& atom, const Spelling& spelling) {
  std::string names;
  for (const Dim& symbol : atom.summary->symbols) names += (names.empty() ? "" : ", ") + to_string(symbol, spelling);
  return "<from " + names + ">";
}

}  // namespace

std::string to_string(const Atom& atom, const Spelling& spelling) {
  if (atom.kind == Atom::Kind::symbol) return spelling.symbol ? spelling.symbol(atom.name) : atom.name;
  const auto operand = [&](const Dim& dim) {
    const bool bare = dim.as_symbol() != nullptr || (dim.is_constant() && dim.value() >= 0);
    const std::string text = to_string(dim, spelling);
    return bare || atom.kind != Atom::Kind::floor_divide ? text : "(" + text + ")";
  };
  const std::string a = operand(atom.operands[0]), b = operand(atom.operands[1]);
  if (atom.kind == Atom::Kind::floor_divide) return fmt::format("{} // {}", a, b);
  const char* name = atom.kind == Atom::Kind::min ? "min" : atom.kind == Atom::Kind::max ? "max" : "broadcast";
  return fmt::format("{}({}, {})", name, a, b);
}

std::string to_string(const Dim& dim, const Spelling& spelling) {
  const auto magnitude = [](std::int64_t value) { return value < 0 ? -static_cast<std::uint64_t>(value) : value; };
  if (dim.is_constant()) return std::to_string(dim.offset());
  std::string text;
  for (const Term& term : dim.terms()) {
    const bool leading_minus = text.empty() && term.coefficient < 0;
    text += leading_minus ? "-" : text.empty() ? "" : term.coefficient < 0 ? " - " : " + ";
    for (std::size_t i = 0; i < term.factors.size(); ++i) {
      const Atom& atom = *term.factors[i];
      if (i > 0) text += " * ";
      if (atom.is_long()) {
        text += spelling.long_atom ? spelling.long_atom(to_dim(term.factors[i])) : cut_short(atom, spelling);
      } else if (atom.kind == Atom::Kind::floor_divide && (i > 0 || leading_minus)) {
        text += "(" + to_string(atom, spelling) + ")";
      } else {
        text += to_string(atom, spelling);
      }
    }
    if (magnitude(term.coefficient) != 1) text += fmt::format(" * {}", magnitude(term.coefficient));
  }
  if (dim.offset() != 0) text += fmt::format(" {} {}", dim.offset() < 0 ? '-' : '+', magnitude(dim.offset()));
  return text;
}

}  // namespace ingot
