// The canonical form of a Dim: its ring operations, order and evaluation.
#include "compiler/ir/dim.h"

#include <xxhash.h>

#include <algorithm>

#include "compiler/ir/dim_detail.h"
#include "compiler/support/error.h"

namespace ingot {
namespace {

using Factors = std::vector<std::shared_ptr<const Atom>>;

[[noreturn]] void overflow() { fail("a size overflows 64 bits"); }

std::int64_t checked_add(std::int64_t a, std::int64_t b) {
  std::int64_t result = 0;
  if (__builtin_add_overflow(a, b, &result)) overflow();
  return result;
}

std::int64_t checked_multiply(std::int64_t a, std::int64_t b) {
  std::int64_t result = 0;
  if (__builtin_mul_overflow(a, b, &result)) overflow();
  return result;
}

// Higher degrees first, which makes this a monomial order, as polynomial division needs.
std::strong_ordering compare_factors(const Factors& a, const Factors& b) {
  if (a.size() != b.size()) return b.size() <=> a.size();
  for (std::size_t i = 0; i < a.size(); ++i) {
    if (const auto order = compare(*a[i], *b[i]); order != 0) return order;
  }
  return std::strong_ordering::equal;
}

Dim rebuild(Atom::Kind kind, const Dim& a, const Dim& b) {
  switch (kind) {
    case Atom::Kind::floor_divide:
      return floor_divide(a, b);
    case Atom::Kind::min:
      return min(a, b);
    case Atom::Kind::max:
      return max(a, b);
    default:
      return broadcast_size(a, b);
  }
}

void collect_symbols(const Dim& dim, std::vector<Dim>& symbols) {
  const auto add = [&](const Dim& symbol) {
    if (std::find(symbols.begin(), symbols.end(), symbol) == symbols.end()) symbols.push_back(symbol);
  };
  for (const Term& term : dim.terms()) {
    for (const auto& atom : term.factors) {
      if (atom->kind == Atom::Kind::symbol) {
        add(to_dim(atom));
      } else if (atom->is_long()) {
        std::ranges::for_each(atom->summary->symbols, add);
      } else {
        for (const Dim& operand : atom->operands) collect_symbols(operand, symbols);
      }
    }
  }
}

// Up to this length an atom is cheap to walk, and can be read in a message.
constexpr int kLongestPlainAtom = 32;
// Multiplying sums out can double a polynomial at each step.
constexpr std::int64_t kMostTerms = 10'000;
// Every walk recurses.
constexpr int kDeepestAtom = 4'000;

void require_modest(bool modest, std::string_view what, std::int64_t limit) {
  if (modest) return;
  throw Error(fmt::format("a size is an expression of more than {} {}", limit, what),
              "fix the open sizes that it comes from, with " + option(Option::shape) + " or " + option(Option::dim));
}

std::array<std::uint64_t, 2> fingerprint_of(const Atom& atom) {
  const auto counted = [](const std::string& name) { return fmt::format("${}:{}", name.size(), name); };
  const auto hashed = [](const Dim& part) {
    const auto [first, second] = part.as_atom()->summary->fingerprint;
    return fmt::format("#{:x}.{:x}", first, second);
  };
  const std::string text = to_string(atom, {counted, hashed});
  const XXH128_hash_t hash = XXH3_128bits(text.data(), text.size());
  return {hash.high64, hash.low64};
}

struct Substitution {
  const std::function<std::optional<Dim>(const Atom&)>& replacement;
  AtomResults done;

  Dim apply(const Dim& dim) {
    Dim sum = dim.offset();
    for (const Term& term : dim.terms()) {
      Dim product = term.coefficient;
      for (const auto& atom : term.factors) product = product * apply(atom);
      sum = sum + product;
    }
    return sum;
  }

  Dim apply(const std::shared_ptr<const Atom>& atom) {
    if (atom->kind == Atom::Kind::symbol) {
      const std::optional<Dim> replaced = replacement(*atom);
      return replaced ? *replaced : to_dim(atom);
    }
    if (atom->is_long()) {
      if (const auto found = done.find(atom.get()); found != done.end()) return found->second;
      const auto is_replaced = [&](const Dim& symbol) { return replacement(*symbol.as_symbol()).has_value(); };
      if (std::ranges::none_of(atom->summary->symbols, is_replaced)) return to_dim(atom);
    }
    const Dim first = apply(atom->operands[0]);
    Dim result = rebuild(atom->kind, first, apply(atom->operands[1]));
    if (atom->is_long()) done.emplace(atom.get(), result);
    return result;
  }
};

}  // namespace

std::strong_ordering compare(const Atom& a, const Atom& b) {
  if (&a == &b) return std::strong_ordering::equal;
  if (a.kind != b.kind) return a.kind <=> b.kind;
  if (a.kind == Atom::Kind::symbol) return a.name <=> b.name;
  if (a.is_long() != b.is_long()) return a.is_long() <=> b.is_long();
  if (a.is_long()) return a.summary->fingerprint <=> b.summary->fingerprint;
  const auto order = compare(a.operands[0], b.operands[0]);
  return order != 0 ? order : compare(a.operands[1], b.operands[1]);
}

std::int64_t written_length(const Dim& dim) {
  std::int64_t count = 0;
  for (const Term& term : dim.terms()) {
    for (const auto& atom : term.factors) count += atom->is_long() ? 1 : atom->length;
  }
  return count;
}

void measure(Atom& atom) {
  const std::int64_t length = 1 + written_length(atom.operands[0]) + written_length(atom.operands[1]);
  require_modest(length <= kMostTerms, "terms", kMostTerms);
  atom.length = static_cast<int>(length);
  for (const Dim& operand : atom.operands) {
    for (const Term& term : operand.terms()) {
      for (const auto& inner : term.factors) atom.depth = std::max(atom.depth, inner->depth + 1);
    }
  }
  require_modest(atom.depth <= kDeepestAtom, "nested steps", kDeepestAtom);
  if (atom.length <= kLongestPlainAtom) return;
  Atom::Summary summary{fingerprint_of(atom)};
  for (const Dim& operand : atom.operands) collect_symbols(operand, summary.symbols);
  atom.summary = std::move(summary);
}

Dim to_dim(const Term& term) { return Dim::from_terms({term}, 0); }
Dim to_dim(const std::shared_ptr<const Atom>& atom) { return to_dim(Term{1, {atom}}); }

Dim Dim::symbol(std::string name, std::int64_t low, const Dim& high) {
  return to_dim(
      std::make_shared<const Atom>(Atom{Atom::Kind::symbol, std::move(name), {high}, low, std::max(low, high.high())}));
}

Dim Dim::from_terms(std::vector<Term> terms, std::int64_t offset) {
  for (Term& term : terms) {
    std::sort(term.factors.begin(), term.factors.end(),
              [](const auto& a, const auto& b) { return compare(*a, *b) < 0; });
  }
  std::sort(terms.begin(), terms.end(),
            [](const Term& a, const Term& b) { return compare_factors(a.factors, b.factors) < 0; });
  Dim result = offset;
  std::vector<Term> merged;
  for (Term& term : terms) {
    if (term.factors.empty()) {
      result.offset_ = checked_add(result.offset_, term.coefficient);
    } else if (!merged.empty() && compare_factors(merged.back().factors, term.factors) == 0) {
      merged.back().coefficient = checked_add(merged.back().coefficient, term.coefficient);
    } else {
      merged.push_back(std::move(term));
    }
  }
  std::erase_if(merged, [](const Term& term) { return term.coefficient == 0; });
  if (!merged.empty()) result.terms_ = std::make_shared<const std::vector<Term>>(std::move(merged));
  return result;
}

std::int64_t Dim::value() const {
  if (!is_constant()) {
    const std::string name = symbols_of(*this).front().as_symbol()->name;
    throw Error(fmt::format("the size {} must be known when compiling", to_string(*this)),
                "fix it with " + option(Option::dim, name, "N"));
  }
  return offset_;
}

const Atom* Dim::as_atom() const {
  if (offset_ != 0 || terms().size() != 1) return nullptr;
  const Term& term = terms().front();
  return term.coefficient == 1 && term.factors.size() == 1 ? term.factors.front().get() : nullptr;
}

const Atom* Dim::as_symbol() const {
  const Atom* atom = as_atom();
  return atom != nullptr && atom->kind == Atom::Kind::symbol ? atom : nullptr;
}

bool operator==(const Dim& a, const Dim& b) { return compare(a, b) == 0; }

std::strong_ordering compare(const Dim& a, const Dim& b) {
  const auto left = a.terms(), right = b.terms();
  if (left.size() != right.size()) return right.size() <=> left.size();
  for (std::size_t i = 0; i < left.size() && left.data() != right.data(); ++i) {
    if (const auto order = compare_factors(left[i].factors, right[i].factors); order != 0) return order;
    if (left[i].coefficient != right[i].coefficient) return left[i].coefficient <=> right[i].coefficient;
  }
  return a.offset() <=> b.offset();
}

Dim operator+(const Dim& a, const Dim& b) {
  const std::int64_t offset = checked_add(a.offset(), b.offset());
  if (a.is_constant() && b.is_constant()) return offset;
  std::vector<Term> terms(a.terms().begin(), a.terms().end());
  terms.insert(terms.end(), b.terms().begin(), b.terms().end());
  return Dim::from_terms(std::move(terms), offset);
}

Dim operator-(const Dim& a) { return a * -1; }
Dim operator-(const Dim& a, const Dim& b) { return a + -b; }

Dim operator*(const Dim& a, const Dim& b) {
  const std::int64_t offset = checked_multiply(a.offset(), b.offset());
  if (a.is_constant() && b.is_constant()) return offset;
  if (!a.is_constant() && !b.is_constant()) {
    // Each term of one is written out once for every term of the other.
    const auto factors = [](const Dim& dim) {
      std::int64_t count = 0;
      for (const Term& term : dim.terms()) count += std::ssize(term.factors);
      return count;
    };
    const std::int64_t length = factors(a) * (std::ssize(b.terms()) + 1) + factors(b) * (std::ssize(a.terms()) + 1);
    require_modest(length <= kMostTerms, "terms", kMostTerms);
  }
  std::vector<Term> terms;
  for (const Term& left : a.terms()) {
    if (b.offset() != 0) terms.push_back({checked_multiply(left.coefficient, b.offset()), left.factors});
    for (const Term& right : b.terms()) {
      Term& product = terms.emplace_back(Term{checked_multiply(left.coefficient, right.coefficient), left.factors});
      product.factors.insert(product.factors.end(), right.factors.begin(), right.factors.end());
    }
  }
  for (const Term& right : b.terms()) {
    if (a.offset() != 0) terms.push_back({checked_multiply(right.coefficient, a.offset()), right.factors});
  }
  return Dim::from_terms(std::move(terms), offset);
}

std::int64_t evaluate(const Dim& dim, const Sizes& sizes) {
  const auto look_up = [&](const Atom& symbol) -> std::optional<Dim> {
    const auto found = sizes.find(symbol.name);
    return found != sizes.end() ? std::optional<Dim>(found->second) : std::nullopt;
  };
  return dim.is_constant() ? dim.offset() : substitute(dim, look_up).value();
}

Dim substitute(const Dim& dim, const std::function<std::optional<Dim>(const Atom&)>& replacement) {
  return Substitution{replacement}.apply(dim);
}

Dim substitute(const Dim& dim, const std::string& name, const Dim& replacement) {
  if (!mentions(dim, name)) return dim;
  return substitute(
      dim, [&](const Atom& symbol) { return symbol.name == name ? std::optional(replacement) : std::nullopt; });
}

std::vector<Dim> symbols_of(const Dim& dim) {
  std::vector<Dim> symbols;
  collect_symbols(dim, symbols);
  return symbols;
}

bool mentions(const Atom& atom, const std::string& name) {
  if (atom.kind == Atom::Kind::symbol) return atom.name == name;
  const std::vector<Dim>& parts = atom.is_long() ? atom.summary->symbols : atom.operands;
  return std::ranges::any_of(parts, [&](const Dim& part) { return mentions(part, name); });
}

bool mentions(const Dim& dim, const std::string& name) {
  for (const Term& term : dim.terms()) {
    for (const auto& atom : term.factors) {
      if (mentions(*atom, name)) return true;
    }
  }
  return false;
}

std::optional<Dim> linear_coefficient(const Dim& dim, const std::string& name) {
  std::vector<Term> coefficient;
  for (const Term& term : dim.terms()) {
    Term rest{term.coefficient, {}};
    for (const auto& atom : term.factors) {
      if (!mentions(*atom, name)) {
        rest.factors.push_back(atom);
      } else if (atom->kind != Atom::Kind::symbol) {
        return std::nullopt;
      }
    }
    const std::size_t degree = term.factors.size() - rest.factors.size();
    if (degree > 1) return std::nullopt;
    if (degree == 1) coefficient.push_back(std::move(rest));
  }
  return Dim::from_terms(std::move(coefficient), 0);
}

}  // namespace ingot
