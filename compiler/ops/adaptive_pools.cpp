#include "compiler/ops/adaptive_pools.h"

#include "compiler/ops/convolution.h"
#include "compiler/ops/creation.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/lookup.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/reduction.h"
#include "compiler/support/shape_error.h"

namespace ingot::ops {
namespace {

// Window i covers from floor(i * size / count) up to ceil((i + 1) * size / count). Each is read along a new axis after
// `axis`, and one that is short repeats its last element.
struct AdaptiveWindows {
  AdaptiveWindows(Builder& builder, Value x, int axis, const Dim& count) : builder(builder), axis(axis) {
    const Dim size = x.shape()[axis], taps = ceil_divide(size, max(count, 1)) + 1;
    const auto edge = [&](const Dim& shift) {
      const Value scaled = multiply(builder, positions(builder, count, 0, x.rank() - axis + 1), builder.size(size));
      return elementwise(builder, Fn::floor_divide,
                         {add(builder, scaled, builder.size(shift)), builder.size(max(count, 1))});
    };
    const Value start = edge(0), tap = positions(builder, taps, 1, start.rank());
    lengths = subtract(builder, edge(size + count - 1), start);
    is_inside = less(builder, tap, lengths);
    places = builder.reshape(add(builder, start, minimum(builder, tap, subtract(builder, lengths, 1))), {count, taps});
  }

  Value read(Value x) const { return take(builder, x, places, axis); }
  Value largest(Value x) const { return reduce(builder, Fn::maximum, read(x), {axis + 1}, false); }
  Value average(Value x) const {
    const Value total = sum(builder, where(builder, is_inside, read(x), 0), {axis + 1});
    return squeeze(builder, divide(builder, total, builder.cast(lengths, x.dtype())), {axis + 1});
  }

  Builder& builder;
  int axis;
  Value lengths, is_inside, places;
};

}  // namespace

Values adaptive_max_with_positions(Builder& builder, Value x, const Shape& counts) {
  const Shape space(x.shape().begin() + 2, x.shape().end());
  Value positions =
      broadcast_to(builder, builder.reshape(ops::positions(builder, element_count(space)), space), x.shape());
  for (int axis = 2; axis < x.rank(); ++axis) {
    const AdaptiveWindows windows(builder, x, axis, counts[axis - 2]);
    const Value read = windows.read(x);
    x = windows.largest(x);
    const Value is_largest = equal(builder, read, expand_dims(builder, x, {axis + 1}));
    const Value hits = builder.map(Fn::logical_or, {is_largest, builder.map(Fn::not_equal, {read, read})});
    const Value candidates = where(builder, hits, windows.read(positions), builder.size(element_count(space)));
    positions = reduce(builder, Fn::minimum, candidates, {axis + 1}, false);
  }
  return {x, positions};
}

Value adaptive_pool(Builder& builder, Value x, const Shape& counts, bool averages) {
  if (std::ssize(counts) + 2 != x.rank()) fail_on_shape("cannot pool {} to {}", to_string(x.type()), to_string(counts));
  Ints axes = identity_permutation(x.rank()), window(counts.size(), 1);
  axes.erase(axes.begin(), axes.begin() + 2);
  if (element_count(counts) == 1) return averages ? mean(builder, x, axes) : reduce(builder, Fn::maximum, x, axes);
  for (int i = 0; i + 2 < x.rank(); ++i) {
    const Dim size = x.shape()[i + 2];
    if (size.is_constant() && counts[i].is_constant() && counts[i].value() > 0 && size.value() > 0 &&
        modulo(size, counts[i]) == 0) {
      window[i] = size.value() / counts[i].value();
    } else if (size != counts[i]) {
      const AdaptiveWindows windows(builder, x, i + 2, counts[i]);
      x = averages ? windows.average(x) : windows.largest(x);
    }
  }
  if (element_count(window) == 1) return x;
  return averages ? average_pool(builder, x, window, {window}, false, false)
                  : max_pool(builder, x, window, {window}, false);
}

}  // namespace ingot::ops
