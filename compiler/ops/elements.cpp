#include "compiler/ops/elements.h"

#include <algorithm>

#include "compiler/ops/lookup.h"
#include "compiler/ops/movement.h"

namespace ingot::ops {
namespace {

// Values share operands, so a walk without a limit could take exponential time.
constexpr int kMostVisits = 48;

Value follow_element(Builder& builder, Value tensor, std::int64_t index, int& budget) {
  const auto is_plain = [](Value part) { return part.rank() <= 1 && is_static(part.shape()); };
  const Node* node = tensor.node();
  if (node != nullptr && !tensor.known() && --budget >= 0 && tensor.rank() == 1 &&
      std::ranges::all_of(node->inputs, is_plain)) {
    if (node->op == Op::concat) {
      auto part = node->inputs.begin();
      for (; index >= part->shape()[0].value(); ++part) index -= part->shape()[0].value();
      return follow_element(builder, *part, index, budget);
    }
    if (node->op == Op::map) {
      const Values inputs = mapped(node->inputs, [&](Value input) {
        return follow_element(builder, input, element_count(input.shape()) == 1 ? 0 : index, budget);
      });
      return builder.add(Op::map, inputs, node->attributes);
    }
  }
  return take(builder, flatten(builder, tensor), builder.size(index), 0);
}

}  // namespace

Value element_of(Builder& builder, Value tensor, std::int64_t index) {
  int budget = kMostVisits;
  return follow_element(builder, tensor, index, budget);
}

}  // namespace ingot::ops
