// Matching by a deterministic automaton, which compiler/strings/pattern.h makes of a regular expression.
#pragma once

#include "text.h"

namespace ingot_runtime {
namespace {

// A table of i32 has these, the first character and the class of each range past ASCII, and then a row for each state.
// A row has an entry for each class and for the end: twice the place of the next row, plus 1 if there is a match before
// that character. Place 0 means that no match can follow.
enum PatternField : unsigned char {
  kClassCount,
  kRangeCount,
  kStarts,
  kAsciiClasses = kStarts + 4,
  kRanges = kAsciiClasses + 128
};

// What comes before or after a place, which is all that an assertion can see.
enum Neighbour : unsigned char { kEdge, kLineBreak, kWordCharacter, kOtherCharacter };

constexpr Neighbour neighbour_of(int32_t code) {
  const bool is_letter = (code | 32) >= 'a' && (code | 32) <= 'z';
  return code == '\n'                                               ? kLineBreak
         : is_letter || code == '_' || (code >= '0' && code <= '9') ? kWordCharacter
                                                                    : kOtherCharacter;
}

struct Pattern {
  const int32_t* table;

  int32_t entry(Index place) const { return element_at<int32_t>(table, place); }

  // The end of the match that starts at `at`, or -1.
  Index match_end(Text text, Index at) const {
    const Index ranges = entry(kRangeCount);
    Index end = -1;
    for (int32_t state = entry(kStarts + Index{at > 0 ? neighbour_of(text[at - 1]) : kEdge}); state != 0;) {
      if (at == text.size) return entry(state + entry(kClassCount)) % 2 != 0 ? at : end;
      const Index before = at;
      const int32_t code = next_character(text, at);
      const Index place =
          code < 128 ? kAsciiClasses + code : kRanges + ranges + floor_place(table + kRanges, ranges, code);
      const int32_t next = entry(state + entry(place));
      if (next % 2 != 0) end = before;
      state = next / 2;
    }
    return end;
  }

  // Calls visit(first, last) for each match in turn, while it returns true. One that is empty does not count right
  // after another.
  template <typename Visit>
  void for_each_match(Text text, Visit visit) const {
    for (Index at = 0, done = -1; at <= text.size;) {
      const Index end = match_end(text, at);
      if (end >= 0 && end != done) {
        if (!visit(at, end)) return;
        done = end;
      }
      if (end > at) {
        at = end;
      } else if (at == text.size) {
        return;
      } else {
        next_character(text, at);
      }
    }
  }
};

// How a string is cut into pieces.
struct Cutting {
  int64_t keeps_matches;  // Or else what lies between those that are not empty.
  int64_t most_cuts;      // After that many pieces, the rest is one. Negative for no limit.
  int64_t shortest;       // A piece of fewer characters is dropped.

  bool is_long_enough(Text piece) const {
    int64_t count = 0;
    for (Index at = 0; at < piece.size && count < shortest; ++count) next_character(piece, at);
    return count >= shortest;
  }

  // Calls visit(first, last) for each.
  template <typename Visit>
  void for_each_piece(Pattern pattern, Text text, Visit visit) const {
    Index start = 0;
    int64_t count = 0;
    pattern.for_each_match(text, [&](Index first, Index last) {
      if (first == last) return true;
      const Index from = keeps_matches != 0 ? first : start, to = keeps_matches != 0 ? last : first;
      if (is_long_enough(text.part(from, to))) {
        if (count++ == most_cuts) return false;
        visit(from, to);
      }
      start = last;
      return true;
    });
    if (keeps_matches == 0 && is_long_enough(text.part(start, text.size))) visit(start, text.size);
  }
};

}  // namespace
}  // namespace ingot_runtime
