#include "frontend/common/needs_input.h"
#include "compiler/analysis/trips.h"

#include <algorithm>
#include <unordered_set>

namespace ingot {
namespace {

// An input larger than this is data, and is never worth fixing with --bind.
constexpr std::int64_t kLargestSetting = 64;

// Whether an input configures the model rather than feeds it. A vector of floats does so only by being an argument
// itself, like the scales of Resize.
bool is_setting(Value input, bool is_argument) {
  if (input.rank() != 1) return input.rank() == 0;
  const Dim& length = input.shape()[0];
  if (is_float(input.dtype()) && !is_argument) return length == 1;
  return length.is_constant() ? length.value() <= kLargestSetting : is_argument;
}

// What keeps some values from being constants.
struct Dependencies {
  Values parameters;
  Shape sizes;
  bool reads_variable = false;
};

Dependencies dependencies_of(Values pending) {
  Dependencies found;
  std::unordered_set<Value> seen;
  while (!pending.empty()) {
    const Value value = pending.back();
    pending.pop_back();
    if (!value || !seen.insert(value).second) continue;
    if (value.known()) {
      found.sizes.insert(found.sizes.end(), value.known()->begin(), value.known()->end());
    } else if (value.node() == nullptr) {
      found.parameters.push_back(value);
    } else {
      found.reads_variable = found.reads_variable || value.node()->op == Op::read;
      for (const Value operand : operands_of(*value.node())) pending.push_back(operand);
      for (const auto& [name, attribute] : value.node()->attributes.entries()) {
        for_each_dim(attribute, [&](const Dim& size) { found.sizes.push_back(size); });
      }
    }
  }
  return found;
}

[[noreturn]] void ask_for(Value input, NeedsInput::Need need, const Error& problem, const Message& step) {
  const Message hint = problem.hint().empty() ? step : problem.hint() + ", or " + step;
  throw NeedsInput(Error(problem.message(), hint, problem.location()), input.name(), need, size_needing_bound(problem));
}

}  // namespace

std::optional<std::string> size_needing_bound(const Error& error) {
  if (const auto* unbounded = dynamic_cast<const UnboundedSize*>(&error)) return unbounded->size();
  const auto* needs = dynamic_cast<const NeedsInput*>(&error);
  return needs != nullptr ? needs->size() : std::nullopt;
}

void blame_input(const Values& inputs, const Values& causes, const Error& problem) {
  const Dependencies found = dependencies_of(causes);
  if (found.reads_variable) return;
  if (found.parameters.empty()) return blame_input(inputs, found.sizes, problem);
  for (const Value parameter : found.parameters) {
    const bool is_argument = std::ranges::count(causes, parameter) > 0;
    if (std::ranges::count(inputs, parameter) == 0 || !is_setting(parameter, is_argument)) return;
  }
  const Value input = found.parameters.front();
  ask_for(input, NeedsInput::Need::value, problem,
          "make the input that it depends on a constant: " + option(Option::bind, input.name(), "VALUE"));
}

void blame_input(const Values& inputs, const Shape& causes, const Error& problem) {
  for (const Dim& cause : causes) {
    for (const Dim& symbol : symbols_of(cause)) {
      for (const Value input : inputs) {
        if (std::ranges::count(input.shape(), symbol) == 0) continue;
        std::string sizes;
        for (const Dim& size : input.shape())
          sizes += (sizes.empty() ? "" : ",") + (size.is_constant() ? to_string(size) : "N");
        ask_for(input, NeedsInput::Need::shape, problem,
                fmt::format("fix the size {} that it depends on: ", to_string(symbol)) +
                    option(Option::shape, input.name(), sizes));
      }
    }
  }
}

Values causes_of_size(const Block& body, const std::string& symbol) {
  Values causes;
  for_each_node(body, [&](const Node& node) {
    if (std::ranges::none_of(symbols_bound_by(node), [&](const Dim& size) { return mentions(size, symbol); })) return;
    if (node.op == Op::bind_size) causes = node.inputs;
    if (node.op == Op::while_) causes = count_trips(node).limits;
  });
  return causes;
}

}  // namespace ingot
