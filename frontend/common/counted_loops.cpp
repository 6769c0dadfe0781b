#include "frontend/common/counted_loops.h"

#include <algorithm>

#include "compiler/ops/elementwise.h"

namespace ingot::reader {
namespace {

// The first value of each state that a trip raises by 1, by its place.
using Starts = std::map<std::size_t, Dim>;

// Thrown where a later build of the body, with other sizes, no longer counts as the first did.
struct Miscounted : std::exception {};

Value unshaped(Value x) { return x.node_if(Op::reshape) != nullptr ? unshaped(x.node()->inputs[0]) : x; }

std::optional<Dim> only_size(Value x) {
  return x && x.known() && x.known()->size() == 1 ? std::optional(x.known()->front()) : std::nullopt;
}

bool is_next_after(const Datum& next, const Datum& counter) {
  const Node* sum = next.is_tensor() ? unshaped(next.tensor).map_if(Fn::add) : nullptr;
  return sum != nullptr && unshaped(sum->inputs[0]) == unshaped(counter.tensor) && only_size(sum->inputs[1]) == Dim(1);
}

// For a condition of the form a < m && b < n ..., the least distance from a start to its limit.
std::optional<Dim> distance_in(Value condition, const std::function<std::optional<Dim>(Value)>& start_of,
                               int depth = 0) {
  constexpr int kDeepest = 4;
  condition = unshaped(condition);
  if (const Node* both = condition.map_if(Fn::logical_and); both != nullptr && depth < kDeepest) {
    const auto first = distance_in(both->inputs[0], start_of, depth + 1);
    const auto second = distance_in(both->inputs[1], start_of, depth + 1);
    return first && second ? std::optional(min(*first, *second)) : std::nullopt;
  }
  const Node* test = condition.map_if(Fn::less);
  if (test == nullptr) return std::nullopt;
  const auto start = start_of(unshaped(test->inputs[0])), limit = only_size(test->inputs[1]);
  return start && limit ? std::optional(*limit - *start) : std::nullopt;
}

// `next` is the condition, and then the states.
std::optional<Dim> trips_shown_by(const Data& states, const Data& next, const Starts& starts) {
  if (!std::ranges::all_of(
          starts, [&](const auto& each) { return is_next_after(next.at(each.first + 1), states[each.first]); }))
    return std::nullopt;
  return distance_in(next.at(0).tensor, [&](Value tested) -> std::optional<Dim> {
    for (const auto& [place, start] : starts) {
      if (unshaped(next[place + 1].tensor) == tested) return start;
    }
    return std::nullopt;
  });
}

std::optional<Starts> find_counters(Context& context, const Loop& loop, const Dim& trips) try {
  Starts starts;
  bool counts = false;
  context.trial([&] {
    const Data states = stand_ins(context.builder, loop.states), next = loop.body({}, states);
    for (std::size_t i = 0; i < states.size(); ++i) {
      const auto start = only_size(loop.states[i].tensor);
      const bool is_wide = start && size_of(states[i].tensor.dtype()) >= 4 && is_signed(states[i].tensor.dtype());
      if (is_wide && is_next_after(next.at(i + 1), states[i])) starts.emplace(i, *start);
    }
    counts = trips_shown_by(states, next, starts) == trips;
    return Values();
  });
  return counts ? std::optional(starts) : std::nullopt;
} catch (const Error&) {
  return std::nullopt;  // The body may need the forms that run_loop gives its sequences.
}

Data run_counted(Context& context, const std::string& operation, const std::string& name, const Loop& loop,
                 const Starts& starts, const Dim& trips) {
  Builder& builder = context.builder;
  const auto without_counters = [&](Data states) {
    for (const auto& [place, start] : starts) states[place] = {};
    return states;
  };
  const auto with_counters = [&](Data states, Value passed) {
    for (const auto& [place, start] : starts) {
      const Type& type = loop.states[place].tensor.type();
      const Value count = start == 0 ? passed : ops::add(builder, passed, builder.size(start));
      states[place] = builder.reshape(builder.cast(count, type.dtype), type.shape);
    }
    return states;
  };
  const auto body = [&](Value trip, const Data& others) {
    const Data states = with_counters(others, trip), next = loop.body(trip, states);
    if (trips_shown_by(states, next, starts) != trips) throw Miscounted();
    Data results = without_counters({next.begin() + 1, next.end()});
    results.insert(results.begin(), builder.scalar(DType::boolean, 1));
    return results;
  };
  const Value count = builder.size(max(trips, 0));
  return with_counters(
      run_loop(context, operation, name, {count, {}, without_counters(loop.states), body, loop.captured}), count);
}

}  // namespace

Data run_while(Context& context, const std::string& operation, const std::string& name, const Loop& loop) {
  const std::optional<Dim> trips = distance_in(loop.condition, only_size);
  const std::optional<Starts> starts = trips ? find_counters(context, loop, *trips) : std::nullopt;
  try {
    if (starts) return run_counted(context, operation, name, loop, *starts, *trips);
  } catch (const Miscounted&) {
    return run_loop(context, operation, name, loop);
  }
  return run_loop(context, operation, name, loop);
}

Data stand_ins(Builder& builder, Data states) {
  for (Datum& state : states) {
    if (state.tensor) state.tensor = builder.parameter("", state.tensor.type());
  }
  return states;
}

Value as_position(Builder& builder, Value index) {
  if (!is_integer(index.dtype())) fail("a position must be an integer, not {}", to_string(index.type()));
  index = builder.reshape(unshaped(index), {});
  const Node* cast = index.map_if(Fn::cast);
  const bool counts_trips = cast != nullptr && cast->inputs[0].node() == nullptr && cast->inputs[0].name().empty() &&
                            cast->inputs[0].dtype() == DType::i64 && index.dtype() == DType::i32;
  return counts_trips ? cast->inputs[0] : builder.cast(index, DType::i64);
}

}  // namespace ingot::reader
