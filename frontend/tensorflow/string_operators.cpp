// Functions of each string in a tensor.
#include "compiler/ops/elementwise.h"
#include "compiler/ops/strings.h"
#include "frontend/tensorflow/call.h"

namespace ingot::tensorflow {
namespace {

// A Static operator has as attributes what the other has as inputs.
std::string setting(Call& call, std::string_view name, int input) {
  return call.node.op.starts_with("Static") ? call.node.text(name) : call.text(input);
}

Value replace_matches(Call& call) {
  const std::string rewrite = setting(call, "rewrite", 2);
  if (rewrite.find('\\') != std::string::npos) call.refuse("a backslash in the replacement");
  return ops::replace_matches(call.builder, call.tensor(0), setting(call, "pattern", 1),
                              ops::text_scalar(call.builder, rewrite), call.flag("replace_global", true));
}

Item as_string(Call& call) {
  Builder& builder = call.builder;
  const Value x = call.tensor(0);
  if (holds_reals(x.dtype()) || call.integer("width", -1) >= 0) {
    call.reading.missing.emplace("AsString of reals or with a width", call.node.name);
    return {};
  }
  if (x.dtype() != DType::boolean) return builder.cast(x, DType::string);
  return ops::where(builder, x, ops::text_scalar(builder, "true"), ops::text_scalar(builder, "false"));
}

}  // namespace

void add_string_operators(OperatorTable& table) {
  table.add("StringLower StringUpper", [](Call& call) {
    return ops::change_case(call.builder, call.tensor(0), call.node.op == "StringUpper",
                            call.node.text("encoding").empty());
  });
  table.add("StringStrip", [](Call& call) {
    return ops::replace_matches(call.builder, call.tensor(0), fmt::format("^{0}|{0}$", ops::kWhiteSpace),
                                ops::text_scalar(call.builder, ""));
  });
  table.add("StringLength", [](Call& call) {
    const op::Strings length{"length", {}, {call.node.text("unit", "BYTE") == "BYTE" ? 0 : 1}};
    return call.builder.cast(call.builder.add(length, {call.tensor(0)}), DType::i32);
  });
  table.add("RegexFullMatch StaticRegexFullMatch",
            [](Call& call) { return ops::full_match(call.builder, call.tensor(0), setting(call, "pattern", 1)); });
  table.add("RegexReplace StaticRegexReplace", replace_matches);
  table.add("StringToHashBucketFast StringToHashBucketStrong", [](Call& call) {
    return ops::hash_into_buckets(call.builder, call.tensor(0), call.integer("num_buckets"), call.integers("key"));
  });
  table.add("StringToNumber",
            [](Call& call) { return call.builder.cast(call.tensor(0), call.dtype("out_type", DType::f32)); });
  table.add("AsString", as_string);
}

}  // namespace ingot::tensorflow
