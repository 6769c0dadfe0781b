#include "compiler/strings/functions.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "compiler/ir/string_pool.h"
#include "compiler/strings/characters.h"
#include "compiler/strings/pattern.h"
#include "compiler/support/text.h"
#include "runtime/text/functions.h"

namespace ingot::strings {

// The arguments after the first, in order.
struct StringCall {
  std::vector<std::variant<std::int64_t, const void*>> arguments;
};

namespace {

namespace rt = ingot_runtime;
using Extent = StringFunction::Extent;

// The runtime's handles are the pool's numbers here.
struct PooledTexts {
  rt::Text operator[](std::uint64_t number) const {
    const std::string_view text = interned(number);
    return {text.data(), std::ssize(text)};  // NOLINT(bugprone-suspicious-stringview-data-usage): with its size.
  }

  template <typename Write>
  std::uint64_t make(Write write) {
    rt::Sink counter{nullptr, 0};
    write(counter);
    if (counter.size > INT32_MAX) fail("a string is longer than {} bytes", INT32_MAX);
    std::string text(counter.size, '\0');
    rt::Sink sink{text.data(), counter.size};
    write(sink);
    return intern(text);
  }

  static bool reserve(rt::Index, rt::Index) { return true; }

  [[noreturn]] static void refuse(rt::Text text, const char* wanted) {
    fail("the string '{}' is not {}", printable(std::string_view(text.data, text.size).substr(0, 47)), wanted);
  }
};

template <typename... Parameters>
void call_with(void (*function)(PooledTexts&, Parameters...), const StringCall& call) {
  INGOT_ASSERT(call.arguments.size() == sizeof...(Parameters));
  auto next = call.arguments.begin();
  const auto take = [&]<typename Parameter>() {
    if constexpr (std::is_pointer_v<Parameter>) {
      return static_cast<Parameter>(const_cast<void*>(std::get<const void*>(*next++)));
    } else {
      return std::get<std::int64_t>(*next++);
    }
  };
  PooledTexts texts;
  std::apply([&](auto... arguments) { function(texts, arguments...); },
             std::tuple<Parameters...>{take.template operator()<Parameters>()...});
}

using Tables = std::vector<Array>;

Array vector_of(const std::vector<std::int32_t>& values) {
  return Array::view(DType::i32, {std::ssize(values)}, values.data(), nullptr).clone();
}

template <bool FindsLongest>
Tables pattern_table(const Node& node) {
  return {compile_pattern(node.as<op::Strings>().pattern, FindsLongest)};
}

Tables case_table(const Node& node) {
  const Ints settings = node.as<op::Strings>().settings;
  CharacterPairs changes = case_changes(settings[0] != 0);
  if (settings[1] != 0) changes.resize(1);  // The runtime changes ASCII by itself.
  std::vector<std::int32_t> table = mapped(changes, &CharacterPairs::value_type::first);
  for (const auto& [from, to] : changes) table.push_back(to);
  return {vector_of(table)};
}

std::size_t slots_for(std::int64_t count) {
  if (count > 1 << 28) fail("a table of {} entries is too large", count);
  return std::bit_ceil(2 * static_cast<std::size_t>(count) + 1);
}

// Of equal keys, the last is found.
Tables word_table(const Node& node) {
  const Array& keys = *node.inputs[1].constant();
  std::vector<std::int32_t> slots(slots_for(keys.size()), -1);
  const rt::WordTable table{reinterpret_cast<const std::uint64_t*>(keys.data()), slots.data(), std::ssize(slots)};
  const PooledTexts texts;
  for (std::int32_t i = 0; i < keys.size(); ++i)
    slots[table.slot_for(texts, texts[rt::element_at<std::uint64_t>(keys.data(), i)])] = i;
  return {vector_of(slots)};
}

// A row of the n-grams has its words' places, and then -1.
Tables gram_tables(const Node& node) {
  using Edge = rt::GramTable::Edge;
  const Array& grams = *node.inputs[2].constant();
  const auto settings = node.as<op::Strings>();
  const std::int64_t skips = settings.settings[3], longest = grams.rank() == 2 ? grams.shape()[1] : 0;
  if (longest < 1 || grams.shape()[0] != settings.size) fail("count_grams needs a row of words for each n-gram");
  if (skips < 0 || skips >= rt::GramTable::kLongestReach || (longest - 1) * (skips + 1) >= rt::GramTable::kLongestReach)
    fail("an n-gram of strings must lie within {} words", rt::GramTable::kLongestReach);
  const std::size_t count = slots_for(grams.size());
  std::vector<std::int32_t> edges(3 * count, rt::GramTable::kEmpty);
  const rt::GramTable table{edges.data(), static_cast<rt::Index>(count)};
  for (std::int32_t gram = 0; gram < grams.shape()[0]; ++gram) {
    std::int32_t node_reached = rt::GramTable::kRoot;
    for (std::int64_t i = longest; i-- > 0;) {
      const auto word = static_cast<std::int32_t>(grams.integer(gram * longest + i));
      if (word < 0) continue;
      const rt::Index slot = table.slot_for(node_reached, word);
      const Edge edge{node_reached, word, i == 0 ? gram : table.edge(slot).gram};
      std::memcpy(&edges[3 * slot], &edge, sizeof edge);
      node_reached = static_cast<std::int32_t>(slot);
    }
  }
  return {pattern_table<true>(node)[0], word_table(node)[0], vector_of(edges)};
}

}  // namespace

const StringFunction& string_function(std::string_view name) {
  constexpr DType kText = DType::string, kInteger = DType::i64;
#define INGOT_RUN(function) [](const StringCall& call) { call_with(rt::text_##function<PooledTexts>, call); }
  // clang-format off
  static const std::vector<StringFunction> functions = {
      {"compare", {kText, kText}, DType::i32, 0, INGOT_RUN(compare)},
      {"join", {kText, kText}, kText, 0, INGOT_RUN(join)},
      {"length", {kText}, kInteger, 1, INGOT_RUN(length)},
      {"change_case", {kText}, kText, 2, INGOT_RUN(change_case), case_table},
      {"fingerprint", {kText}, DType::u64, 0, INGOT_RUN(fingerprint)},
      {"sip_hash", {kText}, DType::u64, 4, INGOT_RUN(sip_hash)},
      {"murmur_hash", {kText}, DType::u32, 1, INGOT_RUN(murmur_hash)},
      {"find", {kText, kText}, kInteger, 0, INGOT_RUN(find), word_table, Extent::same, 1},
      {"matches", {kText}, DType::boolean, 0, INGOT_RUN(matches), pattern_table<true>, Extent::same, 0, true},
      {"replace", {kText, kText}, kText, 1, INGOT_RUN(replace), pattern_table<false>, Extent::same, 0, true},
      {"count_pieces", {kText}, kInteger, 3, INGOT_RUN(count_pieces), pattern_table<true>, Extent::same, 0, true},
      {"pieces", {kText}, kText, 3, INGOT_RUN(pieces), pattern_table<true>, Extent::listed, 0, true},
      {"count_grams", {kText, kText, DType::i32}, DType::f32, 4, INGOT_RUN(count_grams), gram_tables, Extent::wider, 2, true},
      {"to_real", {kText}, DType::f64, 0, INGOT_RUN(to_real)},
      {"to_integer", {kText}, kInteger, 1, INGOT_RUN(to_integer)},
      {"from_real", {DType::f64}, kText, 2, INGOT_RUN(from_real)},
      {"from_integer", {kInteger}, kText, 1, INGOT_RUN(from_integer)},
      {"to_code", {kText}, kInteger, 0, INGOT_RUN(to_code)},
      {"from_code", {kInteger}, kText, 0, INGOT_RUN(from_code)},
  };
  // clang-format on
#undef INGOT_RUN
  const auto found = std::ranges::find(functions, name, &StringFunction::name);
  if (found == functions.end()) fail("there is no string function '{}'", name);
  return *found;
}

Array evaluate_strings(const Node& node, std::span<const Array> inputs, const Sizes& sizes) {
  const auto [name, pattern, settings, size] = node.as<op::Strings>();
  const StringFunction& function = string_function(name);
  Array result(function.result, evaluate(node.output().shape(), sizes));
  const Tables tables = function.tables != nullptr ? function.tables(node) : Tables();
  StringCall call{{inputs[0].size()}};
  if (function.extent != Extent::same) call.arguments.emplace_back(result.shape().back());
  call.arguments.insert(call.arguments.end(), settings.begin(), settings.end());
  for (const Array& input : inputs) call.arguments.emplace_back(input.data());
  for (const Array& table : tables) call.arguments.insert(call.arguments.end(), {table.data(), table.size()});
  call.arguments.emplace_back(result.mutable_data());
  function.run(call);
  return result;
}

}  // namespace ingot::strings
