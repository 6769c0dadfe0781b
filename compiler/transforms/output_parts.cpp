#include "compiler/transforms/output_parts.h"

#include <charconv>

#include "compiler/ir/rewrite.h"
#include "compiler/ops/subscript.h"
#include "compiler/transforms/final_branches.h"

namespace ingot {
namespace {

Value part_of(Builder& builder, Value whole, const OutputPart& part) try {
  std::vector<ops::Index> indices;
  for (const OutputPart::Item& item : part.items) {
    Values numbers = mapped(item, [&](const auto& number) { return number ? builder.size(*number) : Value(); });
    numbers.resize(3);
    indices.push_back(item.size() == 1 ? ops::Index::at(numbers[0])
                                       : ops::Index::slice(numbers[0], numbers[1], numbers[2]));
  }
  return ops::subscript(builder, whole, indices);
} catch (const Error& error) {
  throw Error(option(Option::output) +
              fmt::format(" cannot take that part of '{}', which is {}: ", part.name, to_string(whole.type())) +
              error.message());
}

}  // namespace

std::optional<OutputPart> parse_output_part(const std::string& text) {
  const std::size_t open = text.rfind('[');
  if (open == std::string::npos || open == 0 || !text.ends_with(']')) return std::nullopt;
  OutputPart part{text.substr(0, open), {OutputPart::Item(1)}};
  for (const char *at = &text[open + 1], *end = &text.back(); at != end;) {
    OutputPart::Item& item = part.items.back();
    if (*at == ' ' || *at == ':' || *at == ',') {
      if (*at == ':') item.emplace_back();
      if (*at == ',') part.items.emplace_back(1);
      ++at;
      continue;
    }
    std::int64_t number = 0;
    const auto [rest, error] = std::from_chars(at, end, number);
    if (error != std::errc() || item.back()) return std::nullopt;
    item.back() = number;
    at = rest;
  }
  for (const OutputPart::Item& item : part.items) {
    if (item.size() > 3 || (item.size() == 1 && !item[0])) return std::nullopt;
  }
  return part;
}

Graph take_output_parts(const Graph& graph, const std::map<std::size_t, OutputPart>& parts) {
  const auto cut = [&](Builder& builder, Values& results) {
    for (const auto& [i, part] : parts) results[i] = part_of(builder, results[i], part);
  };
  // Inside a branch, the passes can see what computes the value.
  if (final_branches(graph) != nullptr) {
    return edit_final_branches(graph,
                               [&](Builder& builder, bool, Values& results, const Values&) { cut(builder, results); });
  }
  Builder builder(graph.name);
  Rewriter rewriter(builder, {});
  Values results = rewriter.splice(graph.body, rewriter.copy_parameters(graph.body));
  cut(builder, results);
  return builder.finish(results, graph.output_names);
}

}  // namespace ingot
