// Counting, and tensors whose rows differ in length. Those are their elements in turn, and where each row starts.
#include "compiler/ops/creation.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/lookup.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/reduction.h"
#include "compiler/ops/sizes.h"
#include "compiler/ops/strings.h"
#include "frontend/tensorflow/call.h"

namespace ingot::tensorflow {
namespace {

Value vector_at(Call& call, int input) {
  if (call.tensor(input).rank() != 1)
    fail("input {} must be a vector, not {}", input, to_string(call.tensor(input).type()));
  return call.tensor(input);
}

Value lengths_of(Builder& builder, Value splits) {
  splits = builder.cast(splits, DType::i64);
  const Dim rows = max(splits.shape()[0] - 1, 0);
  return ops::subtract(builder, ops::narrow(builder, splits, 0, splits.shape()[0] - rows, rows),
                       ops::narrow(builder, splits, 0, 0, rows));
}

Value splits_of(Call& call, Value lengths) {
  const Value ends = ops::cumulative(call.builder, Fn::add, ops::flatten(call.builder, lengths), 0);
  return call.builder.cast(ops::pad(call.builder, ends, {1}, {0}), call.dtype("Tsplits", DType::i64));
}

// tf.math.bincount holds the data's own range between a least and a most, which are usually the same.
Dim bin_count(Call& call, int input) {
  std::optional<Call> most = call.source(input, "Minimum"), least = most ? most->source(1, "Maximum") : std::nullopt;
  const auto exact = [&](Call& bound) { return ops::exact_sizes(call.builder, bound.tensor(0)); };
  return least && exact(*most) && exact(*most) == exact(*least) ? most->size(0) : call.size(input);
}

// [count, bins]. The inputs from `first` are the numbers, how many bins there are, and the weights.
Value count_in_rows(Call& call, int first, Value rows, const Dim& count) {
  Builder& builder = call.builder;
  const Value numbers = builder.cast(call.tensor(first), DType::i64), weights = call.tensor(first + 2);
  const Dim bins = bin_count(call, first + 1);
  const Value places = ops::maximum(builder, ops::minimum(builder, numbers, builder.size(bins)), -1);
  const Value terms = element_count(weights.shape()) == 0 ? builder.scalar(weights.dtype(), 1) : weights;
  const Value all =
      ops::scatter(builder, ops::zeros(builder, {count, bins + 1}, weights.dtype()), terms, {rows, places}, 0, Fn::add);
  const Value counts = ops::narrow(builder, all, 1, 0, bins);
  return call.flag("binary_output") ? ops::minimum(builder, counts, 1) : counts;
}

Value count_in_bins(Call& call) {
  const Shape shape = call.tensor(0).shape();
  if (call.node.op == "DenseBincount" && shape.size() == 2)
    return count_in_rows(call, 0, ops::positions(call.builder, shape[0], 0, 2), shape[0]);
  return ops::flatten(call.builder, count_in_rows(call, 0, call.builder.size(0), 1));
}

Value count_in_ragged_rows(Call& call) {
  const Value lengths = lengths_of(call.builder, vector_at(call, 0));
  return count_in_rows(call, 1, ops::rows_of_lengths(call.builder, lengths, vector_at(call, 1).shape()[0]),
                       lengths.shape()[0]);
}

Value ragged_to_dense(Call& call) {
  Builder& builder = call.builder;
  const std::string form = join(call.node.attribute("row_partition_types").texts);
  const bool has_splits = form == "ROW_SPLITS";
  if (!has_splits && form != "FIRST_DIM_SIZE, VALUE_ROWIDS") call.refuse("several ragged axes");
  const Value values = call.tensor(1);
  if (values.rank() == 0) fail("its values have no axis");
  const Value lengths = has_splits ? lengths_of(builder, vector_at(call, 3))
                                   : ops::row_lengths(builder, vector_at(call, 4), call.size(3));
  const Value rows =
      has_splits ? ops::rows_of_lengths(builder, lengths, values.shape()[0]) : builder.cast(call.tensor(4), DType::i64);
  Shape wanted = call.tensor(0).rank() == 0 ? Shape() : call.sizes(0), shape = values.shape();
  wanted.resize(shape.size() + 1, -1);
  const Dim width = wanted[1] == -1 ? ops::longest_row(builder, lengths, call.node.name) : wanted[1];
  shape[0] = width + 1;  // What does not fit goes to the last column.
  shape.insert(shape.begin(), lengths.shape()[0]);
  const Value columns = ops::minimum(builder, ops::places_in_rows(builder, rows, lengths), builder.size(width));
  const Value dense =
      ops::scatter(builder, ops::broadcast_to(builder, call.tensor(2), shape), values, {rows, columns}, 0);
  wanted[1] = width;
  Shape growth;
  for (std::size_t axis = 0; axis < shape.size(); ++axis)
    growth.push_back(wanted[axis] == -1 ? 0 : wanted[axis] - shape[axis]);
  return ops::pad(builder, dense, Shape(shape.size(), 0), growth, "constant", call.scalar(2));
}

// As a sparse tensor.
Values split_into_pieces(Call& call) {
  Builder& builder = call.builder;
  const std::int64_t most = call.integer("maxsplit", -1);
  const ops::Pieces pieces = ops::cut_into_pieces(builder, vector_at(call, 0),
                                                  ops::Cutting::at(call.text(1), most > 0 ? most : -1), call.node.name);
  const Value longest = ops::maximum(builder, ops::reduce(builder, Fn::maximum, pieces.counts, {0}, false), 0);
  return {ops::stack(builder, {pieces.rows, pieces.columns}, 1), pieces.values,
          ops::stack(builder, {builder.size(pieces.counts.shape()[0]), longest}, 0)};
}

// A row has all its n-grams of the first width, then those of the next.
Values join_neighbours(Call& call) {
  Builder& builder = call.builder;
  const Ints& widths = call.integers("ngram_widths");
  constexpr std::int64_t kWidest = 64;
  if (widths.empty() || std::ranges::min(widths) < 1 || std::ranges::max(widths) > kWidest ||
      std::ssize(widths) > kWidest)
    call.refuse(fmt::format("the widths {}", to_string(widths)));
  if (call.integer("pad_width") != 0) call.refuse("padding");
  if (call.flag("preserve_short_sequences") && std::ranges::min(widths) > 1) call.refuse("preserve_short_sequences");
  const Value words = vector_at(call, 0), lengths = lengths_of(builder, vector_at(call, 1));
  const Dim count = words.shape()[0];
  const Value padded = ops::pad(builder, words, {0}, {kWidest}),
              separator = ops::text_scalar(builder, call.node.text("separator"));
  Values grams = {words}, candidates, counts;
  while (std::ssize(grams) < std::ranges::max(widths)) {
    const Value next = ops::narrow(builder, padded, 0, std::ssize(grams), count);
    grams.push_back(
        ops::combine_strings(builder, Fn::add, ops::combine_strings(builder, Fn::add, grams.back(), separator), next));
  }
  for (const std::int64_t width : widths) {
    candidates.push_back(grams[width - 1]);
    counts.push_back(ops::maximum(builder, ops::subtract(builder, lengths, builder.size(width - 1)), 0));
  }
  // A run is one row's n-grams of one width.
  const Value table = ops::stack(builder, counts, 1), runs = ops::flatten(builder, table);
  const Dim total = builder.to_size(ops::sum(builder, runs, {0}, false), call.node.name, count * std::ssize(widths));
  const Value starts =
      ops::add(builder, ops::expand_dims(builder, ops::cumulative(builder, Fn::add, lengths, 0, true), {1}),
               ops::multiply(builder, ops::positions(builder, std::ssize(widths)), builder.size(count)));
  const Value run = ops::rows_of_lengths(builder, runs, total);
  const Value places = ops::add(builder, ops::take(builder, ops::flatten(builder, starts), run, 0),
                                ops::places_in_rows(builder, run, runs));
  return {ops::take(builder, ops::concatenate(builder, candidates, 0), places, 0),
          splits_of(call, ops::sum(builder, table, {1}, false))};
}

void require_plain_utf8(Call& call, std::string_view encoding) {
  const std::string name = call.node.text(encoding);
  if (name != "UTF-8" && name != "utf-8") call.refuse(fmt::format("the encoding '{}'", name));
  if (call.node.text("errors", "replace") != "replace" || call.integer("replacement_char", 0xfffd) != 0xfffd ||
      call.flag("replace_control_characters"))
    call.refuse("another way to handle errors");
}

Values decode_characters(Call& call) {
  require_plain_utf8(call, "input_encoding");
  const ops::Pieces pieces = ops::cut_into_pieces(call.builder, call.tensor(0), {"(?s).", true}, call.node.name);
  return {splits_of(call, pieces.counts),
          call.builder.cast(call.builder.add(op::Strings{"to_code"}, {pieces.values}), DType::i32)};
}

Value encode_characters(Call& call) {
  Builder& builder = call.builder;
  require_plain_utf8(call, "output_encoding");
  const std::string limit = "UnicodeEncode is supported only with one character in each string";
  const Value lengths = lengths_of(builder, vector_at(call, 1));
  builder.add_node(op::Assert{limit},
                   {ops::reduce(builder, Fn::logical_and, ops::equal(builder, lengths, 1), {0}, false)});
  builder.require_equal(lengths.shape()[0], vector_at(call, 0).shape()[0], limit);
  return builder.add(op::Strings{"from_code"}, {builder.cast(call.tensor(0), DType::i64)});
}

}  // namespace

void add_ragged_operators(OperatorTable& table) {
  table.add("Bincount DenseBincount", count_in_bins);
  table.add("RaggedBincount", count_in_ragged_rows);
  table.add("RaggedTensorToTensor", ragged_to_dense);
  table.add("StringSplitV2 -> indices values shape", split_into_pieces);
  table.add("StringNGrams -> ngrams ngrams_splits", join_neighbours);
  table.add("UnicodeDecode -> row_splits char_values", decode_characters);
  table.add("UnicodeEncode", encode_characters);
}

}  // namespace ingot::tensorflow
