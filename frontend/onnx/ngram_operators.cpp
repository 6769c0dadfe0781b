// ONNX's TfIdfVectorizer. The pool becomes a trie in constant tables, which every place in the input walks at once, so
// the work grows only with the logarithm of the pool's size. Text that is cut into tokens here is counted as it is cut.
#include <algorithm>
#include <unordered_map>

#include "compiler/ops/categories.h"
#include "compiler/ops/creation.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/lookup.h"
#include "compiler/ops/movement.h"
#include "compiler/support/shape_error.h"
#include "frontend/onnx/strings.h"

namespace ingot::onnx {
namespace {

// Each level of the trie costs some nodes.
constexpr std::int64_t kLongestGram = 256;

struct Gram {
  Ints items;
  std::int64_t number;    // Its place in the pool.
  std::int64_t node = 0;  // Where it has got to in the trie, which is built a level at a time.
};

// A pool of strings, as places among its distinct words.
struct Words {
  explicit Words(const std::vector<std::string>& texts) {
    std::unordered_map<std::string_view, std::int64_t> seen;
    std::vector<std::string> distinct;
    for (const std::string& text : texts) {
      const auto [entry, is_new] = seen.try_emplace(text, std::ssize(seen));
      if (is_new) distinct.push_back(text);
      pool.push_back(entry->second);
    }
    words = Array::from_texts({std::ssize(distinct)}, distinct);
  }

  Array words;
  Ints pool;
};

// The n-grams of the pool whose lengths are asked for.
std::vector<Gram> read_pool(Call& call, const Ints& pool, std::int64_t listed) {
  const std::int64_t shortest = call.integer("min_gram_length");
  const std::int64_t longest = call.integer("max_gram_length");
  if (shortest < 1 || longest < shortest) fail("n-grams cannot have from {} to {} items", shortest, longest);
  Ints starts = call.integers("ngram_counts");
  starts.push_back(std::ssize(pool));
  if (starts.front() < 0 || !std::ranges::is_sorted(starts)) fail("ngram_counts does not fit the pool");
  std::vector<Gram> grams;
  std::int64_t number = 0;
  for (std::int64_t length = 1; length < std::ssize(starts); ++length) {
    if ((starts[length] - starts[length - 1]) % length != 0) fail("ngram_counts cuts an n-gram of the pool in two");
    for (std::int64_t at = starts[length - 1]; at < starts[length]; at += length, ++number) {
      if (length < shortest || length > longest) continue;
      if (length > kLongestGram) call.refuse(fmt::format("n-grams of more than {} items", kLongestGram));
      grams.push_back({{pool.begin() + at, pool.begin() + at + length}, number});
    }
  }
  if (number > listed) fail("ngram_indexes has {} entries for {} n-grams", listed, number);
  return grams;
}

Ints sorted_set(Ints values) {
  std::ranges::sort(values);
  values.erase(std::unique(values.begin(), values.end()), values.end());
  return values;
}

std::int64_t place_in(const Ints& table, std::int64_t key) {
  return std::ranges::lower_bound(table, key) - table.begin();
}

Value integer_vector(Builder& builder, const Ints& values) {
  return builder.constant(Array::from_integers(DType::i64, {std::ssize(values)}, values));
}

// The place of each key in an ascending table, or the table's size if it is not there.
Value search(Builder& builder, const Ints& table, Value keys) {
  const Value place = ops::index_of(builder, keys, Array::from_integers(DType::i64, {std::ssize(table)}, table));
  return ops::where(builder, ops::less(builder, place, 0), builder.size(std::ssize(table)), place);
}

// How often each of the `listed` n-grams is in each row, with its items from 1 to `strides` apart.
Value count_grams(Builder& builder, Value rows, std::vector<Gram> grams, std::int64_t listed, const Dim& strides) {
  const Dim batch = rows.shape()[0], length = rows.shape()[1];
  // Whatever is no n-gram is counted in a spare column at the end.
  Value counts = ops::zeros(builder, {batch, listed + 1}, DType::i64);
  if (grams.empty()) return ops::narrow(builder, counts, 1, 0, listed);
  Ints vocabulary;
  for (const Gram& gram : grams) vocabulary.insert(vocabulary.end(), gram.items.begin(), gram.items.end());
  vocabulary = sorted_set(vocabulary);
  const std::int64_t unknown = std::ssize(vocabulary);
  const Value tokens = search(builder, vocabulary, rows);
  const Value words = ops::pad(builder, tokens, {0, 0}, {0, 1}, "constant", builder.size(unknown));

  const Value start = ops::positions(builder, length, 1, 2);
  const Value stride = ops::add(builder, ops::positions(builder, strides, 0, 2), 1);
  Value node = builder.size(0);
  for (std::int64_t level = 0; !grams.empty(); ++level) {
    const auto edge_of = [&](const Gram& gram) {
      return gram.node * (unknown + 1) + place_in(vocabulary, gram.items[level]);
    };
    Ints edges(grams.size());
    std::ranges::transform(grams, edges.begin(), edge_of);
    edges = sorted_set(edges);
    Ints ending(edges.size() + 1, listed);
    for (Gram& gram : grams) {
      gram.node = place_in(edges, edge_of(gram));
      if (std::ssize(gram.items) == level + 1) ending[gram.node] = gram.number;
    }
    std::erase_if(grams, [&](const Gram& gram) { return std::ssize(gram.items) == level + 1; });

    // The first item is the same at every stride, so it is counted once.
    const Value place = level == 0 ? start : ops::add(builder, start, ops::multiply(builder, stride, level));
    const Value word = ops::take(builder, words, ops::minimum(builder, place, builder.size(length)), 1);
    node = search(builder, edges, ops::add(builder, ops::multiply(builder, node, unknown + 1), word));
    const Values places = {ops::positions(builder, batch, 0, 3),
                           ops::take(builder, integer_vector(builder, ending), node, 0)};
    counts = ops::scatter(builder, counts, builder.size(1), places, 0, Fn::add);
  }
  return ops::narrow(builder, counts, 1, 0, listed);
}

Value count_in_texts(Call& call, Value texts, const Array& words, const std::vector<Gram>& grams, std::int64_t listed,
                     std::int64_t skips) {
  std::int64_t longest = 1;
  for (const Gram& gram : grams) longest = std::max(longest, std::ssize(gram.items));
  Ints rows(listed * longest, -1);
  for (const Gram& gram : grams) std::ranges::copy(gram.items, rows.begin() + gram.number * longest);
  const ops::Cutting cutting = token_cutting(call);
  Ints settings = cutting.settings();
  settings.push_back(skips);
  Builder& builder = call.builder;
  return builder.add(
      op::Strings{"count_grams", cutting.pattern, settings, listed},
      {texts, builder.constant(words), builder.constant(Array::from_integers(DType::i32, {listed, longest}, rows))});
}

// [rows, listed] of f32. The node may have a Tokenizer's attributes too: see merge_tokenizers.
Value counts_of(Call& call, std::int64_t listed) {
  Builder& builder = call.builder;
  Value x = call.input(0);
  const std::int64_t skips = call.integer("max_skip_count");
  if (skips < 0) fail("max_skip_count cannot be {}", skips);
  const bool has_strings = x.dtype() == DType::string;
  const Words known(call.texts("pool_strings"));
  const std::vector<Gram> grams = read_pool(call, has_strings ? known.pool : call.integers("pool_int64s"), listed);
  if (call.has("mincharnum")) {
    if (!call.flag("mark") && x.rank() > 0 && element_count(x.shape()) == x.shape()[0])
      return count_in_texts(call, ops::flatten(builder, x), known.words, grams, listed, skips);
    x = ops::as_matrix(builder, tokens_of(call, x), 1);
  }
  if (has_strings) x = ops::index_of(builder, x, known.words);
  if (!is_integer(x.dtype()) || x.rank() > 2)
    fail_on_shape("expected a sequence of integers or strings, or a batch of them, not {}", to_string(x.type()));
  const Value rows = ops::with_rank(builder, builder.cast(x, DType::i64), 2);
  const Dim strides = min(rows.shape()[1], std::min(skips, kLargestSize) + 1);
  return builder.cast(count_grams(builder, rows, grams, listed, strides), DType::f32);
}

Results tf_idf_vectorizer(Call& call) {
  Builder& builder = call.builder;
  const Ints columns = call.integers("ngram_indexes");
  if (columns.empty() || std::ranges::min(columns) < 0 || std::ranges::max(columns) >= kLargestSize)
    fail("ngram_indexes is empty or out of range");
  const std::int64_t listed = std::ssize(columns);
  Value counts = counts_of(call, listed);

  const std::string mode = call.choice("mode", {"TF", "IDF", "TFIDF"});
  if (mode == "IDF") counts = ops::minimum(builder, counts, 1);
  if (const std::vector<double> weights = call.reals("weights"); mode != "TF" && !weights.empty()) {
    if (std::ssize(weights) != listed) fail("there are {} weights for {} n-grams", weights.size(), listed);
    counts = ops::multiply(builder, counts, builder.constant(Array::from_reals(DType::f32, {listed}, weights)));
  }
  const Value none = ops::zeros(builder, {counts.shape()[0], std::ranges::max(columns) + 1}, DType::f32);
  const Value result = ops::scatter(builder, none, counts, {integer_vector(builder, columns)}, 1, Fn::add);
  return call.input(0).rank() == 2 || call.has("mincharnum") ? result : ops::flatten(builder, result);
}

}  // namespace

void add_ngram_operators(OperatorTable& table) { table["TfIdfVectorizer"] = tf_idf_vectorizer; }

}  // namespace ingot::onnx
