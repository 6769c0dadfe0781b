// Symbolic integers: tensor sizes, and the index arithmetic inside kernels. A Dim is kept as a canonical sum of
// products, so equal polynomials compare equal with ==. Two Dims that differ may still be equal at run time.
//
// Dims share their parts, and one that is small in memory can be exponentially long when written out. So a part that
// grows long gets a summary, and whatever walks a Dim either stops at a summary or visits that part only once.
#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace ingot {

// No axis is longer than this. It is the upper bound of a symbol that has no other.
inline constexpr std::int64_t kLargestSize = std::int64_t{1} << 40;
// The bound of a symbol that still waits for a declared one.
inline constexpr std::int64_t kProvisionalBound = kLargestSize - 1;

struct Atom;

// A coefficient times a sorted product of atoms.
struct Term {
  std::int64_t coefficient;
  std::vector<std::shared_ptr<const Atom>> factors;
};

class Dim {
 public:
  Dim(std::int64_t value = 0) : offset_(value) {}
  // An unknown with low <= value <= high. Within a graph, symbols of the same name are the same symbol.
  // A size that depends on data has its capacity as `high`, which may mention other symbols.
  static Dim symbol(std::string name, std::int64_t low = 0, const Dim& high = kLargestSize);
  static Dim from_terms(std::vector<Term> terms, std::int64_t offset);

  bool is_constant() const { return !terms_; }
  std::int64_t value() const;     // Throws an Error unless constant.
  const Atom* as_atom() const;    // Null unless this is exactly one atom.
  const Atom* as_symbol() const;  // Null unless this is exactly one symbol.

  // The value is offset() plus the sum of terms().
  std::int64_t offset() const { return offset_; }
  std::span<const Term> terms() const { return terms_ ? std::span<const Term>(*terms_) : std::span<const Term>(); }

  // Numeric bounds, saturating at the ends of int64.
  std::int64_t low() const;
  std::int64_t high() const;

  friend bool operator==(const Dim& a, const Dim& b);

 private:
  std::int64_t offset_;
  std::shared_ptr<const std::vector<Term>> terms_;
};

// What a polynomial cannot express.
struct Atom {
  enum class Kind : std::uint8_t { symbol, floor_divide, min, max, broadcast };
  Kind kind;
  std::string name;           // Of a symbol.
  std::vector<Dim> operands;  // A symbol has one, its upper bound; the others have two.
  std::int64_t low;
  std::int64_t high;

  struct Summary {
    std::array<std::uint64_t, 2> fingerprint;  // Of the written form. Long atoms are compared by this alone.
    std::vector<Dim> symbols;
  };
  std::optional<Summary> summary;  // Only of a long atom.
  int length = 1;                  // The atoms in its written form, where a long one counts as one.
  int depth = 0;

  bool is_long() const { return summary.has_value(); }
};

Dim to_dim(const std::shared_ptr<const Atom>& atom);

// Arithmetic that overflows int64 throws an Error.
Dim operator+(const Dim& a, const Dim& b);
Dim operator-(const Dim& a, const Dim& b);
Dim operator-(const Dim& a);
Dim operator*(const Dim& a, const Dim& b);
Dim floor_divide(const Dim& a, const Dim& b);  // Python's //, and 0 where b is 0.
// Whether floor_divide cancels a `b` that may be 0, as in n * m // m. Its result then holds only where b is not.
bool cancels_divisor(const Dim& a, const Dim& b);
Dim ceil_divide(const Dim& a, const Dim& b);  // For positive b.
Dim modulo(const Dim& a, const Dim& b);       // a - a // b * b
Dim min(const Dim& a, const Dim& b);
Dim max(const Dim& a, const Dim& b);
Dim broadcast_size(const Dim& a,
                   const Dim& b);  // b if a is 1, else a. The two must broadcast. Written broadcast(a, b).

// A total order on the written form, for sorting and for map keys. It says nothing about values.
std::strong_ordering compare(const Dim& a, const Dim& b);
std::strong_ordering compare(const Atom& a, const Atom& b);
struct DimOrder {
  bool operator()(const Dim& a, const Dim& b) const { return compare(a, b) < 0; }
};

// True only if it holds for every value of the symbols. False means unknown.
bool provably_less_equal(const Dim& a, const Dim& b);
bool provably_different(const Dim& a, const Dim& b);

// Values of symbols, by name.
using Sizes = std::map<std::string, std::int64_t, std::less<>>;
std::int64_t evaluate(const Dim& dim, const Sizes& sizes);

// Replaces each symbol for which `replacement` returns something, and simplifies again.
Dim substitute(const Dim& dim, const std::function<std::optional<Dim>(const Atom&)>& replacement);
Dim substitute(const Dim& dim, const std::string& name, const Dim& replacement);

// The distinct symbols in `dim`, not counting those that only appear in bounds.
std::vector<Dim> symbols_of(const Dim& dim);
bool mentions(const Dim& dim, const std::string& name);
bool mentions(const Atom& atom, const std::string& name);
// The atoms in the written form, where a long one counts as one.
std::int64_t written_length(const Dim& dim);

// The c for which dim = c * name + rest, with `name` in neither. Nothing if there is no such c.
std::optional<Dim> linear_coefficient(const Dim& dim, const std::string& name);

// An upper bound on `dim` in which no symbol satisfies `eliminate`.
Dim upper_bound(const Dim& dim, const std::function<bool(const Atom&)>& eliminate);

// How a format writes the parts of a Dim that it names.
struct Spelling {
  std::function<std::string(const std::string& name)> symbol;
  std::function<std::string(const Dim& atom)> long_atom;
};
// As in text graphs: "(n + 3) // 4 * 4". By default a long atom is cut short, as "<from n, m>".
std::string to_string(const Dim& dim, const Spelling& spelling = {});
// The atom's own operation, even if it is long.
std::string to_string(const Atom& atom, const Spelling& spelling);

}  // namespace ingot
