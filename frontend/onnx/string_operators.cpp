// ONNX's operators on strings, and those of ONNX Runtime that skl2onnx writes.
#include "compiler/interpreter/interpreter.h"
#include "compiler/ops/categories.h"
#include "compiler/ops/creation.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/lookup.h"
#include "compiler/ops/movement.h"
#include "frontend/onnx/strings.h"

namespace ingot::onnx {
namespace {

// If every string is a stop word, one empty string is left.
Value without_stop_words(Call& call, Value x, bool minds_case) {
  Builder& builder = call.builder;
  const auto folded = [&](Value text) { return minds_case ? text : ops::change_case(builder, text, false); };
  const Array stop_words = *evaluate_constant(folded(builder.constant(texts_of(call, "stopwords"))));
  const Value is_kept = ops::less(builder, ops::index_of(builder, folded(x), stop_words), 0);
  const Value kept = ops::take(builder, x, ops::nonzero(builder, is_kept, call.name())[0], 0);
  return ops::pad(builder, kept, {0}, {max(1 - kept.shape()[0], 0)}, "constant", ops::text_scalar(builder, ""));
}

Results string_normalizer(Call& call) {
  Builder& builder = call.builder;
  const std::string locale = call.text("locale", "");
  if (locale.starts_with("tr") || locale.starts_with("az")) call.refuse(fmt::format("the locale '{}'", locale));
  const std::string action = call.choice("case_change_action", {"NONE", "LOWER", "UPPER"});
  const bool minds_case = call.flag("is_case_sensitive");
  Value x = call.input(0);
  if (!call.texts("stopwords").empty()) {
    if (x.rank() == 2) x = ops::with_size(builder, x, 0, 1, "stop words are removed from one row only");
    if (x.rank() < 1 || x.rank() > 2) fail("expected a row of strings, not {}", to_string(x.type()));
    x = ops::with_rank(builder, without_stop_words(call, ops::flatten(builder, x), minds_case), x.rank());
  }
  return action == "NONE" ? x : ops::change_case(builder, x, action == "UPPER");
}

Results string_split(Call& call) {
  const auto cutting = ops::Cutting::at(call.text("delimiter", ""), call.integer("maxsplit", -1));
  return ops::split_strings(call.builder, call.input(0), cutting, call.name());
}

Results murmur_hash(Call& call) {
  if (call.input(0).dtype() != DType::string) call.refuse("keys that are numbers");
  const Value hashes = call.builder.add(op::Strings{"murmur_hash", {}, {call.integer("seed", 0)}}, {call.input(0)});
  return call.builder.cast(hashes, call.flag("positive", true) ? DType::u32 : DType::i32);
}

}  // namespace

Array texts_of(Call& call, std::string_view attribute) {
  const std::vector<std::string>& texts = call.texts(attribute);
  return Array::from_texts({std::ssize(texts)}, texts);
}

Value number_as_string(Builder& builder, Value x) {
  if (!holds_reals(x.dtype())) return builder.cast(x, DType::string);
  x = builder.cast(x, DType::f64);
  const Value text = builder.add(op::Strings{"from_real", {}, {8, 0}}, {x});
  const Value loud =
      ops::where(builder, builder.map(Fn::isinf, {x}), ops::change_case(builder, text, true, true), text);
  return ops::where(builder, builder.map(Fn::isnan, {x}), ops::text_scalar(builder, "NaN"), loud);
}

ops::Cutting token_cutting(Call& call) {
  const std::vector<std::string>& separators = call.texts("separators");
  const std::string token = call.text("tokenexp", "");
  const std::int64_t shortest = call.integer("mincharnum");
  call.ignore({"pad_value"});
  if (token == "." || separators == std::vector<std::string>{""}) return {"(?s).", true, -1, shortest};
  if (separators.empty() == token.empty()) fail("exactly one of separators and tokenexp must be given");
  if (separators.empty()) return {token, true, -1, shortest};
  return {"(?:" + join(separators, ")|(?:") + ")", false, -1, shortest};
}

Value tokens_of(Call& call, Value x) {
  Builder& builder = call.builder;
  const std::string padding = call.text("pad_value");
  const Values split = ops::split_strings(builder, x, token_cutting(call), call.name(), padding);
  if (!call.flag("mark")) return split[0];
  Shape room(x.rank() + 1, 0);
  room.back() = 1;
  const Value padded = ops::pad(builder, split[0], room, room, "constant", ops::text_scalar(builder, padding));
  const Value place = ops::positions(builder, padded.shape().back());
  const Value is_end = ops::equal(builder, place, ops::add(builder, ops::expand_dims(builder, split[1], {-1}), 1));
  return ops::where(builder, ops::equal(builder, place, 0), ops::text_scalar(builder, "\x02"),
                    ops::where(builder, is_end, ops::text_scalar(builder, "\x03"), padded));
}

void add_string_operators(OperatorTable& table) {
  table["StringConcat"] = [](Call& call) {
    return ops::combine_strings(call.builder, Fn::add, call.input(0), call.input(1));
  };
  table["RegexFullMatch"] = [](Call& call) {
    return ops::full_match(call.builder, call.input(0), call.text("pattern"));
  };
  table["StringNormalizer"] = string_normalizer;
  table["StringSplit"] = string_split;
  table["com.microsoft.Tokenizer"] = [](Call& call) { return tokens_of(call, call.input(0)); };
  table["com.microsoft.MurmurHash3"] = murmur_hash;
}

}  // namespace ingot::onnx
