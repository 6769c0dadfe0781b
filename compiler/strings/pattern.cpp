// Thompson's construction gives a program, and each list of its places that can be reached together is one state.
// Characters that no set tells apart form a class. An assertion needs the next character, so a match is known one
// character late.
#include "compiler/strings/pattern.h"

#include <algorithm>
#include <map>
#include <mutex>
#include <set>

#include "compiler/strings/syntax.h"
#include "compiler/support/error.h"
#include "runtime/text/pattern.h"

namespace ingot::strings {
namespace {

namespace rt = ingot_runtime;

constexpr std::size_t kMostInstructions = 20000, kMostEntries = 1 << 20;
constexpr std::int64_t kMostWork = 100'000'000;

[[noreturn]] void fail_on_size() {
  throw Error("a pattern is too complex to compile ahead of time", "repeat fewer times, or use several patterns");
}

bool holds(Regex::Place place, int before, int after) {
  switch (place) {
    case Regex::Place::text_start:
      return before == rt::kEdge;
    case Regex::Place::text_end:
      return after == rt::kEdge;
    case Regex::Place::line_start:
      return before <= rt::kLineBreak;
    case Regex::Place::line_end:
      return after <= rt::kLineBreak;
    default:
      return ((before == rt::kWordCharacter) != (after == rt::kWordCharacter)) == (place == Regex::Place::word_edge);
  }
}

class Automaton {
 public:
  Automaton(const Regex& regex, bool finds_longest) : finds_longest_(finds_longest) {
    const int start = compile(regex, kMatch);
    find_classes();
    for (int before = 0; before < 4; ++before) {
      const std::int64_t row = row_for({start}, before);
      table[rt::kStarts + before] = row;
    }
    while (!waiting_.empty()) {
      const auto state = waiting_.back();
      waiting_.pop_back();
      fill_row(state->first.first, state->first.second, state->second);
    }
  }

  Ints table = Ints(rt::kRanges);

 private:
  // One with no `test` is a choice, which prefers `next`.
  struct Instruction {
    const Regex* test;
    int next, other;
  };
  using Places = std::vector<int>;
  using States = std::map<std::pair<Places, int>, std::int64_t>;
  static constexpr int kMatch = 0;

  void spend(std::size_t work) {
    work_ += static_cast<std::int64_t>(work);
    if (work_ > kMostWork) fail_on_size();
  }

  int add(const Instruction& instruction) {
    if (program_.size() > kMostInstructions) fail_on_size();
    program_.push_back(instruction);
    return static_cast<int>(program_.size()) - 1;
  }

  // Returns where it starts, given where to go on.
  int compile(const Regex& regex, int next) {
    spend(100);
    if (regex.kind == Regex::Kind::characters || regex.kind == Regex::Kind::assertion) {
      has_assertions_ = has_assertions_ || regex.kind == Regex::Kind::assertion;
      return add({&regex, next, 0});
    }
    if (regex.kind == Regex::Kind::repeat) return compile_repeat(regex, next);
    int start = regex.kind == Regex::Kind::sequence ? next : -1;
    for (auto part = regex.parts.rbegin(); part != regex.parts.rend(); ++part) {
      const int own = compile(*part, regex.kind == Regex::Kind::sequence ? start : next);
      start = regex.kind == Regex::Kind::sequence || start < 0 ? own : add({nullptr, own, start});
    }
    return start;
  }

  int compile_repeat(const Regex& regex, int next) {
    const auto either = [&](int again) {
      return regex.is_greedy ? Instruction{nullptr, again, next} : Instruction{nullptr, next, again};
    };
    int start = next, needed = regex.least;
    if (regex.most < 0) {
      const int loop = add({});
      start = compile(regex.parts[0], loop);
      program_[loop] = either(start);
      if (needed-- == 0) start = add(either(start));
    }
    for (int i = regex.least; i < regex.most; ++i) start = add(either(compile(regex.parts[0], start)));
    for (; needed > 0; --needed) start = compile(regex.parts[0], start);
    return start;
  }

  static bool has(const CharacterSet& set, std::int32_t code) {
    const auto range = std::ranges::lower_bound(set, code, {}, &CharacterSet::value_type::second);
    return range != set.end() && range->first <= code;
  }

  void find_classes() {
    std::set<CharacterSet> sets;
    std::set<std::int32_t> starts;
    for (std::int32_t code = 0; code <= 128; ++code) starts.insert(code);
    for (const Instruction& instruction : program_) {
      if (instruction.test == nullptr || !sets.insert(instruction.test->characters).second) continue;
      for (const auto& [first, last] : instruction.test->characters) starts.insert({first, last + 1});
    }
    starts.erase(kLastCharacter + 1);
    spend(sets.size() * starts.size());
    std::map<std::vector<bool>, std::int64_t> classes;
    Ints firsts, ranges;
    for (const std::int32_t code : starts) {
      std::vector<bool> marks = {has_assertions_ && code == '\n',
                                 has_assertions_ && rt::neighbour_of(code) == rt::kWordCharacter};
      for (const CharacterSet& set : sets) marks.push_back(has(set, code));
      const auto [entry, is_new] = classes.try_emplace(marks, classes.size());
      if (is_new) examples_.push_back(code);
      if (code < 128) table[rt::kAsciiClasses + code] = entry->second;
      if (code < 128 || (!ranges.empty() && ranges.back() == entry->second)) continue;
      firsts.push_back(code);
      ranges.push_back(entry->second);
    }
    table[rt::kClassCount] = std::ssize(examples_);
    table[rt::kRangeCount] = std::ssize(ranges);
    for (const Ints* more : {&firsts, &ranges}) table.insert(table.end(), more->begin(), more->end());
  }

  std::int64_t row_for(Places places, int before) {
    if (places.empty()) return 0;
    if (finds_longest_) std::ranges::sort(places);
    const auto [state, is_new] = states_.try_emplace({std::move(places), has_assertions_ ? before : 0}, table.size());
    if (!is_new) return state->second;
    if (table.size() > kMostEntries) fail_on_size();
    table.resize(table.size() + examples_.size() + 1);
    waiting_.emplace_back(state);
    return state->second;
  }

  // The instructions that read a character next, in order of preference, and whether there is a match.
  std::pair<Places, bool> follow(const Places& places, int before, int after) {
    Places readers, pending(places.rbegin(), places.rend());
    std::set<int> seen;
    bool is_match = false;
    while (!pending.empty() && (finds_longest_ || !is_match)) {
      const int place = pending.back();
      const Instruction& instruction = program_[place];
      pending.pop_back();
      spend(10);
      if (!seen.insert(place).second) continue;
      if (place == kMatch) {
        is_match = true;
      } else if (instruction.test == nullptr) {
        pending.insert(pending.end(), {instruction.other, instruction.next});
      } else if (instruction.test->kind == Regex::Kind::characters) {
        readers.push_back(place);
      } else if (holds(instruction.test->place, before, after)) {
        pending.push_back(instruction.next);
      }
    }
    return {readers, is_match};
  }

  void fill_row(const Places& places, int before, std::int64_t row) {
    std::vector<std::pair<Places, bool>> followed;
    followed.reserve(4);
    for (int after = 0; after < 4; ++after) followed.push_back(follow(places, before, after));
    table[row + std::ssize(examples_)] = followed[rt::kEdge].second ? 1 : 0;
    for (std::size_t each = 0; each < examples_.size(); ++each) {
      const int after = rt::neighbour_of(examples_[each]);
      const auto& [readers, is_match] = followed[after];
      Places next;
      for (const int place : readers) {
        spend(1 + next.size() / 8);
        if (has(program_[place].test->characters, examples_[each]) &&
            std::ranges::count(next, program_[place].next) == 0)
          next.push_back(program_[place].next);
      }
      const std::int64_t entry = 2 * row_for(std::move(next), after) + (is_match ? 1 : 0);
      table[row + each] = entry;
    }
  }

  bool finds_longest_, has_assertions_ = false;
  std::vector<Instruction> program_ = {{}};
  std::vector<std::int32_t> examples_;  // A character of each class.
  States states_;
  std::vector<States::const_iterator> waiting_;
  std::int64_t work_ = 0;
};

}  // namespace

Array compile_pattern(const std::string& pattern, bool finds_longest) {
  // A node's type is checked again by each pass.
  static std::mutex mutex;
  static std::map<std::pair<std::string, bool>, Array> compiled;
  const std::lock_guard lock(mutex);
  if (const auto found = compiled.find({pattern, finds_longest}); found != compiled.end()) return found->second;
  const Ints table = Automaton(parse_regex(pattern), finds_longest).table;
  return compiled[{pattern, finds_longest}] = Array::from_integers(DType::i32, {std::ssize(table)}, table);
}

}  // namespace ingot::strings
