#include "codegen/cuda/counted_loops.h"

#include <algorithm>

#include "compiler/ir/primitive.h"

namespace ingot::codegen {
namespace {

// Far enough from the ends of i64 that neither the counter nor the count can wrap.
constexpr std::int64_t kLargestBound = std::int64_t{1} << 61;

// Where a single number is really made, behind kernels and reshapes.
Value origin_of(Value value) {
  if (const Node* kernel = value.node_if(Op::kernel)) return origin_of(kernel->regions[0].results[0]);
  const Node* reshape = value.node_if(Op::reshape);
  return reshape != nullptr ? origin_of(reshape->inputs[0]) : value;
}

std::optional<Dim> size_in(Value value) {
  const std::optional<Shape>& known = origin_of(value).known();
  if (value.dtype() != DType::i64 || !known || known->size() != 1) return std::nullopt;
  const Dim& size = known->front();
  return size.low() > -kLargestBound && size.high() < kLargestBound ? std::optional(size) : std::nullopt;
}

// What each trip adds to a carried value, or 0 if that is not a constant.
std::int64_t step_of(const Block& body, std::size_t place) {
  const Node* next = origin_of(body.results[place]).node_if(Op::map);
  const std::string function = next != nullptr ? next->attributes.text("function") : "";
  if (function != "add" && function != "subtract") return 0;
  const int side = function == "add" && origin_of(next->inputs[1]) == body.parameters[place] ? 1 : 0;
  const std::optional<Dim> step = size_in(next->inputs[1 - side]);
  if (origin_of(next->inputs[side]) != body.parameters[place] || !step || !step->is_constant()) return 0;
  return function == "add" ? step->value() : -step->value();
}

bool changes_within(const Node& loop, const Dim& size) {
  bool changes = false;
  const auto visit = [&](const Node& node) {
    for (const Dim& symbol : symbols_bound_by(node)) changes = changes || mentions(size, symbol.as_symbol()->name);
  };
  visit(loop);
  for (const Block& region : loop.regions) for_each_node(region, visit);
  return changes;
}

}  // namespace

std::optional<Dim> counted_trips(const Node& loop) {
  const Block& condition = loop.regions[0];
  const auto only_computes = [](const auto& node) {
    return node->op == Op::kernel || node->op == Op::constant || node->op == Op::reshape;
  };
  const Node* test = origin_of(condition.results[0]).node_if(Op::map);
  if (test == nullptr || !std::ranges::all_of(condition.nodes, only_computes)) return std::nullopt;
  const std::string& function = test->attributes.text("function");
  const bool is_less = function.starts_with("less");
  if (!is_less && !function.starts_with("greater")) return std::nullopt;
  for (std::size_t place = 0; place < condition.parameters.size(); ++place) {
    for (const int side : {0, 1}) {
      if (origin_of(test->inputs[side]) != condition.parameters[place]) continue;
      const std::optional<Dim> start = size_in(loop.inputs[place]), limit = size_in(test->inputs[1 - side]);
      const std::int64_t step = step_of(loop.regions[1], place);
      if (!start || !limit || step == 0 || (step > 0) != (is_less == (side == 0))) continue;
      if (changes_within(loop, *start) || changes_within(loop, *limit)) continue;
      const Dim distance = (step > 0 ? *limit - *start : *start - *limit) + (function.ends_with("_equal") ? 1 : 0);
      return ceil_divide(distance, std::abs(step));
    }
  }
  return std::nullopt;
}

}  // namespace ingot::codegen
