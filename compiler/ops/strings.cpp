#include "compiler/ops/strings.h"

#include "compiler/ops/creation.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/lookup.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/reduction.h"
#include "compiler/ops/table.h"
#include "compiler/strings/syntax.h"

namespace ingot::ops {
namespace {

// Unless the user bounds them, all the strings have this many pieces each and some more between them, and the longest
// has no more than the last.
constexpr std::int64_t kUsualPieces = 256, kSparePieces = 16384, kLongestRow = 1024;

Dim bounded_size(Builder& builder, Value scalar, const std::string& hint, const Dim& usual) {
  if (scalar.known()) return scalar.known()->front();
  const Dim size = builder.new_size(hint, builder.has_range(hint) ? std::nullopt : std::optional(usual));
  builder.add_node(op::BindSize{size}, {scalar});
  return size;
}

}  // namespace

Value text_scalar(Builder& builder, const std::string& text) { return builder.constant(Array::from_texts({}, {text})); }

Value combine_strings(Builder& builder, Fn function, Value a, Value b) {
  if (a.dtype() != b.dtype())
    fail("{} cannot mix {} and {}", name_of(function), to_string(a.type()), to_string(b.type()));
  if (function != Fn::add && !is_comparison(function)) fail("{} does not take strings", name_of(function));
  const Value result =
      builder.add(op::Strings{function == Fn::add ? "join" : "compare"}, broadcast_arrays(builder, {a, b}));
  return function == Fn::add ? result : elementwise(builder, function, {result, 0});
}

Value change_case(Builder& builder, Value x, bool to_upper, bool only_ascii) {
  return builder.add(op::Strings{"change_case", {}, {to_upper ? 1 : 0, only_ascii ? 1 : 0}}, {x});
}

Value full_match(Builder& builder, Value x, const std::string& pattern) {
  return builder.add(op::Strings{"matches", pattern}, {x});
}

Value replace_matches(Builder& builder, Value x, const std::string& pattern, Value with, bool takes_all) {
  return builder.add(op::Strings{"replace", pattern, {takes_all ? 1 : 0}}, broadcast_arrays(builder, {x, with}));
}

Value hash_into_buckets(Builder& builder, Value x, std::int64_t buckets, const Ints& key) {
  if (buckets < 1) fail("there cannot be {} buckets", buckets);
  if (!key.empty() && key.size() != 2) fail("a hash's key is two integers, not {}", key.size());
  Ints parts;
  for (const std::int64_t word : key) parts.insert(parts.end(), {word & 0xffffffff, word >> 32 & 0xffffffff});
  const Value hashes = builder.add(op::Strings{key.empty() ? "fingerprint" : "sip_hash", {}, parts}, {x});
  const Value count = builder.constant(Array::from_integers(DType::u64, {}, {buckets}));
  return builder.cast(builder.map(Fn::remainder, {hashes, count}), DType::i64);
}

Cutting Cutting::at(const std::string& separator, std::int64_t most_cuts) {
  if (separator.empty()) return {std::string(kWhiteSpace), false, most_cuts, 1};
  return {strings::literal_pattern(separator), false, most_cuts};
}

Value row_lengths(Builder& builder, Value rows, const Dim& count) {
  return scatter(builder, zeros(builder, {count}, DType::i64), builder.size(1), {rows}, 0, Fn::add);
}

Value places_in_rows(Builder& builder, Value rows, Value lengths) {
  const Value starts = cumulative(builder, Fn::add, lengths, 0, true);
  return subtract(builder, positions(builder, rows.shape()[0]), take(builder, starts, rows, 0));
}

Value rows_of_lengths(Builder& builder, Value lengths, const Dim& total) {
  const Value ended = row_lengths(builder, cumulative(builder, Fn::add, lengths, 0), total + 1);
  return narrow(builder, cumulative(builder, Fn::add, ended, 0), 0, 0, total);
}

Dim longest_row(Builder& builder, Value lengths, const std::string& size_hint) {
  const Value most = maximum(builder, reduce(builder, Fn::maximum, flatten(builder, lengths), {0}, false), 0);
  return bounded_size(builder, most, size_hint + "_longest", kLongestRow);
}

Pieces cut_into_pieces(Builder& builder, Value x, const Cutting& cutting, const std::string& size_hint) {
  const Value counts = builder.add(op::Strings{"count_pieces", cutting.pattern, cutting.settings()}, {x});
  const Value lengths = flatten(builder, counts);
  const Dim total = bounded_size(builder, sum(builder, lengths, {0}, false), size_hint + "_pieces",
                                 lengths.shape()[0] * kUsualPieces + kSparePieces);
  const Value rows = rows_of_lengths(builder, lengths, total);
  return {builder.add(op::Strings{"pieces", cutting.pattern, cutting.settings(), total}, {x}), counts, rows,
          places_in_rows(builder, rows, lengths)};
}

Values split_strings(Builder& builder, Value x, const Cutting& cutting, const std::string& size_hint,
                     const std::string& padding) {
  const Pieces pieces = cut_into_pieces(builder, x, cutting, size_hint);
  Shape shape = x.shape();
  shape.push_back(longest_row(builder, pieces.counts, size_hint));
  const Value blank = full(builder, {element_count(x.shape()), shape.back()}, text_scalar(builder, padding));
  return {builder.reshape(scatter(builder, blank, pieces.values, {pieces.rows, pieces.columns}, 0), shape),
          pieces.counts};
}

}  // namespace ingot::ops

namespace ingot::table {

void add_string_operators(Table& table) {
  table.add("string_function", "What the operators on strings become: prefer those",
            {input_list("inputs", Literal::own), required("function", Kind::text), required("pattern", Kind::text),
             required("settings", Kind::integers), required("size", Kind::size)},
            [](Builder& builder, Inputs in, Settings at) { return builder.add(Op::strings, in, at); });
  table.add("lower", "Each string in lower case", {input("x")},
            [](Builder& builder, Inputs in, Settings) { return ops::change_case(builder, in[0], false); });
  table.add("upper", "Each string in upper case", {input("x")},
            [](Builder& builder, Inputs in, Settings) { return ops::change_case(builder, in[0], true); });
  table.add("string_length", "The characters in each string", {input("x")},
            [](Builder& builder, Inputs in, Settings) { return builder.add(op::Strings{"length", {}, {1}}, in); });
  table.add("full_match", "Whether the whole of each string matches a regular expression",
            {input("x"), required("pattern", Kind::text)}, [](Builder& builder, Inputs in, Settings at) {
              return ops::full_match(builder, in[0], at.text("pattern"));
            });
  table.add("replace_matches", "Each string with a replacement for every match of a regular expression",
            {input("x"), required("pattern", Kind::text), input("replacement")},
            [](Builder& builder, Inputs in, Settings at) {
              return ops::replace_matches(builder, in[0], at.text("pattern"), in[1]);
            });
  table.add("hash_bucket", "Each string's bucket, as TensorFlow's to_hash_bucket_fast gives it",
            {input("x"), required("buckets", Kind::integer)}, [](Builder& builder, Inputs in, Settings at) {
              return ops::hash_into_buckets(builder, in[0], at.integer("buckets"));
            });
  table
      .add_many("split_strings",
                "Each string's pieces along a new last axis, filled up with empty ones, and their counts. With no "
                "separator, it splits at white space",
                {input("x"), defaulted("separator", Kind::text, ""), defaulted("most_splits", Kind::integer, -1)},
                [](Builder& builder, Inputs in, Settings at) {
                  const auto cutting = ops::Cutting::at(at.text("separator"), at.integer("most_splits"));
                  return ops::split_strings(builder, in[0], cutting, "split");
                })
      .results = 2;
}

}  // namespace ingot::table
