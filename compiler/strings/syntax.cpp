#include "compiler/strings/syntax.h"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <map>

#include "compiler/support/error.h"
#include "compiler/support/text.h"

namespace ingot::strings {
namespace {

using Kind = Regex::Kind;
using Place = Regex::Place;

constexpr int kDeepestGroup = 100, kMostRepeats = 1000;
constexpr std::size_t kLongestPattern = 16384;

// From the two ends of each range.
CharacterSet ranges_in(std::string_view ends) {
  CharacterSet set;
  for (std::size_t i = 0; i < ends.size(); i += 2) set.emplace_back(ends[i], ends[i + 1]);
  return set;
}

std::optional<CharacterSet> named_class(std::string_view name) {
  using namespace std::string_view_literals;
  static const std::map<std::string_view, std::string_view> classes = {
      {"d", "09"},           {"s", "\t\n\f\r  "},   {"w", "09AZ__az"},   {"alnum", "09AZaz"},
      {"alpha", "AZaz"},     {"ascii", "\0\x7f"sv}, {"blank", "\t\t  "}, {"cntrl", "\0\x1f\x7f\x7f"sv},
      {"digit", "09"},       {"graph", "!~"},       {"lower", "az"},     {"print", " ~"},
      {"punct", "!/:@[`{~"}, {"space", "\t\r  "},   {"upper", "AZ"},     {"word", "09AZ__az"},
      {"xdigit", "09AFaf"}};
  const auto found = classes.find(name);
  return found == classes.end() ? std::nullopt : std::optional(ranges_in(found->second));
}

class RegexParser {
 public:
  explicit RegexParser(std::string_view pattern) : pattern_(pattern), rest_(pattern) {}

  Regex parse() {
    if (pattern_.size() > kLongestPattern) fail("a pattern may have {} bytes at most", kLongestPattern);
    Regex whole = choice(0);
    if (!rest_.empty()) refuse("a ) has no (");
    return whole;
  }

 private:
  struct Flags {
    bool ignores_case = false, by_lines = false, dot_takes_all = false, is_lazy = false;
  };

  [[noreturn]] void refuse(std::string_view problem) const {
    throw Error(fmt::format("cannot use the pattern '{}': {}, near byte {}", printable(pattern_.substr(0, 200)),
                            problem, pattern_.size() - rest_.size()),
                "write it in RE2's syntax");
  }

  bool take(std::string_view front) {
    if (!rest_.starts_with(front)) return false;
    rest_.remove_prefix(front.size());
    return true;
  }

  std::string_view take_until(std::string_view end) {
    const std::size_t length = rest_.find(end);
    if (length == std::string_view::npos) refuse(fmt::format("a {} is missing", end));
    return std::exchange(rest_, rest_.substr(length + end.size())).substr(0, length);
  }

  std::int32_t take_character() {
    if (rest_.empty()) refuse("it ends too soon");
    const auto [code, length] = first_character(rest_);
    if (length == 0) refuse("it is not UTF-8");
    rest_.remove_prefix(length);
    return static_cast<std::int32_t>(code);
  }

  CharacterSet as_flagged(CharacterSet set, bool is_negated = false) const {
    set = flags_.ignores_case ? in_any_case(std::move(set)) : tidied(std::move(set));
    return is_negated ? complement(set) : set;
  }
  static Regex one_of(CharacterSet set) { return {.kind = Kind::characters, .characters = std::move(set)}; }
  Regex literal(std::int32_t code) const { return one_of(as_flagged({{code, code}})); }

  Regex choice(int depth) {
    if (depth > kDeepestGroup) refuse("its groups are nested too deeply");
    Regex all{Kind::choice};
    do {
      Regex& sequence = all.parts.emplace_back();
      while (!rest_.empty() && rest_[0] != '|' && rest_[0] != ')') add_term(sequence.parts, depth);
    } while (take("|"));
    return all;
  }

  void add_term(std::vector<Regex>& terms, int depth) {
    const std::size_t before = terms.size();
    if (take_count()) refuse("there is nothing to repeat");
    if (take("\\Q")) {
      while (!rest_.empty() && !take("\\E")) terms.push_back(literal(take_character()));
    } else if (std::optional<Regex> next = take("(") ? group(depth) : atom()) {
      terms.push_back(std::move(*next));
    }
    const auto count = terms.size() > before ? take_count() : std::nullopt;
    if (!count) return;
    Regex repeat{
        .kind = Kind::repeat, .least = count->first, .most = count->second, .is_greedy = take("?") == flags_.is_lazy};
    repeat.parts.push_back(std::move(terms.back()));
    terms.back() = std::move(repeat);
  }

  // A brace that starts no count stands for itself.
  std::optional<std::pair<int, int>> take_count() {
    if (take("*")) return std::pair(0, -1);
    if (take("+")) return std::pair(1, -1);
    if (take("?")) return std::pair(0, 1);
    const std::string_view start = rest_;
    const auto number = [&]() -> int {
      unsigned value = kMostRepeats + 1;
      const std::size_t length = std::from_chars(rest_.data(), rest_.data() + rest_.size(), value).ptr - rest_.data();
      rest_.remove_prefix(length);
      return length > 0 ? static_cast<int>(std::min<unsigned>(value, kMostRepeats + 1)) : -1;
    };
    const int least = take("{") ? number() : -1, most = least >= 0 && take(",") ? number() : least;
    if (least < 0 || !take("}")) {
      rest_ = start;
      return std::nullopt;
    }
    if (std::max(least, most) > kMostRepeats || (most >= 0 && most < least)) refuse("a count is out of range");
    return std::pair(least, most);
  }

  // Nothing if it only sets flags.
  std::optional<Regex> group(int depth) {
    const Flags outer = flags_;
    if (take("?=") || take("?!") || take("?<=") || take("?<!")) refuse("it looks ahead or behind");
    if (take("?P<") || take("?<")) {
      take_until(">");
    } else if (take("?")) {
      for (bool is_set = true; !take(":");) {
        if (take(")")) return std::nullopt;
        is_set = !take("-") && is_set;
        bool* const flag = take("i")   ? &flags_.ignores_case
                           : take("m") ? &flags_.by_lines
                           : take("s") ? &flags_.dot_takes_all
                           : take("U") ? &flags_.is_lazy
                                       : nullptr;
        if (flag == nullptr) refuse("a flag is unknown");
        *flag = is_set;
      }
    }
    Regex inside = choice(depth + 1);
    if (!take(")")) refuse("a ) is missing");
    flags_ = outer;
    return inside;
  }

  Regex atom() {
    const std::pair<std::string_view, Place> assertions[] = {
        {"^", flags_.by_lines ? Place::line_start : Place::text_start},
        {"$", flags_.by_lines ? Place::line_end : Place::text_end},
        {"\\A", Place::text_start},
        {"\\z", Place::text_end},
        {"\\b", Place::word_edge},
        {"\\B", Place::no_word_edge}};
    for (const auto& [spelling, place] : assertions) {
      if (take(spelling)) return {.kind = Kind::assertion, .place = place};
    }
    if (take(".")) return one_of(complement(flags_.dot_takes_all ? CharacterSet() : ranges_in("\n\n")));
    if (take("[")) return one_of(bracketed());
    if (std::optional<CharacterSet> set = escaped_class()) return one_of(std::move(*set));
    return literal(member());
  }

  CharacterSet bracketed() {
    const bool is_negated = take("^");
    CharacterSet set;
    for (bool is_first = true; is_first || !take("]"); is_first = false) {
      std::optional<CharacterSet> more = escaped_class();
      if (!more && rest_.find(":]") != std::string_view::npos && take("[:")) {
        const bool is_outside = take("^");
        const std::string_view name = take_until(":]");
        if (more = name.size() > 1 ? named_class(name) : std::nullopt; !more) refuse("a class is unknown");
        more = as_flagged(*more, is_outside);
      } else if (!more) {
        const std::int32_t first = member(), last = !rest_.starts_with("-]") && take("-") ? member() : first;
        if (last < first) refuse("a range goes backwards");
        more = {{first, last}};
      }
      set.insert(set.end(), more->begin(), more->end());
    }
    return as_flagged(std::move(set), is_negated);
  }

  std::optional<CharacterSet> escaped_class() {
    if (rest_.size() < 2 || rest_[0] != '\\' || std::string_view("dDsSwWpP").find(rest_[1]) == std::string_view::npos)
      return std::nullopt;
    bool is_negated = rest_[1] < 'a';
    const std::string letter(1, static_cast<char>(rest_[1] | 32));
    rest_.remove_prefix(2);
    if (letter != "p") return as_flagged(*named_class(letter), is_negated);
    const bool is_long = take("{");
    if (is_long && take("^")) is_negated = !is_negated;
    const auto set =
        general_category(is_long ? std::string(take_until("}")) : std::string(1, static_cast<char>(take_character())));
    if (!set) refuse("\\p takes only general categories, such as L or Nd");
    return as_flagged(*set, is_negated);
  }

  // One character, which may be escaped.
  std::int32_t member() {
    if (!take("\\")) return take_character();
    const auto number = [&](std::string_view digits, int base) {
      std::uint32_t code = 0;
      const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), code, base);
      if (error != std::errc() || end != digits.data() + digits.size() || code > kLastCharacter)
        refuse("a code is not valid");
      return static_cast<std::int32_t>(code);
    };
    const auto cut = [&](std::size_t length) { return std::exchange(rest_, rest_.substr(length)).substr(0, length); };
    if (take("x{")) return number(take_until("}"), 16);
    if (rest_.size() >= 3 && take("x")) return number(cut(2), 16);
    const std::size_t octal = std::min({rest_.find_first_not_of("01234567"), rest_.size(), std::size_t{3}});
    if (octal > 1 || rest_.starts_with('0')) return number(cut(octal), 8);
    const std::int32_t code = take_character();
    if (code < 128 && std::isalnum(code) == 0) return code;
    const std::size_t control =
        code < 128 ? std::string_view("afnrtv").find(static_cast<char>(code)) : std::string_view::npos;
    if (control == std::string_view::npos) refuse("an escape is unknown, or refers to a group");
    return "\a\f\n\r\t\v"[control];
  }

  std::string_view pattern_, rest_;
  Flags flags_;
};

}  // namespace

Regex parse_regex(std::string_view pattern) { return RegexParser(pattern).parse(); }

std::string literal_pattern(std::string_view text) {
  std::string pattern;
  for (const char c : text)
    pattern.append(std::string_view("\\.+*?()|[]{}^$").find(c) != std::string_view::npos ? "\\" : "").push_back(c);
  return pattern;
}

}  // namespace ingot::strings
