// Operators on tensors of strings. Patterns are in RE2's syntax.
#pragma once

#include "compiler/ir/builder.h"

namespace ingot::ops {

inline constexpr std::string_view kWhiteSpace = "[\\t-\\r ]+";

Value text_scalar(Builder& builder, const std::string& text);

// A comparison, or `add`, which joins. The two are broadcast.
Value combine_strings(Builder& builder, Fn function, Value a, Value b);
Value change_case(Builder& builder, Value x, bool to_upper, bool only_ascii = false);
Value full_match(Builder& builder, Value x, const std::string& pattern);
Value replace_matches(Builder& builder, Value x, const std::string& pattern, Value with, bool takes_all = true);

// Each string's hash modulo `buckets`, as i64. It is FarmHash's fingerprint, or with a key of two words, SipHash.
Value hash_into_buckets(Builder& builder, Value x, std::int64_t buckets, const Ints& key = {});

struct Cutting {
  std::string pattern;
  bool keeps_matches = false;   // Or else what lies between them.
  std::int64_t most_cuts = -1;  // After that many pieces, the rest is one.
  std::int64_t shortest = 0;    // A piece of fewer characters is dropped.

  // As Python's str.split, where no separator means runs of white space.
  static Cutting at(const std::string& separator, std::int64_t most_cuts = -1);
  Ints settings() const { return {keeps_matches ? 1 : 0, most_cuts, shortest}; }
};

// The pieces of all the strings in turn. Their number is a new symbol, with a default bound.
struct Pieces {
  Value values;
  Value counts;         // i64, in the strings' shape.
  Value rows, columns;  // For each piece, its string's place among them all, and its own place in that.
};
Pieces cut_into_pieces(Builder& builder, Value x, const Cutting& cutting, const std::string& size_hint);

// For `rows` that ascend below `count`: how many each has, and each one's place among those of its row.
Value row_lengths(Builder& builder, Value rows, const Dim& count);
Value places_in_rows(Builder& builder, Value rows, Value lengths);
Value rows_of_lengths(Builder& builder, Value lengths, const Dim& total);  // The inverse of the first.
// The most of those lengths, as a new symbol with a default bound.
Dim longest_row(Builder& builder, Value lengths, const std::string& size_hint);

// The pieces along a new last axis, which is as long as the most that any has, and their counts.
Values split_strings(Builder& builder, Value x, const Cutting& cutting, const std::string& size_hint,
                     const std::string& padding = {});

}  // namespace ingot::ops
