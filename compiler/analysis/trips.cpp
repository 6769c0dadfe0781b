#include "compiler/analysis/trips.h"

#include <algorithm>
#include <cmath>

#include "compiler/analysis/queries.h"
#include "compiler/interpreter/interpreter.h"

namespace ingot {
namespace {

// Where a single number is really made, behind kernels and reshapes.
Value origin_of(Value value) {
  if (const Node* kernel = value.node_if(Op::kernel)) return origin_of(kernel->regions[0].results[0]);
  return value.node_if(Op::reshape) != nullptr ? origin_of(value.node()->inputs[0]) : value;
}

Value before_casts(Value value) {
  value = origin_of(value);
  return value.map_if(Fn::cast) != nullptr ? before_casts(value.node()->inputs[0]) : value;
}

std::optional<double> number_in(Value value) {
  value = origin_of(value);
  if (element_count(value.shape()) != 1) return std::nullopt;
  if (value.known() && is_static(*value.known())) return value.known()->front().value();
  const std::optional<Array> known = evaluate_constant(value);
  return known && std::abs(known->real(0)) < kLargestSize ? std::optional(known->real(0)) : std::nullopt;
}

// The value as another plus a number.
std::pair<Value, double> split_offset(Value value) {
  value = origin_of(value);
  const bool adds = value.map_if(Fn::add) != nullptr;
  for (int side = 1; side >= (adds ? 0 : 1) && (adds || value.map_if(Fn::subtract) != nullptr); --side) {
    if (const auto offset = number_in(value.node()->inputs[side]); offset && std::abs(*offset) < kLargestSize)
      return {origin_of(value.node()->inputs[1 - side]), adds ? *offset : -*offset};
  }
  return {value, 0};
}

// The values that `value` is chosen from, if it is.
Values alternatives(Value value) {
  if (const Node* choice = value.map_if(Fn::where)) return {choice->inputs[1], choice->inputs[2]};
  const Node* branch = value.node_if(Op::if_);
  if (branch == nullptr) return {};
  const auto place = std::ranges::find(branch->outputs, value) - branch->outputs.begin();
  return {branch->regions[0].results[place], branch->regions[1].results[place]};
}

// The shortest step from `counter` to `next`. A path on which nothing is added is taken to be one that leaves the loop.
double step_between(Value counter, Value next, int depth = 0) {
  constexpr int kDeepest = 16;  // Values share operands, so a walk without a limit could take exponential time.
  if (const auto [from, step] = split_offset(next); from == counter) return step;
  double shortest = 0;
  for (const Value choice : depth < kDeepest ? alternatives(origin_of(next)) : Values()) {
    const double step = step_between(counter, choice, depth + 1);
    if (step != 0 && (shortest == 0 || std::abs(step) < std::abs(shortest))) shortest = step;
  }
  return shortest;
}

// A comparison that must hold for the loop to go on. A late one is made by the trip before.
struct Test {
  Fn function;
  Value tested, limit;
  bool is_late;

  bool is_strict() const { return function != Fn::less_equal && function != Fn::greater_equal; }
  bool ends_rising() const { return function != Fn::greater && function != Fn::greater_equal; }
  bool ends_falling() const { return function != Fn::less && function != Fn::less_equal; }
};

Fn mirrored(Fn function) {
  if (function == Fn::less || function == Fn::greater) return function == Fn::less ? Fn::greater : Fn::less;
  if (function == Fn::not_equal) return function;
  return function == Fn::less_equal ? Fn::greater_equal : Fn::less_equal;
}

class TripCounter {
 public:
  TripCounter(const Values& initial, const Block& condition, const Block& body, const Counters& outer)
      : initial_(initial), condition_(condition), body_(body), outer_(outer) {
    for (const Block* region : {&condition, &body}) inner_.note(*region);
    inner_.note_carried(body.parameters, initial);
  }

  Trips run() {
    constexpr int kMostVisits = 64;
    std::vector<std::pair<Value, bool>> pending = {{condition_.results[0], false}};
    for (int visits = 0; !pending.empty() && visits < kMostVisits; ++visits) {
      const Value value = before_casts(pending.back().first);
      const bool is_late = pending.back().second;
      pending.pop_back();
      const auto flag = std::ranges::find(condition_.parameters, value);
      const Node* node = value.node();
      if (flag != condition_.parameters.end()) {
        pending.emplace_back(body_.results[flag - condition_.parameters.begin()], true);
      } else if (value.map_if(Fn::logical_and) != nullptr) {
        pending.insert(pending.end(), {{node->inputs[0], is_late}, {node->inputs[1], is_late}});
      } else if (const Values choices = alternatives(value); !choices.empty()) {
        // `a and b` is a branch where b may not be needed.
        if (number_in(choices[1]) == 0)
          pending.insert(pending.end(), {{node->inputs[0], is_late}, {choices[0], is_late}});
        if (number_in(choices[0]) == 0) pending.emplace_back(choices[1], is_late);
      } else if (value.node_if(Op::map) != nullptr && is_comparison(node->function()) &&
                 node->function() != Fn::equal) {
        apply({node->function(), node->inputs[0], node->inputs[1], is_late}, visits == 0);
        apply({mirrored(node->function()), node->inputs[1], node->inputs[0], is_late}, visits == 0);
      }
    }
    return std::move(trips_);
  }

 private:
  void apply(const Test& test, bool is_alone) {
    const Value tested = before_casts(test.tested);
    if (tested.known() && inner_.appear_in(tested.known()->front()))
      return apply_to_size(test, tested.known()->front());
    const auto [base, offset] = split_offset(tested);
    for (std::size_t place = 0; place < initial_.size(); ++place) {
      const Value counter = body_.parameters[place], next = origin_of(body_.results[place]);
      const bool is_present = base == counter || base == condition_.parameters[place];
      const double step = is_present || tested == next ? step_between(counter, next) : 0;
      if (step == 0 || !(step > 0 ? test.ends_rising() : test.ends_falling())) continue;
      if (!is_inside(origin_of(test.limit))) trips_.limits.push_back(origin_of(test.limit));
      if (is_float(counter.dtype())) return count_reals(test, initial_[place], offset, step);
      const std::optional<Interval> first = range_of(initial_[place]), last = range_of(test.limit);
      if (!first || !last) return;
      const bool is_regular = alternatives(next).empty() && test.function != Fn::not_equal;
      const auto stride = static_cast<std::int64_t>(step), ahead = is_present ? static_cast<std::int64_t>(offset) : 0;
      count(test, {first->low + ahead, first->high + ahead}, *last, stride, is_regular);
      // A late test lets one more value into the body.
      const std::int64_t beyond = (test.is_late ? stride : 0) - ahead;
      trips_.counters[counter] =
          step > 0 ? Interval{first->low, test.is_late ? max(first->high, last->high + beyond) : last->high + beyond}
                   : Interval{test.is_late ? min(first->low, last->low + beyond) : last->low + beyond, first->high};
      const auto is_settled = [](Value value) { return origin_of(value).known() && value.dtype() == DType::i64; };
      trips_.is_exact = is_alone && is_regular && origin_of(test.tested) == tested && is_settled(initial_[place]) &&
                        is_settled(test.limit);
    }
  }

  // As in `while len(y) < 64`.
  void apply_to_size(const Test& test, const Dim& size) {
    if (test.ends_falling()) return;
    if (!is_inside(origin_of(test.limit))) trips_.limits.push_back(origin_of(test.limit));
    const std::optional<Interval> last = range_of(test.limit);
    if (!last) return;
    if (!test.is_late && size.as_symbol() != nullptr)
      trips_.entry_limits[size.as_symbol()->name] = last->high - (test.is_strict() ? 1 : 0);
    for (std::size_t place = 0; place < initial_.size(); ++place) {
      for (int axis = 0; axis < initial_[place].rank(); ++axis) {
        const Dim& own = body_.parameters[place].shape()[axis];
        const Dim step = body_.results[place].shape()[axis] - own, first = initial_[place].shape()[axis] + size - own;
        if (step.is_constant() && step.value() > 0 && (size - own).is_constant())
          return count(test, {first, first}, *last, step.value(), true);
      }
    }
    lower(trips_.likely, max(last->high, 0) + kSpareTrips);
  }

  void count(const Test& test, const Interval& first, const Interval& last, std::int64_t step, bool is_regular) {
    const Dim distance = (step > 0 ? last.high - first.low : first.high - last.low) + (test.is_strict() ? 0 : 1);
    const Dim passed = max(ceil_divide(distance, std::abs(step)), 0);
    if (is_regular) lower(trips_.most, passed + (test.is_late ? 1 : 0));
    lower(trips_.likely, is_regular ? *trips_.most : passed + kSpareTrips);
  }

  void count_reals(const Test& test, Value start, double offset, double step) {
    const std::optional<double> first = number_in(start), last = number_in(test.limit);
    const double steps = first && last ? std::ceil((*last - *first - offset) / step) : HUGE_VAL;
    if (steps < kLargestSize)
      lower(trips_.likely, static_cast<std::int64_t>(std::max(steps * 1.01, 0.0)) + kSpareTrips);
  }

  // Nothing unless it is settled before the loop starts.
  std::optional<Interval> range_of(Value value) const {
    value = origin_of(value);
    std::optional<Interval> range = interval_of(value, outer_);
    if (!range && value.map_if(Fn::cast) != nullptr) {
      range = range_of(value.node()->inputs[0]);
      if (range && range->low.low() < 0 && !is_signed(value.dtype()) && !is_float(value.dtype())) return std::nullopt;
    }
    return range && !inner_.appear_in(range->low) && !inner_.appear_in(range->high) ? range : std::nullopt;
  }

  bool is_inside(Value value) const {
    const auto makes_it = [&](const Node& node) { return &node == value.node(); };
    return std::ranges::any_of(std::array{&condition_, &body_}, [&](const Block* region) {
      return std::ranges::count(region->parameters, value) > 0 || any_node(*region, makes_it);
    });
  }

  static void lower(std::optional<Dim>& bound, const Dim& to) { bound = bound ? min(*bound, to) : to; }

  // These allow for rounding, for a test that comes late, and for a last trip that leaves early.
  static constexpr int kSpareTrips = 2;

  const Values& initial_;
  const Block &condition_, &body_;
  const Counters& outer_;
  InnerSizes inner_;
  Trips trips_;
};

}  // namespace

Trips count_trips(const Values& initial, const Block& condition, const Block& body, const Counters& outer) {
  return TripCounter(initial, condition, body, outer).run();
}

}  // namespace ingot
