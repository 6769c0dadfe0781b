#include "codegen/kernel/short_indices.h"

#include <algorithm>
#include <cmath>

namespace ingot::codegen {
namespace {

constexpr double kShortIndexLimit = 0x1p30;

// The most that the expression, or any part of it, can be in magnitude.
double reach(const Dim& dim, bool with_sizes) {
  double sum = std::abs(static_cast<double>(dim.offset())), inner = 0;
  for (const Term& term : dim.terms()) {
    double product = std::abs(static_cast<double>(term.coefficient));
    for (const auto& atom : term.factors) {
      product *= std::max({1.0, std::abs(static_cast<double>(atom->low)), std::abs(static_cast<double>(atom->high))});
      if (with_sizes && atom->is_long()) return HUGE_VAL;
      if (atom->kind == Atom::Kind::symbol || (!with_sizes && !has_local(to_dim(atom)))) continue;
      for (const Dim& operand : atom->operands) inner = std::max(inner, reach(operand, with_sizes));
    }
    sum += product;
  }
  return std::max(sum, inner);
}

}  // namespace

bool is_short_index(const Dim& dim) { return reach(dim, true) < kShortIndexLimit; }

bool has_short_indices(const Kernel& kernel) {
  double most = 0;
  for (const Parameter& parameter : kernel.parameters)
    most = std::max(most, reach(element_count(parameter.type.shape), false));
  for_each_statement(kernel.body, [&](const Statement& statement) {
    for (const Dim* dim : dims_of(statement)) most = std::max(most, reach(*dim, false));
  });
  return most < kShortIndexLimit;
}

}  // namespace ingot::codegen
