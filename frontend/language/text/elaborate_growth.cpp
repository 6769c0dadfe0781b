// Carried tensors whose size changes from one pass through a loop to the next, and their capacities.
#include <algorithm>
#include <unordered_set>

#include "frontend/language/text/loop.h"

namespace ingot::text {
namespace {

Names symbols_made_in(const Block& body) {
  Names names;
  for (const auto& node : body.nodes) {
    for (const Dim& symbol : symbols_bound_by(*node)) {
      if (symbol.as_symbol() != nullptr) names.insert(symbol.as_symbol()->name);
    }
  }
  return names;
}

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

// smaller + gap <= larger.
struct Ordering {
  Value smaller, larger;
  int gap;
};

// The comparisons that must all hold for a condition to be true.
std::vector<Ordering> orderings_in(Value condition) {
  std::vector<Ordering> found;
  std::unordered_set<Value> seen;
  for (Values pending{condition}; !pending.empty();) {
    const Value test = pending.back();
    pending.pop_back();
    const Node* node = test.node();
    if (node == nullptr || !seen.insert(test).second) continue;
    const Values& inputs = node->inputs;
    if (test.map_if("logical_and")) {
      pending.insert(pending.end(), inputs.begin(), inputs.end());
    } else if (test.map_if("less") || test.map_if("less_equal")) {
      found.push_back({inputs[0], inputs[1], test.map_if("less") ? 1 : 0});
    } else if (test.map_if("greater") || test.map_if("greater_equal")) {
      found.push_back({inputs[1], inputs[0], test.map_if("greater") ? 1 : 0});
    } else if (node->op == Op::if_ && node->outputs.size() == 1) {
      // An `and` that may skip its right side.
      const Array* skipped = node->regions[1].results[0].constant();
      if (skipped != nullptr && skipped->integer(0) == 0)
        pending.insert(pending.end(), {inputs[0], node->regions[0].results[0]});
    }
  }
  return found;
}

// The constant that each pass adds to a carried integer, or 0.
std::int64_t stride_of(const Block& body, std::size_t place) {
  const Value next = body.results[place];
  if (!next.map_if("add") && !next.map_if("subtract")) return 0;
  const Values& inputs = next.node()->inputs;
  const Array* amount = inputs[1].constant();
  if (inputs[0] != body.parameters[place] || amount == nullptr || next.rank() != 0 || !is_integer(next.dtype()))
    return 0;
  const std::int64_t stride = std::clamp(amount->integer(0), -kLargestSize, kLargestSize);
  return next.map_if("add") ? stride : -stride;
}

// The most that a size can reach if each pass turns it into at most `next`.
std::optional<Dim> derive_capacity(const Growth& changing, const Dim& next, const std::optional<Dim>& trips) {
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
  if (changing.entry_limit) capacity = max(initial, at_most(max(*changing.entry_limit, 0)));
  // A window that stops growing, as in x[-8:].
  if (const Dim ceiling = max(initial, largest_limit(next, name)); provably_less_equal(at_most(ceiling), ceiling)) {
    capacity = min(capacity.value_or(ceiling), ceiling);
  }
  // Faster growth, as in doubling, is followed pass by pass.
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

// Gives a stand-in symbol to each axis that the body changes. True if there was a new one.
bool Elaborator::find_growth(Loop& loop, const Block& body) {
  const auto next_size = [&](std::pair<std::size_t, int> axis) {
    return body.results[axis.first].shape()[axis.second];
  };
  std::vector<std::pair<std::size_t, int>> changed;
  Names stand_ins;
  for (Growth& growth : loop.growths) {
    stand_ins.insert(growth.symbol.as_symbol()->name);
    const Dim next = next_size(growth.axes[0]);
    const auto apart = std::stable_partition(growth.axes.begin(), growth.axes.end(),
                                             [&](const auto& axis) { return next_size(axis) == next; });
    changed.insert(changed.end(), apart, growth.axes.end());
    growth.axes.erase(apart, growth.axes.end());
  }
  const auto has_stand_in = [&](const Dim& size) {
    return size.as_symbol() && stand_ins.contains(size.as_symbol()->name);
  };
  const Names local = symbols_made_in(body);
  for (std::size_t place = 0; place < loop.carried.size(); ++place) {
    Carried& carried = loop.carried[place];
    const Shape& next = body.results[place].shape();
    if (carried.type.shape.size() != next.size()) {
      // It starts as one number, which fills the shape that the body gives, as far as that is known outside.
      carried.initial_shape = next;
      for (Dim& size : carried.initial_shape) {
        for (const Dim& symbol : symbols_of(size)) {
          if (local.contains(symbol.as_symbol()->name) || has_stand_in(symbol)) size = 1;
        }
      }
      carried.type.shape = carried.initial_shape;
      continue;
    }
    for (int axis = 0; axis < carried.type.rank(); ++axis) {
      if (carried.type.shape[axis] != next[axis] && !has_stand_in(carried.type.shape[axis]))
        changed.emplace_back(place, axis);
    }
  }

  const std::size_t first_new = loop.growths.size();
  for (const auto& [place, axis] : changed) {
    Carried& carried = loop.carried[place];
    const Dim& initial = carried.initial_shape[axis];
    const Dim next = next_size({place, axis});
    auto growth = std::find_if(loop.growths.begin() + first_new, loop.growths.end(), [&](const Growth& other) {
      return other.initial == initial && next_size(other.axes[0]) == next;
    });
    if (growth == loop.growths.end()) {
      const std::string name = fmt::format("{}_{}", carried.name, axis);
      // The marks keep it apart from every real symbol, and from the stand-ins of the loops around it.
      const std::string marks = std::string(block_depth_, '\'') + std::string(loop.growths.size(), '"');
      growth = loop.growths.insert(growth, {{}, initial, Dim::symbol(name + marks), name});
    }
    growth->axes.emplace_back(place, axis);
    carried.type.shape[axis] = growth->symbol;
    const auto declared = frame_->declared.find(carried.name);
    if (declared == frame_->declared.end() || declared->second->shape.size() != carried.type.rank()) continue;
    if (const std::optional<AxisName> named = axis_name(declared->second->shape[axis])) {
      if (frame_->fixed_sizes.contains(named->name)) continue;
      if (!named->name.empty()) growth->name = named->name;
      if (named->high) growth->declared_bound = named->high;
    }
  }
  return !changed.empty();
}

// What the condition of a `while` says of its sizes, as in len(x) < 64, or of its trips, as in k < n with k += 1.
void Elaborator::read_condition(Loop& loop, const Block& condition, const Block& body) {
  const auto steady = [&](Value limit) -> std::optional<ops::Interval> {
    const std::optional<ops::Interval> interval = interval_of(limit, counters_);
    if (!interval) return {};
    Names changing = symbols_made_in(condition);
    for (const Growth& growth : loop.growths) changing.insert(growth.symbol.as_symbol()->name);
    const auto used = [&](const std::string& name) {
      return mentions(interval->low, name) || mentions(interval->high, name);
    };
    return std::none_of(changing.begin(), changing.end(), used) ? interval : std::nullopt;
  };
  loop.most_trips.reset();
  for (const auto& [smaller, larger, gap] : orderings_in(condition.results[0])) {
    for (Growth& growth : loop.growths) {
      if (smaller.known() != Shape{growth.symbol}) continue;
      if (const auto limit = steady(larger)) growth.entry_limit = limit->high - gap;
    }
    for (std::size_t place = 0; place < condition.parameters.size(); ++place) {
      const std::int64_t stride = stride_of(body, place);
      if (stride == 0 || condition.parameters[place] != (stride > 0 ? smaller : larger)) continue;
      const std::optional<Dim> start = loop.carried[place].initial.known_size();
      const auto limit = steady(stride > 0 ? larger : smaller);
      if (!start || !limit) continue;
      const Dim distance = (stride > 0 ? limit->high - *start : *start - limit->low) + 1 - gap;
      loop.most_trips = max(ceil_divide(distance, std::abs(stride)), 0);
    }
  }
}

// Replaces the stand-ins by symbols with capacities. True if there were any.
bool Elaborator::bound_growth(Loop& loop, const Block& body) {
  const Names local = symbols_made_in(body);
  std::vector<Growth*> waiting;
  std::map<std::string, Dim> capacities;  // By the name that the body was built with.
  for (Growth& growth : loop.growths) {
    if (growth.bounded) capacities[growth.symbol.as_symbol()->name] = growth.symbol.as_symbol()->operands[0];
    if (!growth.bounded) waiting.push_back(&growth);
  }
  const auto next_of = [&](const Growth& growth) {
    const Dim& next = body.results[growth.axes[0].first].shape()[growth.axes[0].second];
    const Dim outside = upper_bound(next, [&](const Atom& symbol) { return local.contains(symbol.name); });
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
      capacity = derive_capacity(**chosen, next_of(**chosen), loop.most_trips);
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
                                              growth.axes[0].second, loop.carried[growth.axes[0].first].name);
      throw UnboundedSize(Error(message, error.hint(), builder_.location()), error.size());
    }
    growth.bounded = true;
    declared_sizes_.stems.insert(growth.name);
    capacities[stand_in] = growth.symbol.as_symbol()->operands[0];
    for (const auto& [place, axis] : growth.axes) loop.carried[place].type.shape[axis] = growth.symbol;
    waiting.erase(chosen);
  }
  return any;
}

}  // namespace ingot::text
