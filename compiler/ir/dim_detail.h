// What the files that implement Dim share.
#pragma once

#include <limits>

#include "compiler/ir/dim.h"

namespace ingot {

inline constexpr std::int64_t kLowest = std::numeric_limits<std::int64_t>::min();
inline constexpr std::int64_t kHighest = std::numeric_limits<std::int64_t>::max();

Dim to_dim(const Term& term);

// Gives a new compound atom its length, its depth and any summary. Throws an Error if it is past the limits on those.
void measure(Atom& atom);

// Within one walk, what each long atom has come to.
struct AtomOrder {
  bool operator()(const Atom* a, const Atom* b) const { return compare(*a, *b) < 0; }
};
using AtomResults = std::map<const Atom*, Dim, AtomOrder>;

// Python's //, and 0 where b is 0.
inline std::int64_t floor_quotient(std::int64_t a, std::int64_t b) {
  if (b == 0) return 0;
  if (b == -1) return static_cast<std::int64_t>(-static_cast<std::uint64_t>(a));
  return a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0);
}

}  // namespace ingot
