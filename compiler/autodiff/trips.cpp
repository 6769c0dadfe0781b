#include "compiler/autodiff/trips.h"

#include <algorithm>
#include <cmath>

#include "compiler/interpreter/interpreter.h"

namespace ingot::autodiff {
namespace {

// A carried value that moves by a fixed step.
struct Count {
  std::size_t place;
  bool is_plain;  // Every pass takes that step.
  double step;
};

std::optional<double> number_in(Value value) {
  const std::optional<Array> known = element_count(value.shape()) == 1 ? evaluate_constant(value) : std::nullopt;
  return known ? std::optional(known->real(0)) : std::nullopt;
}

Value without_views(Value value) {
  while (value.node_if(Op::reshape) != nullptr || value.map_if("cast") != nullptr) value = value.node()->inputs[0];
  return value;
}

// The values that `value` is chosen from, if it is.
Values alternatives(Value value) {
  if (const Node* choice = value.map_if("where")) return {choice->inputs[1], choice->inputs[2]};
  const Node* branch = value.node_if(Op::if_);
  if (branch == nullptr) return {};
  const auto place = std::ranges::find(branch->outputs, value) - branch->outputs.begin();
  return {branch->regions[0].results[place], branch->regions[1].results[place]};
}

// What is added to `counter` to give `next`. A path on which nothing is added is taken to be one that leaves the loop.
std::optional<double> step_between(Value counter, Value next) {
  if (const Node* sum = next.map_if("add")) {
    if (sum->inputs[0] == counter || sum->inputs[1] == counter)
      return number_in(sum->inputs[sum->inputs[0] == counter ? 1 : 0]);
  }
  if (const Node* difference = next.map_if("subtract"); difference != nullptr && difference->inputs[0] == counter) {
    if (const std::optional<double> step = number_in(difference->inputs[1])) return -*step;
  }
  std::optional<double> shortest;
  for (const Value choice : alternatives(next)) {
    const std::optional<double> step = step_between(counter, choice);
    if (step && (!shortest || std::abs(*step) < std::abs(*shortest))) shortest = step;
  }
  return shortest;
}

class Analysis {
 public:
  Analysis(const Node& loop, ops::Counters& counters) : loop_(loop), body_(loop.regions[1]), counters_(counters) {}

  // The passes that the loop can make while `condition` holds.
  Trips under(Value condition, int depth = 0) {
    constexpr int kDeepest = 16;
    if (depth > kDeepest) return {};
    condition = without_views(condition);
    const auto& flags = loop_.regions[0].parameters;
    if (const auto flag = std::ranges::find(flags, condition); flag != flags.end())
      return {under(body_.results[flag - flags.begin()], depth + 1).most};
    Values parts;
    if (const Node* both = condition.map_if("logical_and")) parts = both->inputs;
    // `a and b` is a branch where b may not be needed.
    if (const Values choices = alternatives(condition); !choices.empty() && number_in(choices[1]) == 0)
      parts = {condition.node()->inputs[0], choices[0]};
    if (parts.empty()) return compared(condition);
    const std::optional<Dim> first = under(parts[0], depth + 1).most, second = under(parts[1], depth + 1).most;
    return {first && second ? min(*first, *second) : first ? first : second};
  }

 private:
  Trips compared(Value condition) {
    const Node* node = condition.node_if(Op::map);
    const std::string function = node != nullptr ? node->attributes.text("function") : "";
    const bool is_less = function.starts_with("less");
    if (!is_less && !function.starts_with("greater") && function != "not_equal") return {};
    for (const int side : {0, 1}) {
      const Value counter = without_views(node->inputs[side]);
      for (std::size_t place = 0; place < body_.parameters.size(); ++place) {
        const bool is_tested = counter == loop_.regions[0].parameters[place];
        if (!is_tested && counter != body_.parameters[place] && counter != body_.results[place]) continue;
        const std::optional<double> step = step_between(body_.parameters[place], body_.results[place]);
        if (!step || *step == 0 || (function != "not_equal" && (*step > 0) != (is_less == (side == 0)))) continue;
        const bool is_plain = is_tested && counter == node->inputs[side] &&
                              alternatives(body_.results[place]).empty() && function != "not_equal";
        return counted({place, is_plain, *step}, node->inputs[1 - side],
                       function.ends_with("_equal") && function != "not_equal");
      }
    }
    return growing(*node, is_less);
  }

  Trips counted(const Count& count, Value limit, bool includes_limit) {
    const Value start = loop_.inputs[count.place];
    // Two more passes allow for rounding, for a test that comes late, and for a last pass that leaves early.
    if (is_float(start.dtype())) {
      const std::optional<double> first = number_in(start), last = number_in(limit);
      const double steps = first && last ? std::ceil((*last - *first) / count.step) : HUGE_VAL;
      return steps < kLargestSize ? Trips{Dim(static_cast<std::int64_t>(std::max(steps * 1.01, 0.0)) + 2)} : Trips{};
    }
    const auto first = ops::interval_of(without_views(start), counters_),
               last = ops::interval_of(without_views(limit), counters_);
    if (!first || !last || std::abs(count.step) >= kLargestSize) return {};
    const Dim distance =
        (count.step > 0 ? last->high - first->low : first->high - last->low) + (includes_limit ? 1 : 0);
    const Dim trips = max(ceil_divide(distance, static_cast<std::int64_t>(std::abs(count.step))), 0);
    counters_[body_.parameters[count.place]] =
        count.step > 0 ? ops::Interval{first->low, last->high} : ops::Interval{last->low, first->high};
    const bool is_exact =
        count.is_plain && start.dtype() == DType::i64 && start.known() && limit.known() && !mentions_own_size(trips);
    return mentions_own_size(trips) ? Trips{} : Trips{is_exact ? trips : trips + 2, is_exact};
  }

  // As in `while len(y) < 64`.
  Trips growing(const Node& comparison, bool is_less) const {
    const Value size = comparison.inputs[is_less ? 0 : 1];
    const auto limit = ops::interval_of(comparison.inputs[is_less ? 1 : 0], counters_);
    if (!size.known() || !mentions_own_size(size.known()->front()) || !limit || mentions_own_size(limit->high))
      return {};
    return {max(limit->high, 0) + 2};
  }

  bool mentions_own_size(const Dim& size) const {
    std::vector<Dim> own = symbols_bound_by(loop_);
    for (const Block& region : loop_.regions)
      for_each_node(region,
                    [&](const Node& node) { std::ranges::copy(symbols_bound_by(node), std::back_inserter(own)); });
    return std::ranges::any_of(own, [&](const Dim& symbol) { return mentions(size, symbol.as_symbol()->name); });
  }

  const Node& loop_;
  const Block& body_;
  ops::Counters& counters_;
};

}  // namespace

Trips count_trips(const Node& loop, ops::Counters& counters) {
  return Analysis(loop, counters).under(loop.regions[0].results[0]);
}

}  // namespace ingot::autodiff
