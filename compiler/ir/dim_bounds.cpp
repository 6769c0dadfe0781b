// Ranges of Dims, and proofs about their order.
#include <algorithm>

#include "compiler/ir/dim_detail.h"
#include "compiler/support/error.h"

namespace ingot {
namespace {

// The ends of int64 stand for no bound at all.
struct Interval {
  std::int64_t low;
  std::int64_t high;
};

std::int64_t clamped(__int128 value) {
  return static_cast<std::int64_t>(std::clamp<__int128>(value, kLowest, kHighest));
}

std::int64_t multiply_bounds(std::int64_t a, std::int64_t b) {
  const auto endless = [](std::int64_t x) { return x == kLowest || x == kHighest; };
  if (a != 0 && b != 0 && (endless(a) || endless(b))) return (a < 0) == (b < 0) ? kHighest : kLowest;
  return clamped(static_cast<__int128>(a) * b);
}

Interval range_of(const Term& term) {
  Interval range{term.coefficient, term.coefficient};
  for (const auto& atom : term.factors) {
    const auto [low, high] =
        std::minmax({multiply_bounds(range.low, atom->low), multiply_bounds(range.low, atom->high),
                     multiply_bounds(range.high, atom->low), multiply_bounds(range.high, atom->high)});
    range = {low, high};
  }
  return range;
}

Interval range_of(const Dim& dim) {
  Interval sum{dim.offset(), dim.offset()};
  for (const Term& term : dim.terms()) {
    const Interval range = range_of(term);
    sum.low =
        sum.low == kLowest || range.low == kLowest ? kLowest : clamped(static_cast<__int128>(sum.low) + range.low);
    sum.high = sum.high == kHighest || range.high == kHighest ? kHighest
                                                              : clamped(static_cast<__int128>(sum.high) + range.high);
  }
  return sum;
}

// Proves dim >= 0 by replacing one atom at a time with a bound that can only lower the sum, until ranges settle it.
class Prover {
 public:
  bool nonnegative(const Dim& dim) {
    const Interval range = range_of(dim);
    if (range.low >= 0) return true;
    if (range.high < 0 || --steps_left_ < 0) return false;
    // Later terms first: those hold the compound atoms, whose operands may cancel against the plain symbols.
    for (auto term = dim.terms().rbegin(); term != dim.terms().rend(); ++term) {
      for (std::size_t i = 0; i < term->factors.size() && steps_left_ > 0; ++i) {
        Term others = *term;
        others.factors.erase(others.factors.begin() + i);
        const Interval sign = range_of(others);
        if (sign.low < 0 && sign.high > 0) continue;
        if (by_bounding(dim - to_dim(*term), to_dim(others), sign.low < 0, *term->factors[i])) return true;
      }
    }
    return false;
  }

 private:
  // The sum is rest + weight * atom.
  bool by_bounding(const Dim& rest, const Dim& weight, bool negative, const Atom& atom) {
    const auto with = [&](const Dim& bound) { return nonnegative(rest + weight * bound); };
    const Dim& a = atom.operands.front();
    const Dim& b = atom.operands.back();
    switch (atom.kind) {
      case Atom::Kind::symbol:
        if (negative) return a != kLargestSize && (!a.is_constant() || !weight.is_constant()) && with(a);
        return atom.low > 0 && !weight.is_constant() && with(atom.low);
      case Atom::Kind::min:
        return negative ? with(a) || with(b) : with(a) && with(b);
      case Atom::Kind::max:
        return negative ? with(a) && with(b) : with(a) || with(b);
      case Atom::Kind::broadcast:
        return with(a) && with(b);
      case Atom::Kind::floor_divide:
        // a - (b - 1) <= b * (a // b) <= a, and an integer s is nonnegative if b * s > -b.
        return b.low() > 0 && nonnegative(rest * b + weight * (negative ? a : a - b + 1) + b - 1);
    }
    return false;
  }

  int steps_left_ = 48;
};

// Whether both are products, such as an image's height times its width, and each factor of `a` is at most one of `b`.
bool has_smaller_factors(const Dim& a, const Dim& b) {
  if (a.terms().size() != 1 || b.terms().size() != 1 || a.offset() > b.offset()) return false;
  const Term& left = a.terms().front();
  Term right = b.terms().front();
  if (left.factors.size() < 2 || left.factors.size() != right.factors.size() || left.coefficient < 0 ||
      left.coefficient > right.coefficient)
    return false;
  for (const auto& factor : left.factors) {
    const auto larger = std::ranges::find_if(right.factors, [&](const auto& other) {
      return symbols_of(to_dim(factor)) == symbols_of(to_dim(other)) &&
             provably_less_equal(to_dim(factor), to_dim(other));
    });
    if (factor->low < 0 || larger == right.factors.end()) return false;
    right.factors.erase(larger);
  }
  return true;
}

struct Eliminate {
  const std::function<bool(const Atom&)>& matches;
  // Capacities share the symbols that they mention, and long atoms their parts, so bounding each afresh could take
  // exponential time.
  mutable std::map<const Atom*, Dim> capacities;
  mutable AtomResults lower_bounds, upper_bounds;

  bool operator()(const Atom& symbol) const { return matches(symbol); }
};

bool any_eliminated(const Dim& dim, const Eliminate& eliminate) {
  const std::vector<Dim> symbols = symbols_of(dim);
  return std::any_of(symbols.begin(), symbols.end(), [&](const Dim& symbol) { return eliminate(*symbol.as_symbol()); });
}

Dim bound(const Dim& dim, bool upper, const Eliminate& eliminate);

Dim bound_compound(const Atom& atom, bool upper, const Eliminate& eliminate) {
  Dim a = bound(atom.operands[0], upper, eliminate);
  if (atom.kind == Atom::Kind::floor_divide) {
    const Dim& divisor = atom.operands[1];
    if (divisor.low() > 0 && !any_eliminated(divisor, eliminate)) return floor_divide(a, divisor);
    if (upper && atom.low >= 0 && divisor.low() >= 0) return a;
    return upper ? atom.high : atom.low;
  }
  const Dim b = bound(atom.operands[1], upper, eliminate);
  return atom.kind == Atom::Kind::max || (atom.kind == Atom::Kind::broadcast && upper) ? max(a, b) : min(a, b);
}

Dim bound(const std::shared_ptr<const Atom>& atom, bool upper, const Eliminate& eliminate) {
  if (!any_eliminated(to_dim(atom), eliminate)) return to_dim(atom);
  if (atom->kind == Atom::Kind::symbol) {
    if (!upper) return atom->low;
    if (!eliminate.capacities.contains(atom.get()))
      eliminate.capacities.emplace(atom.get(), bound(atom->operands[0], true, eliminate));
    return eliminate.capacities.at(atom.get());
  }
  if (!atom->is_long()) return bound_compound(*atom, upper, eliminate);
  AtomResults& done = upper ? eliminate.upper_bounds : eliminate.lower_bounds;
  if (!done.contains(atom.get())) done.emplace(atom.get(), bound_compound(*atom, upper, eliminate));
  return done.at(atom.get());
}

Dim bound(const Dim& dim, bool upper, const Eliminate& eliminate) {
  Dim sum = dim.offset();
  for (const Term& term : dim.terms()) {
    const bool raise = upper == (term.coefficient > 0);
    const bool monotone =
        std::all_of(term.factors.begin(), term.factors.end(), [](const auto& atom) { return atom->low >= 0; });
    if (!any_eliminated(to_dim(term), eliminate)) {
      sum = sum + to_dim(term);
    } else if (monotone || term.factors.size() == 1) {
      Dim product = term.coefficient;
      for (const auto& atom : term.factors) {
        const Dim factor = bound(atom, raise, eliminate);
        product = product * (monotone && !raise ? max(factor, 0) : factor);
      }
      sum = sum + product;
    } else {
      sum = sum + (upper ? range_of(term).high : range_of(term).low);
    }
  }
  return sum;
}

}  // namespace

std::int64_t Dim::low() const { return range_of(*this).low; }
std::int64_t Dim::high() const { return range_of(*this).high; }

bool provably_less_equal(const Dim& a, const Dim& b) {
  if (a.is_constant() && b.is_constant()) return a.offset() <= b.offset();
  const Interval left = range_of(a), right = range_of(b);
  if (left.high <= right.low) return true;
  if (left.low > right.high) return false;
  if (has_smaller_factors(a, b)) return true;
  try {
    return Prover().nonnegative(b - a);
  } catch (const Error&) {
    return false;  // The proof overflowed.
  }
}

bool provably_different(const Dim& a, const Dim& b) {
  if (a.high() < b.low() || b.high() < a.low()) return true;
  return a != b && (provably_less_equal(a + 1, b) || provably_less_equal(b + 1, a));
}

Dim upper_bound(const Dim& dim, const std::function<bool(const Atom&)>& eliminate) {
  return bound(dim, true, {eliminate});
}

}  // namespace ingot
