#include "compiler/ops/windows.h"

#include <limits>

#include "compiler/ops/creation.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/lookup.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/reduction.h"
#include "compiler/ops/table.h"
#include "compiler/support/shape_error.h"

namespace ingot::ops {
namespace {

// For each axis, the place of each tap of each window, counted from the start of the padding. They broadcast to
// [window..., counts...].
Values tap_places(Builder& builder, const Shape& window, const Shape& counts, const Sliding& sliding) {
  const int axes = static_cast<int>(window.size());
  Values places;
  for (int axis = 0; axis < axes; ++axis) {
    const Value tap = positions(builder, window[axis], axis, 2 * axes);
    const Value index = positions(builder, counts[axis], axes + axis, 2 * axes);
    places.push_back(add(builder, multiply(builder, tap, builder.size(sliding.dilations[axis])),
                         multiply(builder, index, builder.size(sliding.strides[axis]))));
  }
  return places;
}

}  // namespace

Value max_pool_positions(Builder& builder, Value x, Value pooled, const Ints& window, const Sliding& sliding) {
  const int axes = x.rank() - 2;
  const Sliding steps = sliding.expanded(axes);
  const Dim area = element_count(Shape(x.shape().begin() + 2, x.shape().end()));
  Values places = tap_places(builder, to_shape(window), {pooled.shape().begin() + 2, pooled.shape().end()}, steps);
  Value flat = builder.size(0), inside = builder.scalar(DType::boolean, 1);
  for (int axis = 0; axis < axes; ++axis) {
    const Dim& size = x.shape()[axis + 2];
    const Value place = subtract(builder, places[axis], builder.size(steps.before[axis]));
    places[axis] = clip(builder, place, builder.size(0), builder.size(size - 1));
    inside = elementwise(builder, Fn::logical_and, {inside, equal(builder, place, places[axis])});
    flat = add(builder, multiply(builder, flat, builder.size(size)), place);
  }
  // Narrow positions fill a vector as f32 elements do.
  const DType dtype = area.high() <= std::numeric_limits<std::int32_t>::max() ? DType::i32 : DType::i64;
  const Value nowhere = size_as(builder, area, dtype);
  flat = expand_dims(builder, where(builder, inside, builder.cast(flat, dtype), nowhere), {-1});

  Ints tap_axes = identity_permutation(axes + 1);
  tap_axes.erase(tap_axes.begin());
  const Value covered = gather(builder, moveaxis(builder, x, 1, -1), places, 1);
  Value hit = equal(builder, covered, expand_dims(builder, moveaxis(builder, pooled, 1, -1), tap_axes));
  if (is_float(x.dtype())) hit = builder.map(Fn::logical_or, {hit, builder.map(Fn::isnan, {covered})});
  const Value first = reduce(builder, Fn::minimum, where(builder, hit, flat, nowhere), tap_axes, false);
  return moveaxis(builder, builder.cast(first, DType::i64), -1, 1);
}

Value fold(Builder& builder, Value columns, const Shape& space, const Shape& window, const Sliding& sliding) {
  const std::string what = fmt::format("cannot fold {} into images of {} with windows of {}", to_string(columns.type()),
                                       to_string(space), to_string(window));
  const int axes = static_cast<int>(space.size());
  if (columns.rank() != 3 || axes == 0 || window.size() != space.size()) throw ShapeError(what);
  const Sliding steps = sliding.expanded(axes);
  // Overlap-add is written as folding an image that is one pixel high, or wide. With one index it is faster, and
  // streams.
  for (int axis = 0; axis < axes && axes > 1; ++axis) {
    if (space[axis] != 1 || window[axis] != 1 || steps.before[axis] != 0 || steps.after[axis] != 0) continue;
    const auto rest = [&](auto list) {
      list.erase(list.begin() + axis);
      return list;
    };
    const Sliding others{rest(steps.strides), rest(steps.dilations), rest(steps.before), rest(steps.after)};
    return expand_dims(builder, fold(builder, columns, rest(space), rest(window), others), {axis + 2});
  }
  Shape padded, counts;
  for (int axis = 0; axis < axes; ++axis) {
    padded.push_back(space[axis] + steps.before[axis] + steps.after[axis]);
    const Dim slack = padded.back() - (window[axis] - 1) * steps.dilations[axis] - 1;
    for (const Dim& amount : {space[axis], window[axis] - 1, steps.before[axis], steps.after[axis], slack})
      builder.require_less_equal(0, amount, what);
    counts.push_back(floor_divide(max(slack, 0), steps.strides[axis]) + 1);
  }
  Shape shape = {columns.shape()[0], floor_divide(columns.shape()[1], element_count(window))};
  columns = with_size(builder, columns, 1, shape[1] * element_count(window), what);
  columns = with_size(builder, columns, 2, element_count(counts), what);
  padded.insert(padded.begin(), shape.begin(), shape.end());
  shape.insert(shape.end(), window.begin(), window.end());
  shape.insert(shape.end(), counts.begin(), counts.end());
  const Value updates = builder.reshape(widen(builder, columns), shape);
  Value images =
      scatter(builder, zeros(builder, padded, updates.dtype()), updates, tap_places(builder, window, counts, steps), 2,
              updates.dtype() == DType::boolean ? Fn::logical_or : Fn::add);
  for (int axis = 0; axis < axes; ++axis) images = narrow(builder, images, axis + 2, steps.before[axis], space[axis]);
  return builder.cast(images, columns.dtype());
}

Value windows_of(Builder& builder, Value x, const Ints& window, const Sliding& sliding) {
  if (x.rank() != 4 || window.size() != 2)
    fail_on_shape("cannot take windows of {} from {}", to_string(window), to_string(x.type()));
  const Sliding steps = sliding.expanded(2);
  x = pad(builder, x, {0, 0, steps.before[0], steps.before[1]}, {0, 0, steps.after[0], steps.after[1]});
  Shape counts;
  for (int axis = 0; axis < 2; ++axis)
    counts.push_back(
        floor_divide(x.shape()[axis + 2] - (Dim(window[axis]) - 1) * steps.dilations[axis] - 1, steps.strides[axis]) +
        1);
  return gather(builder, x, tap_places(builder, to_shape(window), counts, steps), 2);
}

Value unfold(Builder& builder, Value x, const Ints& window, const Sliding& sliding) {
  const Value windows = windows_of(builder, x, window, sliding);
  const Shape& shape = windows.shape();
  return builder.reshape(windows, {shape[0], shape[1] * shape[2] * shape[3], shape[4] * shape[5]});
}

}  // namespace ingot::ops

namespace ingot::table {

void add_window_operators(Table& table) {
  table.add("fold", "Adds up windows, [batch, channels * window..., windows], into images of output_size",
            {input("x"), required("output_size", Kind::sizes), required("window", Kind::sizes),
             defaulted("strides", Kind::integers, 1), defaulted("pads", Kind::sizes, 0),
             defaulted("dilations", Kind::integers, 1)},
            [](Builder& builder, Inputs in, Settings at) {
              const Shape space = at.dims("output_size");
              Shape window = at.dims("window");
              if (window.size() == 1) window = Shape(space.size(), window[0]);
              return ops::fold(builder, in[0], space, window,
                               {at.integers("strides"), at.integers("dilations"), at.dims("pads"), at.dims("pads")});
            });
}

}  // namespace ingot::table
