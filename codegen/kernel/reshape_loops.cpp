
#include "codegen/kernel/kernel.h"

namespace ingot::codegen {
namespace {

// A length at which the loop could be cut so that a division of its counter in `dim` falls away.
std::optional<Dim> period_in(const Dim& dim, const For& loop) {
  for (const Term& term : dim.terms()) {
    for (const auto& atom : term.factors) {
      if (atom->kind == Atom::Kind::symbol || !mentions(*atom, name_of(loop.symbol))) continue;
      for (const Dim& operand : atom->operands) {
        if (auto period = period_in(operand, loop)) return period;
      }
      if (atom->kind != Atom::Kind::floor_divide) continue;
      const std::optional<Dim> step = linear_coefficient(atom->operands[0], name_of(loop.symbol));
      if (!step || *step == 0 || modulo(atom->operands[1], *step) != 0) continue;
      Dim period = floor_divide(atom->operands[1], *step);
      if (period.low() >= 0 && period != 1 && period != loop.end && !has_local(period) && modulo(loop.end, period) == 0)
        return period;
    }
  }
  return std::nullopt;
}

bool split(Kernel& kernel, For& loop) {
  if (loop.begin != 0 || loop.end == 0 || has_local(loop.end)) return false;
  std::optional<Dim> period;
  for_each_statement(loop.body, [&](Statement& statement) {
    for (const Dim* dim : dims_of(statement)) {
      if (!period) period = period_in(*dim, loop);
    }
  });
  if (!period) return false;
  const Dim count = floor_divide(loop.end, *period), outer = kernel.new_position(count),
            inner = kernel.new_position(*period);
  substitute(loop.body, loop.symbol, outer * *period + inner);
  For nested{inner, 0, *period, std::move(loop.body), loop.ordered};
  loop.symbol = outer;
  loop.end = count;
  loop.body = {std::move(nested)};
  return true;
}

bool merge(Kernel& kernel, For& outer) {
  if (outer.body.size() != 1 || !is<For>(outer.body[0])) return false;
  For& inner = std::get<For>(outer.body[0]);
  if (outer.begin != 0 || inner.begin != 0 || has_local(inner.end) || outer.end.low() < 0 || inner.end.low() < 0)
    return false;
  bool as_one = outer.ordered == inner.ordered;
  for_each_statement(inner.body, [&](Statement& statement) {
    for (const Dim* dim : dims_of(statement)) {
      const auto outer_step = linear_coefficient(*dim, name_of(outer.symbol)),
                 inner_step = linear_coefficient(*dim, name_of(inner.symbol));
      as_one = as_one && outer_step && inner_step && *outer_step == *inner_step * inner.end;
    }
  });
  if (!as_one) return false;
  outer.end = outer.end * inner.end;
  const Dim both = kernel.new_position(outer.end);
  Statements body = std::move(inner.body);
  substitute(body, outer.symbol, 0);
  substitute(body, inner.symbol, both);
  outer.symbol = both;
  outer.body = std::move(body);
  return true;
}

void reshape(Kernel& kernel, Statements& body) {
  for (Statement& statement : body) {
    For* loop = statement.as<For>();
    // Each split takes a factor out of the length, so this ends.
    while (loop != nullptr && split(kernel, *loop)) {
    }
    if (Statements* inner = body_of(statement)) reshape(kernel, *inner);
    if (loop != nullptr) merge(kernel, *loop);
  }
}

}  // namespace

void reshape_loops(Kernel& kernel) { reshape(kernel, kernel.body); }

}  // namespace ingot::codegen
