#include "frontend/common/uniform_size.h"

#include <algorithm>

#include "compiler/ir/known.h"
#include "compiler/ir/primitive.h"

namespace ingot {
namespace {

constexpr int kMostUniformNodes = 64;

std::optional<Dim> follow_uniform(Value x, Assumptions& assumptions, int& budget) {
  if (const auto& known = x.known()) {
    const bool is_one = !known->empty() && std::ranges::count(*known, known->front()) == std::ssize(*known);
    return is_one ? std::optional(known->front()) : std::nullopt;
  }
  const Node* node = x.node();
  const bool is_whole = x.dtype() == DType::i64 || x.dtype() == DType::i32 || x.dtype() == DType::boolean;
  if (node == nullptr || !is_whole || --budget < 0) return std::nullopt;
  if (const Array* array = x.constant())
    return array->size() > 0 && is_uniform(*array) ? std::optional<Dim>(array->integer(0)) : std::nullopt;
  const bool is_sum = node->op == Op::reduce && node->function() == Fn::add;
  if (node->op != Op::map && !is_sum && trait_of(*node) != Trait::view) return std::nullopt;
  std::vector<Dim> arguments;
  for (const Value input : node->inputs) {
    const std::optional<Dim> size = follow_uniform(input, assumptions, budget);
    if (!size) return std::nullopt;
    arguments.push_back(*size);
  }
  if (is_sum) arguments.push_back(element_count(permute(node->inputs[0].shape(), node->as<op::Reduce>().axes)));
  if (node->op != Op::map && !is_sum) return arguments[0];
  const auto size = apply_to_sizes(is_sum ? Fn::multiply : node->function(), arguments, x.dtype(), assumptions);
  return size && looks_like_size(*size, x.dtype()) ? size : std::nullopt;
}

}  // namespace

std::optional<Dim> uniform_size(Builder& builder, Value x) {
  Assumptions assumptions;
  int budget = kMostUniformNodes;
  std::optional<Dim> size = follow_uniform(x, assumptions, budget);
  if (!size) return std::nullopt;
  for (const auto& [least, most, message] : assumptions) builder.require_less_equal(least, most, message);
  return size;
}

}  // namespace ingot
