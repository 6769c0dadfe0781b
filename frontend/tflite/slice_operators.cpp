// Operators that read or write one box of a tensor.
#include <algorithm>

#include "compiler/ops/creation.h"
#include "compiler/ops/elements.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/lookup.h"
#include "compiler/ops/subscript.h"
#include "compiler/support/shape_error.h"
#include "frontend/tflite/call.h"

namespace ingot::tflite {
namespace {

// A number that is one element of a tensor, plus a constant.
struct ShiftedElement {
  Value tensor;
  std::int64_t index, shift = 0;
};

std::optional<std::int64_t> small_constant(Value x) {
  const auto& known = x.known();
  if (!known || known->size() != 1 || !known->front().is_constant()) return {};
  const std::int64_t value = known->front().value();
  return std::in_range<std::int16_t>(value) ? std::optional(value) : std::nullopt;
}

ShiftedElement origin_of(ShiftedElement element) {
  auto& [tensor, index, shift] = element;
  while (const Node* node = tensor.node()) {
    if (!std::ranges::all_of(node->inputs, is_static, &Value::shape)) break;
    if (node->op == Op::reshape) {
      tensor = node->inputs[0];
    } else if (node->op == Op::concat && tensor.rank() == 1) {
      auto part = node->inputs.begin();
      for (; index >= part->shape()[0].value(); ++part) index -= part->shape()[0].value();
      tensor = *part;
    } else if (tensor.map_if(Fn::add) != nullptr && small_constant(node->inputs[1])) {
      shift += small_constant(node->inputs[1]).value_or(0);
      tensor = node->inputs[0];
    } else {
      break;
    }
  }
  return element;
}

// Bounds such as i and i + 1 share a symbol, so that x[:i] and x[i + 1:] are known to be one short of x together.
Shape slice_bounds(Call& call, int input, const Dim& capacity) {
  const Value bounds = call.values(input);
  if (bounds.known() || bounds.shape() != Shape{call.stored(0).rank()}) return call.sizes(input, capacity);
  Shape sizes;
  for (int i = 0; i < call.stored(0).rank(); ++i) {
    const ShiftedElement origin = origin_of({bounds, i});
    auto& bound = call.frame.bound_elements[origin.tensor];
    if (!bound.contains(origin.index)) {
      const Value element = ops::element_of(call.builder, bounds, i);
      const Shape size = call.frame.reading.sizes(element, call.name(), call.layer_name(), capacity, false);
      bound.emplace(origin.index, size[0] - origin.shift);
    }
    sizes.push_back(bound.at(origin.index) + origin.shift);
  }
  return sizes;
}

Value slice_by_sizes(Call& call) {
  Builder& builder = call.builder;
  const Value x = call.stored(0);
  Dim longest = 0;
  for (const Dim& size : x.shape()) longest = max(longest, size);
  const Shape starts = slice_bounds(call, 1, longest);
  Shape sizes = slice_bounds(call, 2, longest);
  if (std::ssize(starts) != x.rank() || std::ssize(sizes) != x.rank())
    fail_on_shape("cannot take {} from {} of {}", to_string(sizes), to_string(starts), to_string(x.type()));
  const std::string outside = fmt::format("the slice lies outside {}", to_string(x.type()));
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (sizes[axis] == -1) sizes[axis] = x.shape()[axis] - starts[axis];
    builder.require_less_equal(0, starts[axis], outside);
    builder.require_less_equal(0, sizes[axis], outside);
    builder.require_less_equal(starts[axis] + sizes[axis], x.shape()[axis], outside);
  }
  return builder.slice(x, starts, sizes, Ints(x.rank(), 1));
}

Value slice_with_strides(Call& call) {
  const Value x = call.stored(0), starts = call.values(1), stops = call.values(2);
  const Table& masks = call.options;
  const auto indices = ops::masked_indices(
      call.builder, starts, stops, call.integers(3),
      {masks.integer(0), masks.integer(1), masks.integer(2), masks.integer(3), masks.integer(4), masks.flag(5)});
  return ops::subscript(call.builder, x, indices, call.layer_name());
}

// The update is moved as far as it must be to lie inside.
Value update_slice(Call& call) {
  Builder& builder = call.builder;
  const Value x = call.stored(0), update = call.stored(1), starts = call.values(2);
  if (update.rank() != x.rank() || starts.shape() != Shape{x.rank()})
    fail_on_shape("cannot put {} into {} at {}", to_string(update.type()), to_string(x.type()),
                  to_string(starts.type()));
  int first = 0, last = x.rank() - 1;
  while (first <= last && update.shape()[first] == x.shape()[first]) ++first;
  while (last >= first && update.shape()[last] == x.shape()[last]) --last;
  if (first > last) return update;
  Values places;
  for (int axis = first; axis <= last; ++axis) {
    const Dim room = x.shape()[axis] - update.shape()[axis];
    builder.require_less_equal(0, room, "the update is larger than the tensor");
    const Value wanted = builder.cast(ops::element_of(builder, starts, axis), DType::i64);
    places.push_back(ops::add(builder, ops::positions(builder, update.shape()[axis], axis - first, last - first + 1),
                              ops::clip(builder, wanted, builder.size(0), builder.size(room))));
  }
  return ops::scatter(builder, x, update, places, first);
}

}  // namespace

void add_slice_operators(OperatorTable& table) {
  table.add_for_any_type("SLICE", slice_by_sizes);
  table.add_for_any_type("STRIDED_SLICE", slice_with_strides);
  table.add_for_any_type("DYNAMIC_UPDATE_SLICE", update_slice);
}

}  // namespace ingot::tflite
