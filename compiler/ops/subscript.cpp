#include "compiler/ops/subscript.h"

#include <algorithm>
#include <limits>

#include "compiler/interpreter/interpreter.h"
#include "compiler/ops/creation.h"
#include "compiler/ops/elements.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/lookup.h"
#include "compiler/ops/movement.h"
#include "compiler/support/shape_error.h"

namespace ingot::ops {
namespace {

// What is selected of one axis: the places `index`, if that is set, and otherwise a range.
struct Selection {
  Dim start;
  Dim count;
  std::int64_t step = 1;
  Value index;
  Value places;  // Those of a range whose step is known only at run time, in place of `start` and `step`.
};

// A subscript resolved against a shape.
struct Plan {
  Shape shape;                  // That of x, with the new axes in it.
  std::vector<Selection> axes;  // One for each of those.
  Shape picked;                 // The indices' shapes, broadcast together.
  bool separated = false;       // Other items stand between the indices, so NumPy puts `picked` first.
};

std::optional<Dim> known_scalar(Value scalar) {
  if (scalar.known()) return scalar.known()->front();
  if (const auto value = evaluate_constant(scalar)) return Dim(value->integer(0));
  return std::nullopt;
}

void check_bound(Value bound) {
  if (bound && (bound.rank() != 0 || !is_integer(bound.dtype())))
    fail("the bounds and step of a slice are integer scalars, not {}", to_string(bound.type()));
}

// A position counted from the front.
Dim from_front(const Dim& position, const Dim& size) { return position + min(max(-position, 0), 1) * size; }

Value from_front(Builder& builder, Value position, const Dim& size) {
  return where(builder, less(builder, position, 0), add(builder, position, builder.size(size)), position);
}

// The same for a slice's bound. Exporters write the largest i32 or i64 for "to the end".
Dim bound_from_front(const Builder& builder, const Dim& bound, const Dim& size) {
  const std::int64_t far = size.is_constant() ? kLargestSize : std::numeric_limits<std::int32_t>::max();
  if (bound.low() >= far) return size;
  if (bound.high() <= -far) return -1;
  // A causal layer crops by x[-n:], where n is a convolution's length and so has been required not to be 0.
  return builder.is_less_equal(bound, -1) ? bound + size : from_front(bound, size);
}

// The elements of [low, high) that lie in [0, size), every `step`th from the front, or from the back if it is negative.
Selection clip_range(Dim low, Dim high, const Dim& size, std::int64_t step) {
  if (provably_less_equal(low, 0)) low = 0;
  if (provably_less_equal(size, high)) high = size;
  // Subtracting before clipping lets sizes cancel, so that x[-3:] has the length min(n, 3).
  const bool clips_low = !provably_less_equal(0, low);
  const bool clips_high = !provably_less_equal(high, size);
  Dim span = high - low;
  if (clips_low) span = min(span, high);
  if (clips_high) span = min(span, size - low);
  if (clips_low && clips_high) span = min(span, size);
  const Dim count = span == size && std::abs(step) == 1 ? size : ceil_divide(max(span, 0), std::abs(step));
  if (count == 0) return {0, 0};
  return {step > 0 ? max(low, 0) : min(high, size) - 1, count, step};
}

// A run-time integer as a sum of multiples of other values, plus a size.
struct LinearForm {
  std::unordered_map<Value, Dim> multiples;
  Dim offset;
  int budget = 64;  // Values share operands, so a walk without a limit could take exponential time.

  void include(Value value, const Dim& factor) {
    const Node* product = value.map_if(Fn::multiply);
    const Node* cast = value.map_if(Fn::cast);
    const bool may_descend = --budget >= 0;
    const bool widens = cast && value.dtype() == DType::i64 && is_integer(cast->inputs[0].dtype());
    if (value.known()) {
      offset = offset + factor * value.known()->front();
    } else if (may_descend && (value.map_if(Fn::add) || value.map_if(Fn::subtract))) {
      include(value.node()->inputs[0], factor);
      include(value.node()->inputs[1], value.map_if(Fn::add) ? factor : -factor);
    } else if (may_descend && product && (product->inputs[0].known() || product->inputs[1].known())) {
      const int known = product->inputs[0].known() ? 0 : 1;
      include(product->inputs[1 - known], factor * product->inputs[known].known()->front());
    } else if (may_descend && (widens || value.node_if(Op::reshape))) {
      include(value.node()->inputs[0], factor);
    } else {
      multiples[value] = multiples[value] + factor;
    }
  }
};

// stop - start, where that is a size even though the two are known only at run time.
std::optional<Dim> fixed_span(Value start, Value stop) {
  // A known bound may be the largest i64, and is never a fixed distance from one that is not known.
  if (!start || !stop || start.known() || stop.known()) return std::nullopt;
  LinearForm difference;
  difference.include(stop, 1);
  difference.include(start, -1);
  const bool fixed = std::ranges::all_of(difference.multiples, [](const auto& term) { return term.second == 0; });
  return fixed && difference.offset.low() >= 0 ? std::optional(difference.offset) : std::nullopt;
}

Selection clipped_slice(Builder& builder, Value start, Value stop, std::int64_t step, const Dim& size,
                        const std::string& size_hint) {
  if (step == 0) fail("the step of a slice cannot be 0");
  step = std::clamp(step, -kLargestSize, kLargestSize);
  // Going backwards, a slice covers (stop, start] rather than [start, stop).
  const std::int64_t shift = step > 0 ? 0 : 1;
  const Value low = step > 0 ? start : stop;
  const Value high = step > 0 ? stop : start;
  const auto known_edge = [&](Value bound, const Dim& absent) -> std::optional<Dim> {
    if (!bound) return absent;
    const auto known = known_scalar(bound);
    return known ? std::optional(bound_from_front(builder, *known, size) + shift) : std::nullopt;
  };
  const auto known_low = known_edge(low, 0);
  const auto known_high = known_edge(high, size);
  if (known_low && known_high) return clip_range(*known_low, *known_high, size, step);

  const auto edge = [&](Value bound, const std::optional<Dim>& known) {
    if (known) return builder.size(min(max(*known, 0), size));
    const Value position =
        minimum(builder, from_front(builder, builder.cast(bound, DType::i64), size), builder.size(size - shift));
    return maximum(builder, shift == 0 ? position : add(builder, position, 1), 0);
  };
  const Value low_edge = edge(low, known_low);
  const Value high_edge = edge(high, known_high);
  const std::int64_t stride = std::abs(step);
  Value count = maximum(builder, subtract(builder, high_edge, low_edge), 0);
  if (stride > 1)
    count = builder.map(Fn::floor_divide, {add(builder, count, builder.size(stride - 1)), builder.size(stride)});
  const Dim first = builder.to_size(step > 0 ? low_edge : high_edge, size_hint + "_start", size) - shift;
  const Dim longest = min(fixed_span(low, high).value_or(size), size);
  return {first, builder.to_size(count, size_hint, ceil_divide(longest, stride)), step};
}

// x[i:i + 3] and the like: a start known only at run time, and a length known now.
std::optional<Selection> sliding_slice(Builder& builder, Value start, Value stop, std::int64_t step, const Dim& size,
                                       const std::optional<Interval>& starts = {}) {
  if (step <= 0 || !start || known_scalar(start)) return std::nullopt;
  const Dim span = fixed_span(start, stop).value_or(0);
  if (span == 0 || provably_less_equal(size + 1, span)) return std::nullopt;
  const bool inside = starts && provably_less_equal(0, starts->low) && provably_less_equal(starts->high + span, size);
  if (span != 1 && !inside) return std::nullopt;

  const Value given = builder.cast(start, DType::i64);
  const Value first = from_front(builder, given, size);
  // A slice from the back that stops at 0 would be empty, so it must stop short of that.
  const Value last_start =
      where(builder, less(builder, given, 0), builder.size(size - span - 1), builder.size(size - span));
  const Value fits = builder.map(Fn::logical_and, {builder.map(Fn::greater_equal, {first, builder.size(0)}),
                                                   builder.map(Fn::less_equal, {first, last_start})});
  builder.add_node(op::Assert{fmt::format("a slice of length {} does not fit in an axis of size {}", to_string(span),
                                          to_string(size))},
                   {fits});
  return Selection{builder.to_size(first, "start", size), ceil_divide(span, step), step};
}

// Python's rule for a slice, worked out at run time because even its direction is not known before.
Selection stepping_slice(Builder& builder, const Index& item, const Dim& size, const std::string& size_hint) {
  const Value step =
      clip(builder, builder.cast(item.step, DType::i64), builder.size(-kLargestSize), builder.size(kLargestSize));
  builder.add_node(op::Assert{"the step of a slice is 0"}, {elementwise(builder, Fn::not_equal, {step, 0})});
  const Value backward = less(builder, step, 0);
  const Value front = where(builder, backward, builder.size(-1), 0);
  const Value back = add(builder, front, builder.size(size));
  const auto edge = [&](Value bound, Value absent) {
    return bound ? clip(builder, from_front(builder, builder.cast(bound, DType::i64), size), front, back) : absent;
  };
  const Value start = edge(item.start, where(builder, backward, back, front));
  const Value stop = edge(item.stop, where(builder, backward, front, back));
  const Value rounded_up =
      builder.map(Fn::negative, {builder.map(Fn::floor_divide, {subtract(builder, start, stop), step})});
  const Dim count = builder.to_size(maximum(builder, rounded_up, 0), size_hint, size);
  return {.count = count, .places = add(builder, multiply(builder, positions(builder, count), step), start)};
}

Selection select_slice(Builder& builder, const Index& item, const Dim& size, const std::string& size_hint) {
  for (const Value bound : {item.start, item.stop, item.step}) check_bound(bound);
  std::int64_t step = 1;
  if (item.step) {
    const auto known = known_scalar(item.step);
    if (!known || !known->is_constant()) return stepping_slice(builder, item, size, size_hint);
    step = known->value();
  }
  if (auto sliding = sliding_slice(builder, item.start, item.stop, step, size, item.starts)) return *sliding;
  return clipped_slice(builder, item.start, item.stop, step, size, size_hint);
}

bool is_mask(const Index& item) { return item.kind == Index::Kind::value && item.value.dtype() == DType::boolean; }

int axes_consumed(const Index& item) {
  if (is_mask(item)) return item.value.rank();
  return item.kind == Index::Kind::value || item.kind == Index::Kind::slice ? 1 : 0;
}

Value fit_mask(Builder& builder, Value mask, Value x, int first_axis) {
  const std::string what = fmt::format("the mask {} does not fit {}", to_string(mask.type()), to_string(x.type()));
  for (int axis = 0; axis < mask.rank(); ++axis)
    mask = with_size(builder, mask, axis, x.shape()[first_axis + axis], what);
  return mask;
}

Plan make_plan(Builder& builder, Value x, std::vector<Index> items, const std::string& size_hint) {
  int consumed = 0;
  for (const Index& item : items) consumed += axes_consumed(item);
  if (consumed > x.rank()) fail_on_shape("too many indices for {}: {} were given", to_string(x.type()), consumed);
  const auto ellipses = std::ranges::count(items, Index::Kind::ellipsis, &Index::kind);
  if (ellipses > 1) fail("a subscript can have only one '...'");
  if (ellipses == 0) items.push_back(Index::ellipsis());

  Plan plan;
  std::vector<Shape> index_shapes;
  int axis = 0;
  const auto select = [&](const Dim& size, const Selection& selection) {
    plan.shape.push_back(size);
    plan.axes.push_back(selection);
    if (selection.index) index_shapes.push_back(selection.index.shape());
  };
  for (std::size_t i = 0; i < items.size(); ++i) {
    const Index& item = items[i];
    if (item.kind == Index::Kind::value && !index_shapes.empty() && items[i - 1].kind != Index::Kind::value)
      plan.separated = true;
    if (item.kind == Index::Kind::new_axis) {
      select(1, {0, 1});
    } else if (item.kind == Index::Kind::ellipsis) {
      for (int left = x.rank() - consumed; left > 0; --left, ++axis) select(x.shape()[axis], {0, x.shape()[axis]});
    } else if (item.kind == Index::Kind::slice) {
      select(x.shape()[axis], select_slice(builder, item, x.shape()[axis], size_hint));
      ++axis;
    } else if (!is_mask(item)) {
      if (!is_integer(item.value.dtype()))
        fail("an index must be an integer or a bool mask, not {}", to_string(item.value.type()));
      select(x.shape()[axis++], {.index = item.value});
    } else if (item.value.rank() == 0) {
      select(1, {.index = nonzero(builder, flatten(builder, item.value), size_hint)[0]});
    } else {
      for (const Value index : nonzero(builder, fit_mask(builder, item.value, x, axis), size_hint))
        select(x.shape()[axis++], {.index = index});
    }
  }
  plan.picked = broadcast_shapes(index_shapes);
  if (plan.picked.empty()) plan.separated = false;
  return plan;
}

// The place of a scalar index that is known when compiling, checked against the axis.
std::optional<Dim> known_place(Builder& builder, Value index, const Dim& size) {
  if (index.rank() != 0 || !index.known()) return std::nullopt;
  const Dim given = index.known()->front();
  const std::string message =
      fmt::format("index {} is out of range for an axis of size {}", to_string(given), to_string(size));
  builder.require_less_equal(-size, given, message);
  builder.require_less_equal(given, size - 1, message);
  return from_front(given, size);
}

bool is_whole(const Selection& selection, const Dim& size) {
  return !selection.index && !selection.places && selection.start == 0 && selection.count == size &&
         selection.step == 1;
}

}  // namespace

Value slice_axis(Builder& builder, Value x, std::int64_t axis, Value start, Value stop, std::int64_t step,
                 const std::string& size_hint) {
  const int along = normalize_axis(axis, x.rank());
  check_bound(start);
  check_bound(stop);
  const Dim size = x.shape()[along];
  const auto single = sliding_slice(builder, start, stop, step, size);
  const Selection range = single ? *single : clipped_slice(builder, start, stop, step, size, size_hint);
  return narrow(builder, x, along, range.start, range.count, range.step);
}

Value subscript(Builder& builder, Value x, const std::vector<Index>& indices, const std::string& size_hint) {
  const Plan plan = make_plan(builder, x, indices, size_hint);
  x = builder.reshape(x, plan.shape);
  Shape kept;
  Ints indexed;  // Among the kept axes, as is `others`.
  Ints others;
  Values places;
  for (int axis = 0; axis < x.rank(); ++axis) {
    const Selection& selection = plan.axes[axis];
    if (!selection.index) {
      x = selection.places ? take(builder, x, selection.places, axis)
                           : narrow(builder, x, axis, selection.start, selection.count, selection.step);
      others.push_back(std::ssize(kept));
    } else if (const auto place = known_place(builder, selection.index, plan.shape[axis])) {
      x = narrow(builder, x, axis, *place, 1);
      continue;
    } else {
      indexed.push_back(std::ssize(kept));
      places.push_back(selection.index);
    }
    kept.push_back(x.shape()[axis]);
  }
  x = builder.reshape(x, kept);
  if (places.empty()) return x;
  if (!plan.separated && indexed.back() - indexed.front() + 1 == std::ssize(indexed))
    return gather(builder, x, places, indexed.front());
  indexed.insert(indexed.end(), others.begin(), others.end());
  return gather(builder, builder.transpose(x, indexed), places, 0);
}

Value assign_subscript(Builder& builder, Value x, const std::vector<Index>& indices, Value update) {
  if (update.dtype() != x.dtype())
    throw Error(fmt::format("cannot assign {} to part of {}", to_string(update.type()), to_string(x.type())),
                fmt::format("cast it with {}(...)", name_of(x.dtype())));
  while (update.rank() > 0 && update.shape()[0] == 1) update = squeeze(builder, update, {0});
  if (indices.size() == 1 && is_mask(indices[0]) && indices[0].value.rank() + update.rank() <= x.rank()) {
    // Every selected place gets the same update, so they need not be counted.
    const Value mask = fit_mask(builder, indices[0].value, x, 0);
    Shape shape = mask.shape();
    shape.resize(x.rank(), 1);
    return where(builder, builder.reshape(mask, shape),
                 update.rank() == 0 ? update : align_to(builder, update, x.shape()), x);
  }

  const Plan plan = make_plan(builder, x, indices, "found");
  int first = 0;
  int end = static_cast<int>(plan.axes.size());
  while (!plan.separated && first < end && is_whole(plan.axes[first], plan.shape[first])) ++first;
  while (first < end && is_whole(plan.axes[end - 1], plan.shape[end - 1])) --end;
  if (first == end) return builder.reshape(broadcast_to(builder, update, plan.shape), x.shape());

  // Between the whole axes at either end, every axis gets an index tensor, laid out as the selection is.
  int ranges = 0;
  std::optional<int> picked_at;
  for (int axis = first; axis < end; ++axis) {
    if (!plan.axes[axis].index) {
      ++ranges;
    } else if (!picked_at) {
      picked_at = plan.separated ? 0 : ranges;
    }
  }
  const int picked_rank = static_cast<int>(plan.picked.size());
  Values places;
  int range = 0;
  for (int axis = first; axis < end; ++axis) {
    const Selection& selection = plan.axes[axis];
    if (selection.index) {
      known_place(builder, selection.index, plan.shape[axis]);
      Shape shape = selection.index.shape();
      if (!shape.empty()) shape.resize(shape.size() + ranges - *picked_at, 1);
      places.push_back(builder.reshape(selection.index, shape));
      continue;
    }
    const int position = picked_at && range >= *picked_at ? range + picked_rank : range;
    ++range;
    Value place = positions(builder, selection.count, position, ranges + picked_rank);
    if (selection.places) place = builder.reshape(selection.places, place.shape());
    if (selection.step != 1) place = multiply(builder, place, builder.size(selection.step));
    places.push_back(selection.start == 0 ? place : add(builder, place, builder.size(selection.start)));
  }
  return builder.reshape(scatter(builder, builder.reshape(x, plan.shape), update, places, first), x.shape());
}

std::vector<Index> masked_indices(Builder& builder, Value starts, Value stops, const Ints& steps,
                                  const SliceMasks& masks) {
  if (starts.shape() != Shape{std::ssize(steps)} || stops.shape() != starts.shape() || std::ssize(steps) > kLargestRank)
    fail("the starts, stops and steps must be short vectors of one length");
  std::vector<Index> indices;
  for (std::int64_t i = 0; i < std::ssize(steps); ++i) {
    const auto is = [&](std::int64_t mask) { return (mask >> i & 1) != 0; };
    if (is(masks.ellipsis) || is(masks.new_axis)) {
      indices.push_back(is(masks.ellipsis) ? Index::ellipsis() : Index::new_axis());
      continue;
    }
    const Value start = is(masks.no_start) ? Value() : element_of(builder, starts, i);
    Value stop = is(masks.no_stop) || is(masks.one_element) ? Value() : element_of(builder, stops, i);
    if (start && stop && masks.stop_is_length) stop = add(builder, start, stop);
    indices.push_back(is(masks.one_element) ? Index::at(start ? start : builder.size(0))
                                            : Index::slice(start, stop, builder.size(steps[i])));
  }
  return indices;
}

}  // namespace ingot::ops
