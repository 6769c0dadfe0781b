// `ingot ops`: the operator registry as text, as JSON, and as the page docs/reference/operators.md.
#include "compiler/ops/registry.h"
#include "frontend/onnx/onnx.h"
#include "tools/cli/commands.h"
#include "tools/cli/format.h"
#include "tools/cli/terminal.h"

namespace ingot::cli {
namespace {

bool has_default(const Parameter& parameter) { return parameter.optional && !parameter.fallback.is_none(); }

std::string operators_as_text(const Operator& op) { return fmt::format("{}\n    {}\n", signature_of(op), op.summary); }

std::string parameter_table(const Operator& op) {
  Table table;
  for (const Parameter& parameter : op.parameters) {
    std::string need = parameter.optional ? "optional" : "";
    if (has_default(parameter)) need = "default " + to_string(parameter.fallback);
    table.push_back({std::string(parameter.name), std::string(name_of(parameter.kind)), need});
  }
  return format_table(table, "lll", "    ");
}

std::string operators_as_json(const Operator& op) {
  std::vector<std::string> parameters;
  parameters.reserve(op.parameters.size());
  for (const Parameter& parameter : op.parameters) {
    parameters.push_back(fmt::format(R"({{"name": {}, "kind": {}, "optional": {}, "default": {}}})",
                                     json_string(parameter.name), json_string(name_of(parameter.kind)),
                                     parameter.optional,
                                     has_default(parameter) ? json_string(to_string(parameter.fallback)) : "null"));
  }
  return fmt::format(R"(    {{"name": {}, "signature": {}, "summary": {}, "parameters": [{}]}})", json_string(op.name),
                     json_string(signature_of(op)), json_string(op.summary), join(parameters));
}

std::string as_markdown(const Operator& op) {
  std::string summary;
  for (const char c : op.summary) {
    if (c == '|' || c == '*' || c == '<') summary += '\\';
    summary += c;
  }
  return fmt::format("| `{}` | {} |", signature_of(op), summary);
}

constexpr std::string_view kPage = R"(# Operators

Text and JSON graphs call these operators by the same names. Any argument may be given by its name, and
`ingot ops NAME` lists each one's kind. This page is generated: `ingot ops --markdown > docs/operators.md`.

| Operator | What it does |
| --- | --- |
{}

## ONNX operators

These are read from `.onnx` files:

{}.

| Missing | Why |
| --- | --- |
| RegexFullMatch, StringConcat, StringNormalizer, StringSplit | There is no string type |
| ImageDecoder | It needs codec libraries. Decode the image first, and pass its pixels |

That is all that the default domain lacks. [ONNX models](onnx.md#limits) lists the forms of the others that are refused.
)";

}  // namespace

int ops(const Arguments& arguments) {
  const bool one = !arguments.name.empty();
  std::vector<std::string> entries;
  for (const Operator& op : one ? std::span(&operator_named(arguments.name), 1) : all_operators()) {
    if (arguments.json || arguments.markdown) {
      entries.push_back(arguments.json ? operators_as_json(op) : as_markdown(op));
    } else {
      entries.push_back(operators_as_text(op) + (one && !op.parameters.empty() ? "\n" + parameter_table(op) : ""));
    }
  }
  if (arguments.json) {
    write_output(fmt::format("{{\n  \"version\": 1,\n  \"operators\": [\n{}\n  ]\n}}\n", join(entries, ",\n")));
  } else if (arguments.markdown) {
    write_output(fmt::format(kPage, join(entries, "\n"), join(onnx_operator_names())));
  } else {
    write_output(join(entries, ""));
  }
  return kDone;
}

}  // namespace ingot::cli
