#include "compiler/transforms/stream/short_signals.h"

#include <algorithm>
#include <numeric>

#include "compiler/transforms/stream/extents.h"

namespace ingot::stream {
namespace {

Dim when_long(const Dim& dim, const std::string& size) {
  return substitute(dim, size, Dim::symbol(size, kFewestUnits, 2 * kFewestUnits));
}

// By the graph's own checks.
std::int64_t shortest_signal(const Graph& whole, const std::string& size) {
  std::int64_t shortest = 1;
  for (const auto& node : whole.body.nodes) {
    if (node->op != Op::require || when_long(node->as<op::Require>().zero, size) != 0) continue;
    for (std::int64_t enough = kFewestUnits; shortest < enough;) {
      const std::int64_t length = std::midpoint(shortest, enough);
      if (substitute(node->as<op::Require>().zero, size, length) == 0) {
        enough = length;
      } else {
        shortest = length + 1;
      }
    }
  }
  return shortest;
}

}  // namespace

void require_right_when_short(const Graph& whole, const std::string& size, std::int64_t multiple) {
  const Dim shortest = ceil_divide(shortest_signal(whole, size), multiple) * multiple;
  const auto grows = [&](const Dim& dim) { return mentions(when_long(dim, size), size); };
  const auto differs = [&](const Dim& dim) {
    const Dim formula = when_long(dim, size);
    // With one step at most, a signal that is too short has no result to differ from.
    return mentions(dim, size) && formula != 1 &&
           substitute(dim, size, shortest) != max(substitute(formula, size, shortest), 0);
  };
  const auto is_filling = [&](Value value) {
    return std::ranges::any_of(value.shape(), [&](const Dim& dim) { return !grows(dim) && differs(dim); });
  };
  ValueSet seen;
  for (Values pending = whole.body.results; !pending.empty();) {
    const Value value = pending.back();
    pending.pop_back();
    if (!seen.insert(value) || value.node() == nullptr || std::ranges::any_of(value.shape(), grows)) continue;
    const Values operands = operands_of(*value.node());
    if ((value.known() && std::ranges::any_of(*value.known(), differs)) ||
        (!is_filling(value) && std::ranges::any_of(operands, is_filling))) {
      refuse("it counts on a number of steps, and differs for a signal that is shorter than that",
             "pad the signal's start, so that it always has enough", value.node()->location);
    }
    pending.insert(pending.end(), operands.begin(), operands.end());
  }
}

}  // namespace ingot::stream
