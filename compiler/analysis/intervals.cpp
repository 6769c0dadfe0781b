#include "compiler/analysis/intervals.h"

namespace ingot {
namespace {

std::optional<Interval> combine(Fn function, const Interval& a, const Interval& b) {
  if (function == Fn::add) return Interval{a.low + b.low, a.high + b.high};
  if (function == Fn::subtract) return Interval{a.low - b.high, a.high - b.low};
  if (function == Fn::minimum) return Interval{min(a.low, b.low), min(a.high, b.high)};
  if (function == Fn::maximum) return Interval{max(a.low, b.low), max(a.high, b.high)};
  if (a.low.low() < 0 || b.low.low() < 0) return {};
  if (function == Fn::multiply) return Interval{a.low * b.low, a.high * b.high};
  if (function == Fn::floor_divide && b.low.low() > 0) return Interval{0, floor_divide(a.high, b.low)};
  return {};
}

std::optional<Interval> search(Value scalar, const Counters& counters, int depth) {
  constexpr int kDeepest = 8;  // Values share operands, so a walk without a limit could take exponential time.
  if (element_count(scalar.shape()) != 1 || !is_integer(scalar.dtype()) || depth > kDeepest) return {};
  if (scalar.known()) return Interval{scalar.known()->front(), scalar.known()->front()};
  if (const auto counter = counters.find(scalar); counter != counters.end()) return counter->second;
  const Node* node = scalar.node_if(Op::map);
  if (scalar.map_if(Fn::cast) != nullptr) return search(node->inputs[0], counters, depth + 1);
  if (node == nullptr || node->inputs.size() != 2) return {};
  const std::optional<Interval> a = search(node->inputs[0], counters, depth + 1);
  const std::optional<Interval> b = a ? search(node->inputs[1], counters, depth + 1) : std::nullopt;
  return a && b ? combine(node->function(), *a, *b) : std::nullopt;
}

}  // namespace

std::optional<Interval> interval_of(Value scalar, const Counters& counters) {
  try {
    const std::optional<Interval> found = search(scalar, counters, 0);
    // Sums of these must not overflow in their turn.
    const auto modest = [](const Dim& end) { return end.offset() > -kLargestSize && end.offset() < kLargestSize; };
    return found && modest(found->low) && modest(found->high) ? found : std::nullopt;
  } catch (const Error&) {
    return {};  // A Dim refuses to overflow.
  }
}

}  // namespace ingot
