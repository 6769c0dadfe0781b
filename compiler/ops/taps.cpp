#include "compiler/ops/taps.h"

#include <limits>

#include "compiler/ops/creation.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/lookup.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/reduction.h"

namespace ingot::ops {
namespace {

// Up to this many taps are written out, so that a kernel finds their places once for all channels.
constexpr std::int64_t kMostWrittenOut = 16;

class Blender {
 public:
  Blender(Builder& builder, Value x, int axis, const Values& exact, const std::vector<Taps>& axes, Fn function)
      : builder_(builder), x_(x), axis_(axis), exact_(exact), axes_(axes), function_(function) {}

  // The sum over the taps of the axes from `next` on, with `indices` chosen on those before.
  Value written_out(const Values& indices, std::size_t next = 0) const {
    if (next == axes_.size()) return gather(builder_, x_, indices, axis_);
    const Taps& taps = axes_[next];
    Value total;
    for (std::int64_t tap = 0; tap < taps.places.shape()[0].value(); ++tap) {
      const Taps one = each_of(taps, [&](Value all) { return take(builder_, all, builder_.size(tap), 0); });
      Values longer = indices;
      longer.push_back(one.places);
      const Value term = weighed(written_out(longer, next + 1), one);
      total = total ? builder_.map(function_, {total, term}) : term;
    }
    return total;
  }

  // The same as one reduction, with the taps of each axis along an axis of their own.
  Value reduced() const {
    const int count = static_cast<int>(axes_.size());
    Values indices = exact_;
    std::vector<Taps> spread;
    Ints tap_axes;
    for (int i = 0; i < count; ++i) {
      Ints others = identity_permutation(count);
      others.erase(others.begin() + i);
      spread.push_back(each_of(axes_[i], [&](Value all) { return expand_dims(builder_, all, others); }));
      indices.push_back(spread.back().places);
      tap_axes.push_back(axis_ + i);
    }
    Value terms = gather(builder_, x_, indices, axis_);
    for (const Taps& taps : spread) terms = weighed(terms, taps);
    return reduce(builder_, function_, terms, tap_axes, false);
  }

 private:
  static Taps each_of(const Taps& taps, const std::function<Value(Value)>& change) {
    const auto changed = [&](Value part) { return part ? change(part) : part; };
    return {change(taps.places), changed(taps.weights), changed(taps.inside)};
  }

  Value weighed(Value samples, const Taps& taps) const {
    const auto aligned = [&](Value factor) {
      Shape shape = factor.shape();
      shape.resize(shape.size() + x_.rank() - axis_ - exact_.size() - axes_.size(), 1);
      return builder_.reshape(factor, shape);
    };
    if (taps.weights) samples = multiply(builder_, samples, aligned(builder_.cast(taps.weights, samples.dtype())));
    return taps.inside ? where(builder_, aligned(taps.inside), samples, 0) : samples;
  }

  Builder& builder_;
  Value x_;
  int axis_;
  const Values& exact_;
  const std::vector<Taps>& axes_;
  Fn function_;
};

Value polynomial(Builder& builder, Value x, const std::vector<double>& coefficients) {
  Value result = builder.scalar(x.dtype(), coefficients[0]);
  for (std::size_t i = 1; i < coefficients.size(); ++i)
    result = add(builder, multiply(builder, result, x), coefficients[i]);
  return result;
}

}  // namespace

Value blend(Builder& builder, Value x, int axis, const Values& exact, const std::vector<Taps>& axes, Fn function) {
  Dim count = 1;
  for (const Taps& taps : axes) count = count * taps.places.shape()[0];
  const Blender blender(builder, x, axis, exact, axes, function);
  const bool few = count.is_constant() && count.value() >= 1 && count.value() <= kMostWrittenOut;
  return few ? blender.written_out(exact) : blender.reduced();
}

Value neighbours(Builder& builder, Value coordinates, const Dim& count) {
  const DType dtype = coordinates.dtype();
  const Value offsets = subtract(builder, positions(builder, count, 0, coordinates.rank() + 1, dtype),
                                 size_as(builder, floor_divide(count, 2) - 1, dtype));
  return add(builder, builder.map(Fn::floor, {coordinates}), offsets);
}

Value clamped_places(Builder& builder, Value coordinates, const Dim& size) {
  const DType dtype = size.high() <= std::numeric_limits<std::int32_t>::max() ? DType::i32 : DType::i64;
  return maximum(builder, minimum(builder, builder.cast(coordinates, dtype), size_as(builder, size - 1, dtype)), 0);
}

Value linear_weight(Builder& builder, Value distance) {
  return maximum(builder, subtract(builder, 1, builder.map(Fn::abs, {distance})), 0);
}

Value cubic_weight(Builder& builder, Value distance, double coefficient) {
  const double a = coefficient;
  distance = builder.map(Fn::abs, {distance});
  const Value near = polynomial(builder, distance, {a + 2, -(a + 3), 0, 1});
  const Value far = polynomial(builder, distance, {a, -5 * a, 8 * a, -4 * a});
  return where(builder, less(builder, 1, distance), where(builder, less(builder, distance, 2), far, 0), near);
}

Value as_real(Builder& builder, Value x) {
  if (is_float(x.dtype())) return widen(builder, x);
  return builder.cast(x, size_of(x.dtype()) <= 2 ? DType::f32 : DType::f64);
}

}  // namespace ingot::ops
