// ONNX's If, Loop and Scan.
#include <algorithm>
#include <limits>

#include "compiler/interpreter/interpreter.h"
#include "compiler/ops/creation.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/lookup.h"
#include "compiler/ops/movement.h"
#include "frontend/onnx/call.h"
#include "frontend/onnx/collected_lists.h"
#include "frontend/onnx/loop_trips.h"

namespace ingot::onnx {
namespace {

// A branch, or the type error that building it gave.
std::variant<Block, Error> try_branch(Call& call, const GraphProto& graph) {
  try {
    return call.builder.region([&] { return call.import_graph(graph, {}); });
  } catch (const NeedsInput&) {
    throw;
  } catch (const Refusal&) {
    throw;
  } catch (const UnboundedSize&) {
    throw;
  } catch (const Error& error) {
    return error;
  }
}

Results if_else(Call& call) {
  Builder& builder = call.builder;
  const Value condition = builder.reshape(call.input(0), {});
  const GraphProto& then_graph = call.graph("then_branch");
  const GraphProto& else_graph = call.graph("else_branch");
  if (const auto known = evaluate_constant(condition))
    return call.import_graph(known->integer(0) != 0 ? then_graph : else_graph, {});

  auto then_branch = try_branch(call, then_graph);
  auto else_branch = try_branch(call, else_graph);
  const Error* then_error = std::get_if<Error>(&then_branch);
  const Error* else_error = std::get_if<Error>(&else_branch);
  if (then_error && else_error) throw Error(*then_error);
  if (const Error* error = then_error ? then_error : else_error) {
    const std::string message = fmt::format("the {} branch of If cannot run at these sizes: at '{}': {}",
                                            then_error ? "then" : "else", brief(error->location()), error->message());
    call.importer.warn(message, "a call that takes it will fail");
    builder.add_node(Op::assert_, {then_error ? builder.map("logical_not", {condition}) : condition},
                     {{"message", message}});
    return call.import_graph(then_error ? else_graph : then_graph, {});
  }

  auto& then_block = std::get<Block>(then_branch);
  auto& else_block = std::get<Block>(else_branch);
  for (std::size_t i = 0; i < std::min(then_block.results.size(), else_block.results.size()); ++i) {
    const Type& first = then_block.results[i].type();
    const Type& second = else_block.results[i].type();
    if (first.rank() != second.rank()) {
      call.importer.blame({condition},
                          Error(fmt::format("If gives {} or {}, so its condition must be known when compiling",
                                            to_string(first), to_string(second))));
    }
  }
  return builder.if_else(condition, std::move(then_block), std::move(else_block));
}

// What Loop and Scan have in common.
struct Loop {
  Value limit;      // The most trips, an i64 scalar. It may be null.
  Value condition;  // Whether to make the first trip. Null if nothing but the limit ends the loop.
  Values states;
  // From the trip's number, the condition and the states, makes the next condition, the next states, and then the
  // outputs that are stacked.
  std::function<Values(Value trip, Value condition, const Values& states)> body;
};

// A loop's body as built once, only to learn its types.
struct Trial {
  std::vector<Type> states;
  std::vector<Type> outputs;
  std::set<std::string> local_sizes;
  bool can_stop = true;
  TripBounds bounds;
  std::optional<Dim> most_trips;  // By the limit or the condition. It is set once the types have settled.
};

Trial try_body(Builder& builder, const Loop& loop, const std::vector<Type>& state_types) {
  const Block block = builder.region([&] {
    const Value trip = builder.parameter("", {DType::i64, {}});
    Values states;
    for (const Type& type : state_types) states.push_back(builder.parameter("", type));
    return loop.body(trip, builder.scalar(DType::boolean, 1), states);
  });
  if (block.results.size() <= state_types.size())
    fail("the body has too few outputs for {} carried values", state_types.size());
  Trial trial;
  trial.can_stop = block.results[0].known() != Shape{1};
  trial.bounds = find_trip_bounds(block, loop.states);
  trial.bounds.limits.push_back(loop.limit);
  for (std::size_t i = 1; i < block.results.size(); ++i)
    (i <= state_types.size() ? trial.states : trial.outputs).push_back(block.results[i].type());
  for (const auto& node : block.nodes) {
    for (const Dim& symbol : symbols_bound_by(*node)) trial.local_sizes.insert(symbol.as_symbol()->name);
  }
  return trial;
}

bool mentions_any(const Dim& size, const std::set<std::string>& names) {
  return std::ranges::any_of(names, [&](const std::string& name) { return mentions(size, name); });
}

// The number of trips that the loop cannot pass, if the model gives one. Exporters write a huge one for none.
std::optional<Dim> most_trips(const Loop& loop) {
  if (!loop.limit || !loop.limit.known()) return std::nullopt;
  const Dim limit = loop.limit.known()->front();
  return limit.low() < std::numeric_limits<std::int32_t>::max() ? std::optional(max(limit, 0)) : std::nullopt;
}

// Finds the axes of carried values that change from trip to trip, and gives each a symbol in `types`.
Trial settle_types(Call& call, const Loop& loop, std::vector<Type>& types) {
  std::set<std::string> changing;
  Trial trial;
  for (bool settled = false; !settled;) {
    trial = try_body(call.builder, loop, types);
    settled = true;
    for (std::size_t i = 0; i < types.size(); ++i) {
      if (trial.states[i].dtype != types[i].dtype || trial.states[i].rank() != types[i].rank()) {
        call.refuse(
            fmt::format("a carried value that changes from {} to {}", to_string(types[i]), to_string(trial.states[i])));
      }
      for (int axis = 0; axis < types[i].rank(); ++axis) {
        Dim& size = types[i].shape[axis];
        if (size == trial.states[i].shape[axis] || size != loop.states[i].shape()[axis]) continue;
        const std::string name = fmt::format("{} state {} axis {}", call.name(), i, axis);
        changing.insert(name);
        size = Dim::symbol(name);
        settled = false;
      }
    }
  }

  std::set<std::string> inner = trial.local_sizes;
  inner.insert(changing.begin(), changing.end());
  trial.most_trips = most_trips(loop);
  for (const Dim& bound : trial.bounds.known) {
    if (!mentions_any(bound, inner)) trial.most_trips = min(bound, trial.most_trips.value_or(bound));
  }
  const auto largest = [&](const Dim& size) {
    return upper_bound(size, [&](const Atom& symbol) { return trial.local_sizes.contains(symbol.name); });
  };
  // Stacked outputs have one shape on every trip. A size that depends on data, such as that of x[i:i + 2], is taken
  // to be at its capacity, and each trip checks that it is.
  for (Type& output : trial.outputs) {
    for (Dim& size : output.shape) size = largest(size);
    if (mentions_any(element_count(output.shape), inner))
      call.refuse("a stacked output whose size changes from trip to trip");
  }
  for (std::size_t i = 0; i < types.size(); ++i) {
    for (int axis = 0; axis < types[i].rank(); ++axis) {
      Dim& size = types[i].shape[axis];
      const Dim initial = loop.states[i].shape()[axis];
      if (size == initial) continue;
      const Dim next = largest(trial.states[i].shape[axis]);
      std::optional<Dim> capacity;
      if (!mentions_any(next, inner)) {
        capacity = max(initial, next);
      } else if (provably_less_equal(next, size)) {
        capacity = initial;
      } else if (trial.most_trips && !mentions_any(next - size, inner)) {
        capacity = initial + max(next - size, 0) * *trial.most_trips;
      }
      call.with_bound(trial.bounds.limits,
                      [&] { size = call.builder.new_size(fmt::format("{}_{}_{}", call.name(), i, axis), capacity); });
    }
  }
  return trial;
}

// Returns the final states, then the stacked outputs.
Values run_loop(Call& call, const Loop& loop) {
  Builder& builder = call.builder;
  std::vector<Type> types;
  for (const Value state : loop.states) types.push_back(state.type());
  const Trial trial = settle_types(call, loop, types);
  const bool can_stop = trial.can_stop || (loop.condition && loop.condition.known() != Shape{1});
  if (!can_stop && !loop.limit) fail("the loop never ends");

  // The number of rows in each stacked output, and the room kept for them.
  Dim rows;
  Dim room;
  const bool counted = !can_stop && most_trips(loop);
  if (counted) {
    rows = room = *most_trips(loop);
  } else if (!trial.outputs.empty()) {
    call.with_bound(trial.bounds.limits, [&] { rows = builder.new_size(call.name(), trial.most_trips); });
    room = rows.as_symbol()->operands[0];
  }

  // The carried values are the trip's number, the condition, the states and the stacks.
  Values initial = {builder.size(0), loop.condition ? loop.condition : builder.scalar(DType::boolean, 1)};
  initial.insert(initial.end(), loop.states.begin(), loop.states.end());
  types.insert(types.begin(), {initial[0].type(), initial[1].type()});
  const std::size_t first_stack = initial.size();
  for (Type type : trial.outputs) {
    type.shape.insert(type.shape.begin(), room);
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
    if (!counted && !trial.outputs.empty()) {
      const std::string message =
          fmt::format("the loop makes more trips than --dim {} leaves room for", to_string(rows));
      builder.add_node(Op::assert_, {ops::less(builder, carried[0], builder.size(room))}, {{"message", message}});
    }
    Values next =
        loop.body(carried[0], builder.scalar(DType::boolean, 1), {carried.begin() + 2, carried.begin() + first_stack});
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

  if (!counted && !trial.outputs.empty()) builder.add_node(Op::bind_size, {results[0]}, {{"symbol", rows}});
  for (std::size_t i = first_stack; i < results.size(); ++i) results[i] = ops::narrow(builder, results[i], 0, 0, rows);
  return {results.begin() + 2, results.end()};
}

Results loop(Call& call) {
  Builder& builder = call.builder;
  const GraphProto& graph = call.graph("body");
  // Some exporters declare the trip's number and the condition as vectors of one element.
  const auto as_declared = [&](Value scalar, std::size_t index) {
    const bool is_vector =
        index < graph.inputs.size() && graph.inputs[index].shape && graph.inputs[index].shape->size() == 1;
    return is_vector ? builder.reshape(scalar, {1}) : scalar;
  };
  return run_loop(call, {call.scalar_input(0), call.scalar_input(1), call.inputs_from(2),
                         [&](Value trip, Value condition, const Values& states) {
                           Values arguments = {as_declared(trip, 0), as_declared(condition, 1)};
                           arguments.insert(arguments.end(), states.begin(), states.end());
                           Values results = call.import_graph(graph, arguments);
                           if (!results.empty()) results[0] = builder.reshape(results[0], {});
                           return results;
                         }});
}

Results scan(Call& call) {
  if (call.opset() < 9) call.refuse("the batch axis of opset 8", "export with a newer opset");
  Builder& builder = call.builder;
  const GraphProto& graph = call.graph("body");
  const Values inputs = call.inputs_from(0);
  const std::int64_t scanned_count = call.integer("num_scan_inputs");
  if (scanned_count < 1 || scanned_count > std::ssize(inputs))
    fail("cannot scan {} of {} inputs", scanned_count, inputs.size());
  const Values states(inputs.begin(), inputs.end() - scanned_count);
  Values scanned(inputs.end() - scanned_count, inputs.end());
  const auto per_tensor = [&](std::string_view attribute, std::size_t count) {
    const Ints list = call.integers(attribute);
    if (!list.empty() && list.size() != count) fail("{} needs {} entries, not {}", attribute, count, list.size());
    return list.empty() ? Ints(count, 0) : list;
  };

  const Ints input_axes = per_tensor("scan_input_axes", scanned.size());
  const Ints input_backwards = per_tensor("scan_input_directions", scanned.size());
  for (std::size_t i = 0; i < scanned.size(); ++i) {
    scanned[i] = ops::moveaxis(builder, scanned[i], input_axes[i], 0);
    scanned[i] =
        ops::with_size(builder, scanned[i], 0, scanned[0].shape()[0], "the scanned inputs must have one length");
    if (input_backwards[i] != 0) scanned[i] = ops::flip(builder, scanned[i], {0});
  }
  Values results = run_loop(
      call, {builder.size(scanned[0].shape()[0]), {}, states, [&](Value trip, Value condition, Values arguments) {
               for (const Value sequence : scanned) arguments.push_back(ops::take(builder, sequence, trip, 0));
               Values next = call.import_graph(graph, arguments);
               next.insert(next.begin(), condition);
               return next;
             }});

  const Ints output_axes = per_tensor("scan_output_axes", results.size() - states.size());
  const Ints output_backwards = per_tensor("scan_output_directions", output_axes.size());
  for (std::size_t i = 0; i < output_axes.size(); ++i) {
    Value& output = results[states.size() + i];
    output =
        ops::moveaxis(builder, output_backwards[i] != 0 ? ops::flip(builder, output, {0}) : output, 0, output_axes[i]);
  }
  return results;
}

Results join_stacked(Call& call) {
  const Value stacked = call.input(0);
  const bool new_axis = call.flag("new_axis");
  const int axis = ops::normalize_axis(call.integer("axis"), stacked.rank() - (new_axis ? 0 : 1));
  const Value moved = ops::moveaxis(call.builder, stacked, 0, axis);
  if (new_axis) return moved;
  Shape shape = moved.shape();
  shape[axis + 1] = shape[axis] * shape[axis + 1];
  shape.erase(shape.begin() + axis);
  return call.builder.reshape(moved, shape);
}

}  // namespace

void add_control_operators(OperatorTable& table) {
  table["If"] = if_else;
  table["Loop"] = loop;
  table["Scan"] = scan;
  table[fmt::format("{}.{}", kInternalDomain, kJoinStacked)] = join_stacked;
}

}  // namespace ingot::onnx
