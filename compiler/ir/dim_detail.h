// What the files that implement Dim share.
#pragma once

#include "compiler/ir/dim.h"

namespace ingot {

std::strong_ordering compare(const Atom& a, const Atom& b);
Dim to_dim(const Term& term);
Dim to_dim(const std::shared_ptr<const Atom>& atom);

// Throws an Error if an atom with these operands would be too long an expression.
void require_modest(const Dim& a, const Dim& b);

// Python's //, and 0 where b is 0.
inline std::int64_t floor_quotient(std::int64_t a, std::int64_t b) {
  if (b == 0) return 0;
  if (b == -1) return static_cast<std::int64_t>(-static_cast<std::uint64_t>(a));
  return a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0);
}

}  // namespace ingot
