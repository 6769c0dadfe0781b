#include "frontend/onnx/loops.h"

#include <algorithm>
#include <limits>

#include "compiler/ops/creation.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/lookup.h"
#include "compiler/ops/movement.h"
#include "frontend/onnx/forms.h"
#include "frontend/onnx/loop_trips.h"

namespace ingot::onnx {
namespace {

constexpr std::int64_t kMostUnrolled = 64;

// A Loop with its states spread over tensors.
struct TensorLoop {
  Value limit;
  Value condition;
  Values states;
  std::function<Values(Value trip, const Values& states)> body;
  std::set<std::size_t> packed;  // The states that hold packed sequences.
};

// A loop's body as built once, only to learn its types.
struct Trial {
  std::vector<Type> before;  // Of the states, with a symbol for each size that changes.
  std::vector<Type> after;
  std::vector<Type> outputs;
  InnerSizes inner;
  bool can_stop = true;
  TripBounds bounds;

  // What a trip adds to an axis of a state, exactly or at most, if that is the same for every trip.
  std::optional<Dim> growth(std::size_t state, int axis, bool exactly) const {
    const Dim& next = after[state].shape[axis];
    const Dim step = (exactly ? next : inner.largest(next)) - before[state].shape[axis];
    return inner.appear_in(step) ? std::nullopt : std::optional(step);
  }
};

Trial try_body(Call& call, const TensorLoop& loop, const std::vector<Type>& state_types) {
  const Block block = call.importer.trial([&] {
    const Value trip = call.builder.parameter("", {DType::i64, {}});
    Values states;
    for (const Type& type : state_types) states.push_back(call.builder.parameter("", type));
    return loop.body(trip, states);
  });
  Trial trial{state_types};
  trial.can_stop = block.results[0].known() != Shape{1};
  trial.bounds = find_trip_bounds(block, loop.states);
  trial.bounds.limits.push_back(loop.limit);
  for (std::size_t i = 1; i < block.results.size(); ++i)
    (i <= state_types.size() ? trial.after : trial.outputs).push_back(block.results[i].type());
  trial.inner.note(block);
  return trial;
}

// The number of trips that the loop cannot pass, if the model gives one. Exporters write a huge one for none.
std::optional<Dim> trip_limit(Value limit) {
  if (!limit || !limit.known()) return std::nullopt;
  const Dim most = limit.known()->front();
  return most.low() < std::numeric_limits<std::int32_t>::max() ? std::optional(max(most, 0)) : std::nullopt;
}

// Finds the axes of carried values that change from trip to trip.
Trial settle_types(Call& call, const TensorLoop& loop) {
  std::vector<Type> types;
  for (const Value state : loop.states) types.push_back(state.type());
  std::set<std::string> changing;
  Trial trial;
  do {
    trial = try_body(call, loop, types);
    for (std::size_t i = 0; i < types.size(); ++i) {
      if (trial.after[i].dtype != types[i].dtype || trial.after[i].rank() != types[i].rank()) {
        call.refuse(
            fmt::format("a carried value that changes from {} to {}", to_string(types[i]), to_string(trial.after[i])));
      }
      for (int axis = 0; axis < types[i].rank(); ++axis) {
        Dim& size = types[i].shape[axis];
        if (size == trial.after[i].shape[axis] || size != loop.states[i].shape()[axis]) continue;
        const std::string name = fmt::format("{} state {} axis {}", call.name(), i, axis);
        changing.insert(name);
        size = Dim::symbol(name);
      }
    }
  } while (types != trial.before);
  trial.inner.carried = changing;

  // Stacked outputs have one shape on every trip. A size that depends on data, such as that of x[i:i + 2], is taken
  // to be at its capacity, and each trip checks that it is.
  for (Type& output : trial.outputs) {
    for (Dim& size : output.shape) size = trial.inner.largest(size);
    if (trial.inner.appear_in(element_count(output.shape)))
      call.refuse("a stacked output whose size changes from trip to trip");
  }
  return trial;
}

// The types of the states, with a capacity for each size that changes.
std::vector<Type> carried_types(Call& call, const TensorLoop& loop, const Trial& trial,
                                const std::optional<Dim>& most_trips) {
  std::vector<Type> types = trial.before;
  for (std::size_t i = 0; i < types.size(); ++i) {
    for (int axis = 0; axis < types[i].rank(); ++axis) {
      Dim& size = types[i].shape[axis];
      const Dim initial = loop.states[i].shape()[axis];
      if (size == initial) continue;
      const Dim next = trial.inner.largest(trial.after[i].shape[axis]);
      std::optional<Dim> capacity;
      if (!trial.inner.appear_in(next)) {
        capacity = max(initial, next);
      } else if (provably_less_equal(next, size)) {
        capacity = initial;
      } else if (const auto step = trial.growth(i, axis, false); step && most_trips) {
        capacity = initial + max(*step, 0) * *most_trips;
      }
      call.with_bound(trial.bounds.limits,
                      [&] { size = call.builder.new_size(fmt::format("{}_{}_{}", call.name(), i, axis), capacity); });
    }
  }
  return types;
}

// A final state, with each size that grew steadily written in terms of the number of trips.
Value with_final_sizes(Builder& builder, Value state, Value initial, const Trial& trial, std::size_t index,
                       const Dim& trips) {
  for (int axis = 0; axis < state.rank(); ++axis) {
    if (const auto step = trial.growth(index, axis, true); step && provably_less_equal(0, *step))
      state = ops::with_size(builder, state, axis, initial.shape()[axis] + *step * trips, "a carried value must grow");
  }
  return state;
}

Values run_tensor_loop(Call& call, const TensorLoop& loop) {
  Builder& builder = call.builder;
  const Trial trial = settle_types(call, loop);
  const bool can_stop = trial.can_stop || (loop.condition && loop.condition.known() != Shape{1});
  if (!can_stop && !loop.limit) fail("the loop never ends");
  std::optional<Dim> most_trips = trip_limit(loop.limit);
  std::optional<Dim> trips = can_stop ? std::nullopt : most_trips;
  for (const Dim& bound : trial.bounds.known) {
    if (!trial.inner.appear_in(bound)) most_trips = min(bound, most_trips.value_or(bound));
  }
  // A loop that collects something on each trip needs their number as a size.
  const auto grows = [&](std::size_t i) { return !provably_less_equal(trial.growth(i, 0, false).value_or(0), 0); };
  const bool counts = !trips && (!trial.outputs.empty() || std::ranges::any_of(loop.packed, grows));
  if (counts) {
    call.with_bound(trial.bounds.limits, [&] { trips = builder.new_size(call.name(), most_trips); });
    most_trips = trips->as_symbol()->operands[0];
  }

  // The carried values are the trip's number, the condition, the states and the stacks.
  Values initial = {builder.size(0), loop.condition ? loop.condition : builder.scalar(DType::boolean, 1)};
  initial.insert(initial.end(), loop.states.begin(), loop.states.end());
  std::vector<Type> types = carried_types(call, loop, trial, most_trips);
  types.insert(types.begin(), {initial[0].type(), initial[1].type()});
  const std::size_t first_stack = initial.size();
  for (Type type : trial.outputs) {
    type.shape.insert(type.shape.begin(), *most_trips);
    initial.push_back(ops::zeros(builder, type.shape, type.dtype));
    types.push_back(type);
  }
  const auto parameters = [&] {
    Values carried;
    for (const Type& type : types) carried.push_back(builder.parameter("", type));
    return carried;
  };
  std::vector<Block> regions;
  regions.push_back(builder.region([&] {
    const Values carried = parameters();
    if (!loop.limit) return Values{carried[1]};
    const Value below_limit = ops::less(builder, carried[0], loop.limit);
    return Values{can_stop ? builder.map("logical_and", {below_limit, carried[1]}) : below_limit};
  }));
  regions.push_back(builder.region([&] {
    const Values carried = parameters();
    if (counts) {
      const std::string message =
          fmt::format("the loop makes more trips than --dim {} leaves room for", to_string(*trips));
      builder.add_node(Op::assert_, {ops::less(builder, carried[0], builder.size(*most_trips))},
                       {{"message", message}});
    }
    Values next = loop.body(carried[0], {carried.begin() + 2, carried.begin() + first_stack});
    next.insert(next.begin(), ops::add(builder, carried[0], 1));
    for (std::size_t i = first_stack; i < next.size(); ++i) {
      for (int axis = 0; axis < next[i].rank(); ++axis) {
        next[i] = ops::with_size(builder, next[i], axis, carried[i].shape()[axis + 1],
                                 "a stacked output of a loop must fill its capacity");
      }
      next[i] = ops::scatter(builder, carried[i], next[i], {carried[0]}, 0);
    }
    return next;
  }));
  Values results = builder.add_node(Op::while_, initial, {}, std::move(regions));

  if (counts) builder.add_node(Op::bind_size, {results[0]}, {{"symbol", *trips}});
  for (std::size_t i = 2; trips && i < results.size(); ++i) {
    results[i] = i < first_stack ? with_final_sizes(builder, results[i], initial[i], trial, i - 2, *trips)
                                 : ops::narrow(builder, results[i], 0, 0, *trips);
  }
  return {results.begin() + 2, results.end()};
}

// One trip, with its results checked.
Data run_trip(Call& call, const Loop& loop, Value trip, const Data& states) {
  Data next = loop.body(trip, states);
  if (next.size() <= states.size()) fail("the body has too few outputs for {} carried values", states.size());
  for (std::size_t i = 0; i < next.size(); ++i) {
    if ((i == 0 || i > states.size()) && !next[i].is_tensor())
      fail("output {} of the body is {}, not a tensor", i, next[i].kind());
  }
  next[0] = call.builder.reshape(next[0].tensor, {});
  return next;
}

// The loop written out trip by trip. Nothing if it is not known when compiling where it ends.
std::optional<Data> unroll(Call& call, const Loop& loop) {
  const auto limit = trip_limit(loop.limit);
  if (!limit || !limit->is_constant() || *limit == 0 || limit->value() > kMostUnrolled) return std::nullopt;
  if (loop.condition && loop.condition.known() != Shape{1}) return std::nullopt;
  const auto write_out = [&]() -> std::optional<Data> {
    Data states = loop.states;
    std::vector<Values> stacks;
    for (std::int64_t trip = 0; trip < limit->value(); ++trip) {
      const Data next = run_trip(call, loop, call.builder.size(trip), states);
      std::copy_n(next.begin() + 1, states.size(), states.begin());
      stacks.resize(next.size() - 1 - states.size());
      for (std::size_t i = 0; i < stacks.size(); ++i) stacks[i].push_back(next[1 + states.size() + i].tensor);
      if (next[0].tensor.known() == Shape{0}) break;
      if (next[0].tensor.known() != Shape{1}) return std::nullopt;
    }
    for (const Values& stack : stacks) states.emplace_back(ops::stack(call.builder, stack, 0));
    return states;
  };
  bool ends = false;
  call.importer.trial([&] {
    ends = write_out().has_value();
    return Values();
  });
  return ends ? write_out() : std::nullopt;
}

// Thrown by a body whose results do not fit the forms of its states, once it has widened them.
struct Widened : std::exception {};

// The sizes that the open block has made, and those in which its `states` differ from the `initial` ones.
InnerSizes inner_sizes(Builder& builder, const Values& states, const Values& initial) {
  InnerSizes inner;
  Block block = builder.close({});
  inner.note(block);
  builder.open(std::move(block));
  for (std::size_t i = 0; i < states.size(); ++i) {
    for (int axis = 0; axis < states[i].rank(); ++axis) {
      const Dim& size = states[i].shape()[axis];
      if (size != initial[i].shape()[axis]) inner.carried.insert(size.as_symbol()->name);
    }
  }
  return inner;
}

Data run_in_forms(Call& call, const Loop& loop, std::vector<Form>& forms) {
  Builder& builder = call.builder;
  TensorLoop plain{loop.limit, loop.condition};
  for (std::size_t i = 0; i < forms.size(); ++i) {
    const std::size_t first = plain.states.size();
    spread(builder, loop.states[i], forms[i], plain.states);
    if (forms[i].kind == Form::Kind::packed) plain.packed.insert(first + (forms[i].packing.axis ? 1 : 0));
  }
  std::vector<bool> ends_optional(forms.size());
  plain.body = [&](Value trip, const Values& states) {
    std::span<const Value> given = states;
    const Data next = run_trip(call, loop, trip, assemble(forms, given));
    const InnerSizes inner = inner_sizes(builder, states, plain.states);
    const std::vector<Form> narrower = forms;
    for (std::size_t i = 0; i < forms.size(); ++i) {
      forms[i] = join(forms[i], form_of(next[i + 1]), inner);
      // Elements that lengthen from trip to trip would widen the form for ever.
      if (narrower[i].packing.axis && forms[i].packing != narrower[i].packing) forms[i].packing.longest.reset();
      ends_optional[i] = static_cast<bool>(next[i + 1].present);
    }
    if (forms != narrower) throw Widened();
    Values tensors = {next[0].tensor};
    for (std::size_t i = 0; i < forms.size(); ++i) spread(builder, next[i + 1], forms[i], tensors);
    for (std::size_t i = forms.size() + 1; i < next.size(); ++i) tensors.push_back(next[i].tensor);
    return tensors;
  };
  const Values tensors = run_tensor_loop(call, plain);
  std::span<const Value> rest = tensors;
  Data results = assemble(forms, rest);
  for (std::size_t i = 0; i < forms.size(); ++i) {
    if (!ends_optional[i]) results[i] = contents_of(builder, results[i]);
  }
  results.insert(results.end(), rest.begin(), rest.end());
  return results;
}

bool is_sequence(const Datum& datum) { return datum.sequence.has_value(); }

bool is_unlike_list(const Datum& datum) {
  return datum.sequence && std::ranges::adjacent_find(datum.sequence->listed, std::not_equal_to(), &Value::type) !=
                               datum.sequence->listed.end();
}

}  // namespace

Data run_loop(Call& call, const Loop& loop) {
  bool may_unroll = std::ranges::any_of(loop.states, is_sequence) || std::ranges::any_of(loop.captured, is_sequence);
  const auto unrolled = [&] { return std::exchange(may_unroll, false) ? unroll(call, loop) : std::nullopt; };
  std::vector<Form> forms;
  for (const Datum& state : loop.states) forms.push_back(form_of(state));
  const bool unlike =
      std::ranges::any_of(loop.states, is_unlike_list) || std::ranges::any_of(loop.captured, is_unlike_list);
  while (true) {
    if (unlike || std::ranges::any_of(forms, [](const Form& form) { return form.packing.axis.has_value(); })) {
      if (auto results = unrolled()) return *results;
    }
    try {
      return run_in_forms(call, loop, forms);
    } catch (const Widened&) {
      continue;
    } catch (const Refusal&) {
      if (auto results = unrolled()) return *results;
      throw;
    }
  }
}

}  // namespace ingot::onnx
