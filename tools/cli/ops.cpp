// `ingot ops`: the operator registry as text, as JSON, and as the page docs/reference/operators.md.
#include <nlohmann/json.hpp>

#include "compiler/ops/registry.h"
#include "frontend/onnx/onnx.h"
#include "frontend/paddle/paddle.h"
#include "frontend/tensorflow/tensorflow.h"
#include "tools/cli/commands.h"
#include "tools/cli/terminal.h"
#include "tools/reports/format.h"

namespace ingot::cli {
namespace {

bool has_default(const Parameter& parameter) { return parameter.optional && !parameter.fallback.is_none(); }

std::string parameter_table(const Operator& op) {
  Table table;
  for (const Parameter& parameter : op.parameters) {
    std::string need = parameter.optional ? "optional" : "";
    if (has_default(parameter)) need = "default " + to_string(parameter.fallback);
    table.push_back({std::string(parameter.name), std::string(name_of(parameter.kind)), need});
  }
  return format_table(table, "lll", "    ");
}

nlohmann::json operator_as_json(const Operator& op) {
  auto parameters = nlohmann::json::array();
  for (const Parameter& each : op.parameters) {
    parameters.push_back({{"name", each.name}, {"kind", name_of(each.kind)}, {"optional", each.optional}});
    parameters.back()["default"] = has_default(each) ? nlohmann::json(to_string(each.fallback)) : nullptr;
  }
  return {{"name", op.name}, {"signature", signature_of(op)}, {"summary", op.summary}, {"parameters", parameters}};
}

std::string as_markdown(const Operator& op) {
  std::string summary;
  for (const char c : op.summary) {
    if (c == '|' || c == '*' || c == '<') summary += '\\';
    summary += c;
  }
  return fmt::format("| `{}` | {} |\n", signature_of(op), summary);
}

constexpr std::string_view kPage = R"(# Operators

Text and JSON graphs call these operators by the same names. Any argument may be given by its name, and
`ingot ops NAME` lists each one's kind. This page is generated: `ingot ops --markdown > docs/reference/operators.md`.

| Operator | What it does |
| --- | --- |
{}
## ONNX operators

These are read from `.onnx` files:

{}.

| Missing | Why |
| --- | --- |
| ImageDecoder | It needs codec libraries. Decode the image first, and pass its pixels |

That is all that the default domain lacks. [ONNX models](onnx.md#limits) lists the forms of the others that are refused.

## TensorFlow operators

These are read from [SavedModels and frozen graphs](tensorflow.md). So are Switch, Merge, Enter, Exit, NextIteration and LoopCond.

{}.

## Paddle operators

These are read from [JSON programs](paddle.md), also in their forms that work in place:

{}.

These are read from `.pdmodel` files:

{}.
)";

}  // namespace

int ops(const Arguments& arguments) {
  const bool one = !arguments.name.empty();
  std::string text;
  auto listed = nlohmann::json::array();
  for (const Operator& op : one ? std::span(&operator_named(arguments.name), 1) : all_operators()) {
    listed.push_back(operator_as_json(op));
    text += arguments.markdown ? as_markdown(op) : fmt::format("{}\n    {}\n", signature_of(op), op.summary);
    if (one && !arguments.markdown && !op.parameters.empty()) text += "\n" + parameter_table(op);
  }
  if (arguments.markdown) {
    text = fmt::format(kPage, text, join(onnx_operator_names()), join(tensorflow_operator_names()),
                       join(paddle_operator_names()), join(old_paddle_operator_names()));
  }
  write_output(arguments.json ? format_json({{"version", 1}, {"operators", listed}}) : text);
  return kDone;
}

}  // namespace ingot::cli
