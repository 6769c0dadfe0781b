#include "compiler/ops/loops.h"

#include <algorithm>

#include "compiler/ops/elementwise.h"
#include "compiler/support/unbounded_size.h"

namespace ingot::ops {
namespace {

// The largest value that `size` compares the named symbol with, in a min or a max.
Dim largest_limit(const Dim& size, const std::string& name) {
  if (!mentions(size, name)) return size.low() < kProvisionalBound ? size : 0;
  Dim limit = 0;
  for (const Term& term : size.terms()) {
    for (const auto& atom : term.factors) {
      if (atom->is_long() || (atom->kind != Atom::Kind::min && atom->kind != Atom::Kind::max)) continue;
      for (const Dim& operand : atom->operands) limit = max(limit, largest_limit(operand, name));
    }
  }
  return limit;
}

// The most that a size can reach if each trip turns it into at most `next`.
std::optional<Dim> derive_capacity(const LoopBuilder::Growth& changing, const Dim& next, const Trips& counted) {
  const std::optional<Dim>& trips = counted.most;
  const Dim &initial = changing.initial, &size = changing.symbol;
  const std::string& name = size.as_symbol()->name;
  const auto at_most = [&](const Dim& limit) {
    const Dim within_limit = substitute(next, name, Dim::symbol(name, 0, limit));
    return upper_bound(within_limit, [&](const Atom& symbol) { return symbol.name == name; });
  };
  if (provably_less_equal(next, size)) return initial;
  if (Dim second = max(initial, at_most(initial)); provably_less_equal(at_most(second), second)) return second;

  std::optional<Dim> capacity;
  const Dim growth = substitute(next, name, 0);
  if (trips && provably_less_equal(next, size + growth)) capacity = initial + *trips * max(growth, 0);
  if (const auto limit = counted.entry_limits.find(name); limit != counted.entry_limits.end())
    capacity = max(initial, at_most(max(limit->second, 0)));
  // A window that stops growing, as in x[-8:].
  if (const Dim ceiling = max(initial, largest_limit(next, name)); provably_less_equal(at_most(ceiling), ceiling)) {
    capacity = min(capacity.value_or(ceiling), ceiling);
  }
  // Faster growth, as in doubling, is followed trip by trip.
  constexpr std::int64_t kFewTrips = 16;
  if (capacity || !trips || trips->high() > kFewTrips || !linear_coefficient(next, name).value_or(size).is_constant())
    return capacity;
  Dim reached = initial;
  for (std::int64_t trip = 0; trip < trips->high(); ++trip) {
    const Dim further = at_most(reached);
    if (!provably_less_equal(reached, further) || further.low() > kLargestSize) return {};
    reached = further;
  }
  return reached;
}

}  // namespace

InnerSizes LoopBuilder::inner_sizes(const Block& body) const {
  InnerSizes inner;
  inner.note(body);
  for (const Growth& growth : growths) inner.carried.insert(growth.symbol.as_symbol()->name);
  return inner;
}

bool LoopBuilder::find_growth(const Block& body) {
  using Axis = std::pair<std::size_t, int>;
  const auto next_size = [&](Axis axis) { return body.results[axis.first].shape()[axis.second]; };
  std::vector<Axis> changed;
  for (Growth& growth : growths) {
    const Dim next = next_size(growth.axes[0]);
    const auto apart = std::stable_partition(growth.axes.begin(), growth.axes.end(),
                                             [&](Axis axis) { return next_size(axis) == next; });
    changed.insert(changed.end(), apart, growth.axes.end());
    growth.axes.erase(apart, growth.axes.end());
  }
  for (std::size_t place = 0; place < carried.size(); ++place) {
    const Type& type = carried[place].type;
    for (int axis = 0; axis < type.rank() && type.rank() == body.results[place].rank(); ++axis) {
      const Dim& size = type.shape[axis];
      if (size != next_size({place, axis}) && std::ranges::count(growths, size, &Growth::symbol) == 0)
        changed.emplace_back(place, axis);
    }
  }

  const std::size_t first_new = growths.size();
  for (const auto& [place, axis] : changed) {
    const Dim &initial = carried[place].initial_shape[axis], next = next_size({place, axis});
    auto growth = std::find_if(growths.begin() + first_new, growths.end(), [&](const Growth& other) {
      return shares_sizes_ && other.initial == initial && next_size(other.axes[0]) == next;
    });
    if (growth == growths.end()) {
      const std::string name = fmt::format("{}_{}", carried[place].name, axis);
      // The marks keep it apart from every real symbol, and from the stand-ins of the loops around it.
      const std::string marks = std::string(builder_.open_blocks().size(), '\'') + std::string(growths.size(), '"');
      growth = growths.insert(growth, {{}, initial, Dim::symbol(name + marks), name});
    }
    growth->axes.emplace_back(place, axis);
    carried[place].type.shape[axis] = growth->symbol;
  }
  return !changed.empty();
}

bool LoopBuilder::bound_growth(const Block& body, const Trips& trips) {
  const InnerSizes inner = inner_sizes(body);
  std::vector<Growth*> waiting;
  std::map<std::string, Dim> capacities;  // By the name that the body was built with.
  for (Growth& growth : growths) {
    if (growth.is_bounded) capacities[growth.symbol.as_symbol()->name] = growth.symbol.as_symbol()->operands[0];
    if (!growth.is_bounded) waiting.push_back(&growth);
  }
  const auto next_of = [&](const Growth& growth) {
    const Dim& next = body.results[growth.axes[0].first].shape()[growth.axes[0].second];
    const Dim outside = inner.largest(next);
    const Dim limited = substitute(outside, [&](const Atom& symbol) -> std::optional<Dim> {
      const auto found = capacities.find(symbol.name);
      return found == capacities.end() ? std::nullopt : std::optional(Dim::symbol(symbol.name, 0, found->second));
    });
    return upper_bound(limited, [&](const Atom& symbol) { return capacities.contains(symbol.name); });
  };
  const auto stands_alone = [&](const Growth* growth) {
    return std::none_of(waiting.begin(), waiting.end(), [&](const Growth* other) {
      return other != growth && mentions(next_of(*growth), other->symbol.as_symbol()->name);
    });
  };

  const bool any = !waiting.empty();
  while (!waiting.empty()) {
    // One size may follow another, as a mask follows its tokens, so that other one is bounded first.
    auto chosen = std::find_if(waiting.begin(), waiting.end(), stands_alone);
    std::optional<Dim> capacity;
    if (chosen != waiting.end()) {
      capacity = derive_capacity(**chosen, next_of(**chosen), trips);
    } else {
      chosen = waiting.begin();
    }
    Growth& growth = **chosen;
    // A declared bound speaks of the last size, which is the largest only if the size never falls.
    if (growth.declared_bound) {
      const Dim& bound = *growth.declared_bound;
      if (!capacity) capacity = provably_less_equal(bound, growth.initial) ? growth.initial : bound;
      if (provably_less_equal(growth.symbol, body.results[growth.axes[0].first].shape()[growth.axes[0].second])) {
        capacity = min(*capacity, bound);
      }
    }
    const std::string stand_in = growth.symbol.as_symbol()->name;
    try {
      growth.symbol = builder_.new_size(growth.name, capacity);
    } catch (const UnboundedSize& error) {
      const std::string message = fmt::format("axis {} of '{}' changes size in this loop, and nothing says how far",
                                              growth.axes[0].second, carried[growth.axes[0].first].name);
      throw UnboundedSize(Error(message, error.hint(), builder_.location()), error.size());
    }
    growth.is_bounded = true;
    capacities[stand_in] = growth.symbol.as_symbol()->operands[0];
    for (const auto& [place, axis] : growth.axes) carried[place].type.shape[axis] = growth.symbol;
    waiting.erase(chosen);
  }
  return any;
}

Values counted_loop(Builder& builder, const Dim& count, Values initial, const LoopStep& step) {
  if (count == 0) return initial;
  if (count == 1) return step(builder.size(0), initial);
  initial.insert(initial.begin(), builder.size(0));
  const auto parameters = [&] {
    Values carried;
    for (const Value value : initial) carried.push_back(builder.parameter(carried.empty() ? "step" : "", value.type()));
    return carried;
  };
  Block condition = builder.region([&] { return Values{less(builder, parameters()[0], builder.size(count))}; });
  Block body = builder.region([&] {
    const Values carried = parameters();
    Values next = step(carried[0], {carried.begin() + 1, carried.end()});
    next.insert(next.begin(), add(builder, carried[0], 1));
    return next;
  });
  const Values results = builder.while_loop(initial, std::move(condition), std::move(body));
  return {results.begin() + 1, results.end()};
}

}  // namespace ingot::ops
