#include "frontend/onnx/loop_trips.h"

#include <algorithm>

namespace ingot::onnx {
namespace {

// A number that is `first` on the first trip, and rises by `step` on each.
struct Counter {
  Dim first;
  std::int64_t step;
};

Value unwrapped(Value value) {
  while (value.node_if(Op::reshape) != nullptr) value = value.node()->inputs[0];
  return value;
}

// The value as another plus a constant.
std::pair<Value, std::int64_t> split_offset(Value value) {
  constexpr std::int64_t kLargestOffset = 1 << 20;
  value = unwrapped(value);
  for (int side = 0; side < 2 && value.map_if("add") != nullptr; ++side) {
    const auto& known = value.node()->inputs[side].known();
    if (known && known->size() == 1 && known->front().is_constant() && known->front().low() >= 0 &&
        known->front().low() <= kLargestOffset)
      return {unwrapped(value.node()->inputs[1 - side]), known->front().value()};
  }
  return {value, 0};
}

std::optional<Counter> as_counter(Value value, const Block& body, const Values& initial) {
  const auto [base, offset] = split_offset(value);
  if (base == body.parameters[0]) return Counter{offset, 1};
  for (std::size_t i = 0; i < initial.size(); ++i) {
    const Value state = body.parameters[i + 1], next = body.results[i + 1];
    if (const auto [from, step] = split_offset(next); base == state && from == state && step > 0 && initial[i].known())
      return Counter{initial[i].known()->front() + offset, step};
    for (int axis = 0; value.known() && axis < std::min(state.rank(), next.rank()); ++axis) {
      const Dim step = next.shape()[axis] - state.shape()[axis];
      const Dim ahead = value.known()->front() - state.shape()[axis];
      if (step.is_constant() && step.value() > 0 && ahead.is_constant())
        return Counter{initial[i].shape()[axis] + ahead, step.value()};
    }
  }
  return std::nullopt;
}

// Comparisons that all hold whenever the condition does.
std::vector<const Node*> necessary_comparisons(Value condition) {
  constexpr int kMostVisits = 64;
  std::vector<const Node*> found;
  Values pending = {condition};
  for (int visits = 0; !pending.empty() && visits < kMostVisits; ++visits) {
    const Value value = unwrapped(pending.back());
    pending.pop_back();
    if (const Node* both = value.map_if("logical_and")) {
      pending.insert(pending.end(), both->inputs.begin(), both->inputs.end());
    } else if (const Node* branch = value.node_if(Op::if_)) {
      const auto index = std::ranges::find(branch->outputs, value) - branch->outputs.begin();
      for (int side = 0; side < 2; ++side) {
        if (branch->regions[side].results[index].known() == Shape{0})
          pending.push_back(branch->regions[1 - side].results[index]);
      }
    } else if (const Node* less = value.map_if("less"); less != nullptr && less->inputs[0].dtype() == DType::i64) {
      found.push_back(less);
    }
  }
  return found;
}

bool is_defined_in(const Block& body, Value value) {
  bool found = std::ranges::count(body.parameters, value) > 0;
  for_each_node(body, [&](const Node& node) { found = found || &node == value.node(); });
  return found;
}

}  // namespace

TripBounds find_trip_bounds(const Block& body, const Values& initial_states) {
  TripBounds bounds;
  for (const Node* less : necessary_comparisons(body.results[0])) {
    const std::optional<Counter> counter = as_counter(less->inputs[0], body, initial_states);
    const Value limit = unwrapped(less->inputs[1]);
    if (!counter) continue;
    if (!limit.known()) {
      if (!is_defined_in(body, limit)) bounds.limits.push_back(limit);
    } else if (const Dim end = limit.known()->front(); end.low() >= 0 && end.low() < (1 << 30)) {
      bounds.known.push_back(ceil_divide(max(end - counter->first, 0), counter->step) + 1);
    }
  }
  return bounds;
}

}  // namespace ingot::onnx
