// Division, min, max and broadcast of Dims: the rules that avoid making an atom, or make a canonical one.
#include <algorithm>
#include <numeric>

#include "compiler/ir/dim_detail.h"

namespace ingot {
namespace {

Dim make_atom(Atom::Kind kind, Dim a, Dim b, std::int64_t low, std::int64_t high) {
  if (low == high) return low;
  if (kind != Atom::Kind::floor_divide && compare(b, a) < 0) std::swap(a, b);
  Atom atom{kind, {}, {std::move(a), std::move(b)}, low, high};
  measure(atom);
  return to_dim(std::make_shared<const Atom>(std::move(atom)));
}

Dim make_quotient(const Dim& a, const Dim& b) {
  std::int64_t low = kLowest, high = kHighest;
  if (b.low() >= 0) {
    const std::int64_t least = std::max<std::int64_t>(b.low(), 1);
    if (a.low() != kLowest) low = floor_quotient(a.low(), a.low() < 0 ? least : b.low() > 0 ? b.high() : 0);
    if (a.high() != kHighest) high = a.high() < 0 && !b.is_constant() ? 0 : floor_quotient(a.high(), least);
  }
  return make_atom(Atom::Kind::floor_divide, a, b, low, high);
}

bool below(const Dim& a, const Dim& limit) { return provably_less_equal(0, a) && provably_less_equal(a + 1, limit); }

struct Division {
  Dim quotient;
  Dim rest;
};

// a = quotient * divisor + rest, taking the terms whose coefficients divide.
Division split(const Dim& a, std::int64_t divisor) {
  std::vector<Term> quotient;
  for (const Term& term : a.terms()) {
    if (term.coefficient % divisor == 0) quotient.push_back({term.coefficient / divisor, term.factors});
  }
  const Dim whole = Dim::from_terms(std::move(quotient), floor_quotient(a.offset(), divisor));
  return {whole, a - whole * divisor};
}

Dim divide_by_constant(const Dim& a, std::int64_t divisor) {
  const auto [whole, rest] = split(a, divisor);
  if (below(rest, divisor)) return whole;
  // A reversed index such as 7 - i is in range as it stands, but not once its offset is reduced.
  if (below(rest + divisor, divisor)) return whole - 1;
  for (const Term& term : rest.terms()) {
    // (g * q + r) // (g * c) is q // c where 0 <= r < g.
    const std::int64_t factor = std::gcd(term.coefficient % divisor, divisor);
    if (factor == 1) continue;
    if (const Division inner = split(rest, factor); below(inner.rest, factor)) {
      return whole + floor_divide(inner.quotient, divisor / factor);
    }
  }
  for (const Term& term : rest.terms()) {
    // (x // c + y) // d is (x + c * y) // (c * d).
    const Atom& atom = *term.factors.front();
    if (term.coefficient != 1 || term.factors.size() != 1 || atom.kind != Atom::Kind::floor_divide) continue;
    if (const Dim& inner = atom.operands[1]; inner.is_constant() && inner.value() <= kLargestSize / divisor) {
      return whole + floor_divide(atom.operands[0] + (rest - to_dim(term)) * inner, inner * divisor);
    }
  }
  return whole + make_quotient(rest, divisor);
}

std::optional<Term> divide_terms(Term term, const Term& divisor) {
  if (term.coefficient == kLowest || term.coefficient % divisor.coefficient != 0) return std::nullopt;
  term.coefficient /= divisor.coefficient;
  for (const auto& atom : divisor.factors) {
    const auto found = std::find_if(term.factors.begin(), term.factors.end(),
                                    [&](const auto& factor) { return compare(*factor, *atom) == 0; });
    if (found == term.factors.end()) return std::nullopt;
    term.factors.erase(found);
  }
  return term;
}

Division divide_polynomials(const Dim& a, const Dim& b) {
  Division result{0, a};
  for (std::size_t i = 0; i < result.rest.terms().size();) {
    if (const std::optional<Term> step = divide_terms(result.rest.terms()[i], b.terms().front())) {
      result = {result.quotient + to_dim(*step), result.rest - to_dim(*step) * b};
      i = 0;
    } else {
      ++i;
    }
  }
  return result;
}

// Whether `part` is `whole`, or one of the sizes that were broadcast to make it. It looks into no more than a
// few long atoms.
bool broadcast_includes(const Dim& whole, const Dim& part, int long_atoms = 2) {
  if (whole == part) return true;
  const Atom* atom = whole.as_atom();
  if (atom == nullptr || atom->kind != Atom::Kind::broadcast || (atom->is_long() && --long_atoms < 0)) return false;
  return std::ranges::any_of(atom->operands, [&](const Dim& one) { return broadcast_includes(one, part, long_atoms); });
}

// A Dim that is f(max(y, c)), for a constant c and an f that never falls.
struct Clamped {
  Dim unclamped;  // f(y)
  Dim least;      // f(c)
};

std::optional<Clamped> as_clamped(const Dim& dim) {
  if (dim.terms().size() != 1) return std::nullopt;
  const Term& term = dim.terms().front();
  const Atom& atom = *term.factors.front();
  if (term.coefficient < 0 || term.factors.size() != 1 || atom.kind == Atom::Kind::symbol) return std::nullopt;
  const Dim& constant = atom.operands[1];
  if (!constant.is_constant()) return std::nullopt;
  std::optional<Clamped> inner;
  if (atom.kind == Atom::Kind::max) {
    inner = {atom.operands[0], constant};
  } else if (atom.kind == Atom::Kind::floor_divide) {
    inner = as_clamped(atom.operands[0]);
    if (inner) inner = {floor_divide(inner->unclamped, constant), floor_divide(inner->least, constant)};
  }
  if (!inner) return std::nullopt;
  return Clamped{inner->unclamped * term.coefficient + dim.offset(), inner->least * term.coefficient + dim.offset()};
}

// Whether `part` is min(whole, limit) with a limit above 1, as where a table of positions is cut to a sequence's
// length. One is then 1 only if the other is.
bool is_capped(const Dim& part, const Dim& whole) {
  const Atom* atom = part.as_atom();
  if (atom == nullptr || atom->kind != Atom::Kind::min) return false;
  const Dim& a = atom->operands[0];
  const Dim& b = atom->operands[1];
  return (a == whole && b.low() > 1) || (b == whole && a.low() > 1);
}

}  // namespace

Dim floor_divide(const Dim& a, const Dim& b) {
  if (a.is_constant() && b.is_constant()) return floor_quotient(a.offset(), b.offset());
  if (b == 0 || a == 0) return 0;
  if (b.is_constant())
    return b.offset() < 0 ? divide_by_constant(-a, (-b).offset()) : divide_by_constant(a, b.offset());
  if (below(a, b)) return 0;
  // Cancelling is wrong only where b is 0. A size that is divided by 0 has no meaning, and a loop over 0 never runs.
  const auto [whole, rest] = divide_polynomials(a, b);
  if (rest == 0 || below(rest, b)) return whole;
  return make_quotient(a, b);
}

bool cancels_divisor(const Dim& a, const Dim& b) {
  if (b.is_constant() || provably_different(b, 0)) return false;
  const Dim quotient = floor_divide(a, b);
  const Atom* atom = quotient.as_atom();
  return quotient != 0 && (atom == nullptr || atom->kind != Atom::Kind::floor_divide || atom->operands[1] != b);
}

Dim ceil_divide(const Dim& a, const Dim& b) { return floor_divide(a + b - 1, b); }
Dim modulo(const Dim& a, const Dim& b) { return a - floor_divide(a, b) * b; }

Dim min(const Dim& a, const Dim& b) {
  if (provably_less_equal(a, b)) return a;
  if (provably_less_equal(b, a)) return b;
  return make_atom(Atom::Kind::min, a, b, std::min(a.low(), b.low()), std::min(a.high(), b.high()));
}

Dim max(const Dim& a, const Dim& b) {
  if (provably_less_equal(b, a)) return a;
  if (provably_less_equal(a, b)) return b;
  if (a.is_constant()) return max(b, a);
  // Each unpadded window clamps its size at 0, and only the last clamp counts: max(max(n - 2, 0) - 2, 0) is max(n - 4,
  // 0).
  if (const auto clamped = b.is_constant() ? as_clamped(a) : std::nullopt;
      clamped && clamped->least.value() <= b.value())
    return max(clamped->unclamped, b);
  return make_atom(Atom::Kind::max, a, b, std::max(a.low(), b.low()), std::max(a.high(), b.high()));
}

Dim broadcast_size(const Dim& a, const Dim& b) {
  if (b == 1 || broadcast_includes(a, b) || is_capped(b, a)) return a;
  if (a == 1 || broadcast_includes(b, a) || is_capped(a, b)) return b;
  if (b.is_constant() && !a.is_constant()) return b;
  if (provably_different(a, 1)) return a;
  if (provably_different(b, 1)) return b;
  return make_atom(Atom::Kind::broadcast, a, b, std::min(a.low(), b.low()), std::max(a.high(), b.high()));
}

}  // namespace ingot
