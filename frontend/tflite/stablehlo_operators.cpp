// The StableHLO operators that the converter leaves in a PyTorch model where LiteRT has no operator of its own.
#include <algorithm>

#include "compiler/ops/creation.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/lookup.h"
#include "compiler/ops/movement.h"
#include "frontend/tflite/layers.h"

namespace ingot::tflite {
namespace {

Ints long_list(const Call& call, int field) { return call.options.integers<std::int64_t>(field); }

// A list with an entry for each axis of x. If there is a fallback, the list may be left out.
Ints for_each_axis(const Call& call, int field, Value x, std::optional<std::int64_t> fallback = {}) {
  Ints list = long_list(call, field);
  if (list.empty() && fallback) list.resize(x.rank(), *fallback);
  const auto is_wild = [](std::int64_t entry) { return !std::in_range<std::int32_t>(entry); };
  if (std::ssize(list) != x.rank() || std::ranges::any_of(list, is_wild))
    fail("the list {} does not suit {}", to_string(list), to_string(x.type()));
  return list;
}

// What the subgraph at this option does with its two scalars.
Fn joining_function(Call& call, int field, DType dtype) {
  static const std::map<std::string_view, Fn> functions = {{"ADD", Fn::add},
                                                           {"STABLEHLO_ADD", Fn::add},
                                                           {"MUL", Fn::multiply},
                                                           {"STABLEHLO_MULTIPLY", Fn::multiply},
                                                           {"MAXIMUM", Fn::maximum},
                                                           {"STABLEHLO_MAXIMUM", Fn::maximum},
                                                           {"MINIMUM", Fn::minimum},
                                                           {"STABLEHLO_MINIMUM", Fn::minimum},
                                                           {"LOGICAL_AND", Fn::logical_and},
                                                           {"LOGICAL_OR", Fn::logical_or}};
  const Subgraph& body = call.frame.reading.model.subgraph(call.options.integer(field));
  if (body.inputs.size() == 2 && body.operations.empty() && body.outputs == Ints{body.inputs[1]}) return Fn::replace;
  if (body.inputs.size() == 2 && body.operations.size() == 1) {
    const Operation& only = body.operations[0];
    const auto found = functions.find(only.name);
    if (found != functions.end() && !only.is_custom && std::ranges::is_permutation(only.inputs, body.inputs) &&
        only.outputs == body.outputs && fused_activation(Call(call.frame, only)) == Activation::none) {
      if (dtype != DType::boolean || is_logical(found->second)) return found->second;
      return found->second == Fn::add || found->second == Fn::maximum ? Fn::logical_or : Fn::logical_and;
    }
  }
  call.refuse("a body other than one sum, product, maximum or minimum");
}

// Gathers and scatters pair the windows of an operand with a tensor that has some axes for the windows, and the others
// for the batch of indices that place them. Both kinds of coordinate broadcast to that tensor.
struct WindowPlaces {
  Values starts, offsets;  // For each axis of the operand.
};

// The first three of these fields list the window axes, the operand's axes that lack one, and those that the indices
// give. The fourth is the axis along which an index has its coordinates.
WindowPlaces window_places(Call& call, int first_field, Value operand,
                           const std::function<Dim(int, std::int64_t)>& extent) {
  Builder& builder = call.builder;
  Value indices = builder.cast(call.values(1), DType::i64);
  const auto vector_axis = call.options.scalar<std::int64_t>(first_field + 3);
  indices = vector_axis == indices.rank() ? ops::expand_dims(builder, indices, {-1})
                                          : ops::moveaxis(builder, indices, vector_axis, -1);
  const int rank = indices.rank() - 1 + static_cast<int>(long_list(call, first_field).size());
  const Ints windows = ops::normalize_axes(long_list(call, first_field), rank);
  const Ints lacking = ops::normalize_axes(long_list(call, first_field + 1), operand.rank());
  const Ints indexed = ops::normalize_axes(long_list(call, first_field + 2), operand.rank());
  if (std::ssize(windows) + std::ssize(lacking) != operand.rank() || indices.shape().back() != std::ssize(indexed))
    fail("its axes do not suit {} and the indices {}", to_string(operand.type()), to_string(indices.type()));
  WindowPlaces places{Values(operand.rank(), builder.size(0)), Values(operand.rank(), builder.size(0))};
  for (std::int64_t i = 0; i < std::ssize(indexed); ++i) {
    const Value each = ops::squeeze(builder, ops::narrow(builder, indices, indices.rank() - 1, i, 1), {-1});
    places.starts[indexed[i]] = ops::expand_dims(builder, each, windows);
  }
  auto window = windows.begin();
  for (int axis = 0; axis < operand.rank(); ++axis) {
    if (std::ranges::count(lacking, axis) > 0) continue;
    places.offsets[axis] = ops::positions(builder, extent(axis, *window), static_cast<int>(*window), rank);
    ++window;
  }
  return places;
}

// A window is moved as far as it must be to lie inside.
Value gather_windows(Call& call) {
  Builder& builder = call.builder;
  const Value x = call.stored(0);
  const Ints sizes = for_each_axis(call, 4, x);
  const auto [starts, offsets] = window_places(call, 0, x, [&](int axis, std::int64_t) { return Dim(sizes[axis]); });
  Values places;
  for (int axis = 0; axis < x.rank(); ++axis) {
    builder.require_less_equal(sizes[axis], x.shape()[axis], "a window is larger than the operand");
    const Value start = ops::clip(builder, starts[axis], builder.size(0), builder.size(x.shape()[axis] - sizes[axis]));
    places.push_back(ops::add(builder, start, offsets[axis]));
  }
  return ops::gather(builder, x, places, 0);
}

// An update that falls outside goes to a spare element, which is then dropped.
Value scatter_windows(Call& call) {
  Builder& builder = call.builder;
  const Value x = call.values(0), updates = call.values(2);
  const auto [starts, offsets] = window_places(
      call, 1, x, [&](int, std::int64_t axis) { return updates.shape()[ops::normalize_axis(axis, updates.rank())]; });
  Value flat = builder.size(0), is_inside = builder.scalar(DType::boolean, 1);
  for (int axis = 0; axis < x.rank(); ++axis) {
    const Value place = ops::add(builder, starts[axis], offsets[axis]), size = builder.size(x.shape()[axis]);
    for (const Value holds : {ops::less(builder, -1, place), ops::less(builder, place, size)})
      is_inside = ops::elementwise(builder, Fn::logical_and, {is_inside, holds});
    flat = ops::add(builder, ops::multiply(builder, flat, size), place);
  }
  const Dim count = element_count(x.shape());
  const Value places =
      ops::broadcast_to(builder, ops::where(builder, is_inside, flat, builder.size(count)), updates.shape());
  const Value longer = ops::pad(builder, ops::flatten(builder, x), {0}, {1});
  const Value result = ops::scatter(builder, longer, updates, {places}, 0, joining_function(call, 6, x.dtype()));
  return builder.reshape(ops::narrow(builder, result, 0, 0, count), x.shape());
}

Value reduce_windows(Call& call) {
  Builder& builder = call.builder;
  Value x = call.values(0);
  const Value initial = builder.reshape(call.values(1), {});
  const Fn function = joining_function(call, 5, x.dtype());
  Ints padding = long_list(call, 4);
  if (padding.empty()) padding.resize(2 * x.shape().size());
  if (padding.size() != 2 * x.shape().size() || function == Fn::replace)
    fail("its options do not suit {}", to_string(x.type()));
  Shape before, after;
  for (std::size_t i = 0; i < padding.size(); ++i) (i % 2 == 0 ? before : after).emplace_back(padding[i]);
  x = ops::pad(builder, spread_out(builder, x, for_each_axis(call, 2, x, 1), initial), before, after, "constant",
               initial);
  const op::Window window{function,
                          to_shape(for_each_axis(call, 0, x)),
                          for_each_axis(call, 1, x, 1),
                          for_each_axis(call, 3, x, 1),
                          Shape(x.rank()),
                          Shape(x.rank())};
  return builder.map(function, {builder.add(window, {x}), initial});
}

Value pad_and_spread(Call& call) {
  const Value x = call.stored(0), gap = call.builder.reshape(call.stored(1), {});
  const Ints steps = mapped(for_each_axis(call, 2, x), [](std::int64_t gaps) { return gaps + 1; });
  return ops::pad(call.builder, spread_out(call.builder, x, steps, gap), to_shape(for_each_axis(call, 0, x)),
                  to_shape(for_each_axis(call, 1, x)), "constant", gap);
}

}  // namespace

void add_stablehlo_operators(OperatorTable& table) {
  table.add_for_any_type("STABLEHLO_GATHER", gather_windows);
  table.add("STABLEHLO_SCATTER", scatter_windows);
  table.add("STABLEHLO_REDUCE_WINDOW", reduce_windows);
  table.add_for_any_type("STABLEHLO_PAD", pad_and_spread);
}

}  // namespace ingot::tflite
