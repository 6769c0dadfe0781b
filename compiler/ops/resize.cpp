#include "compiler/ops/resize.h"

#include <cmath>

#include "compiler/ir/shape_error.h"
#include "compiler/ops/creation.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/lookup.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/table.h"

namespace ingot::ops {
namespace {

// Where each output position falls in the input. The steps are those of ONNX Runtime, so that ties round alike.
Value source_coordinates(Builder& builder, const Dim& input_size, const ResizedAxis& target, const std::string& mode,
                         DType dtype) {
  const auto real = [&](const Dim& size) { return size_as(builder, size, dtype); };
  const Value position = positions(builder, target.size, 0, 1, dtype);
  if (mode == "align_corners") {
    const Value stretched = multiply(builder, position, real(input_size - 1));
    return divide(builder, stretched, real(max(target.size - 1, 1)));
  }
  const Value input_length = real(input_size);
  const Value scale =
      target.scale ? builder.scalar(dtype, *target.scale) : divide(builder, real(target.size), input_length);
  if (mode == "asymmetric") return divide(builder, position, scale);
  const Value centre = divide(builder, add(builder, position, 0.5), scale);
  if (mode == "tf_half_pixel_for_nn") return centre;
  const Value half_pixel = subtract(builder, centre, 0.5);
  if (mode == "half_pixel") return half_pixel;
  if (mode == "pytorch_half_pixel") return multiply(builder, half_pixel, real(min(max(target.size - 1, 0), 1)));
  if (mode == "half_pixel_symmetric") {
    const Value uncovered = subtract(builder, input_length, divide(builder, real(target.size), scale));
    return add(builder, half_pixel, multiply(builder, uncovered, 0.5));
  }
  throw Error(fmt::format("resizing with the coordinate mode '{}' is not supported", mode),
              "the modes are half_pixel, half_pixel_symmetric, pytorch_half_pixel, align_corners, asymmetric and "
              "tf_half_pixel_for_nn");
}

Value round_coordinates(Builder& builder, Value coordinates, const std::string& rounding) {
  if (rounding == "floor" || rounding == "ceil") return builder.map(rounding, {coordinates});
  if (rounding == "round_prefer_floor") return builder.map("ceil", {subtract(builder, coordinates, 0.5)});
  if (rounding == "round_prefer_ceil") return builder.map("floor", {add(builder, coordinates, 0.5)});
  throw Error(fmt::format("unknown rounding '{}'", rounding),
              "choose round_prefer_floor, round_prefer_ceil, floor or ceil");
}

// x at whole coordinates along one axis, with the edges repeated.
Value sample(Builder& builder, Value x, int axis, Value coordinates) {
  const Value indices = maximum(builder, builder.cast(coordinates, DType::i64), 0);
  return gather(builder, x, {minimum(builder, indices, builder.size(x.shape()[axis] - 1))}, axis);
}

// Keys' cubic kernel, at distances up to 1 if `near`, and from 1 to 2 otherwise.
Value cubic_weight(Builder& builder, Value distance, bool near, double a) {
  const std::vector<double> coefficients =
      near ? std::vector{a + 2, -(a + 3), 0.0, 1.0} : std::vector{a, -5 * a, 8 * a, -4 * a};
  Value weight = builder.scalar(distance.dtype(), coefficients[0]);
  for (std::size_t i = 1; i < coefficients.size(); ++i)
    weight = add(builder, multiply(builder, weight, distance), coefficients[i]);
  return weight;
}

Value interpolate(Builder& builder, Value x, int axis, Value coordinates, const ResizeOptions& options) {
  const bool cubic = options.mode == "cubic";
  const Value last = size_as(builder, x.shape()[axis] - 1, x.dtype());
  if (!cubic) coordinates = clip(builder, coordinates, builder.scalar(x.dtype(), 0), last);
  Shape along(x.rank(), 1);
  along[axis] = coordinates.shape()[0];
  const Value base = builder.map("floor", {coordinates});
  Value result;
  Value total_weight;
  for (int tap = cubic ? -1 : 0; tap <= (cubic ? 2 : 1); ++tap) {
    const Value place = add(builder, base, tap);
    const Value distance = builder.map("abs", {subtract(builder, coordinates, place)});
    Value weight = cubic ? cubic_weight(builder, distance, tap == 0 || tap == 1, options.cubic_coefficient)
                         : subtract(builder, 1, distance);
    if (cubic && options.exclude_outside) {
      weight =
          where(builder, equal(builder, place, clip(builder, place, builder.scalar(x.dtype(), 0), last)), weight, 0);
      total_weight = total_weight ? add(builder, total_weight, weight) : weight;
    }
    const Value samples = sample(builder, x, axis, place);
    const Value term = multiply(builder, samples, builder.reshape(weight, along));
    result = result ? add(builder, result, term) : term;
  }
  return total_weight ? divide(builder, result, builder.reshape(total_weight, along)) : result;
}

}  // namespace

Dim scaled_size(const Dim& size, double scale) {
  const auto factor = static_cast<float>(scale);
  if (!(factor > 0 && factor < 1e6F)) fail("cannot resize by the scale {}", scale);
  if (size.is_constant()) return static_cast<std::int64_t>(std::floor(factor * static_cast<float>(size.value())));
  for (std::int64_t denominator = 1; denominator <= 1024; ++denominator) {
    const double numerator = std::round(scale * static_cast<double>(denominator));
    if (static_cast<float>(numerator / static_cast<double>(denominator)) == factor)
      return floor_divide(size * static_cast<std::int64_t>(numerator), denominator);
  }
  throw Error(fmt::format("cannot resize the open size {} by {}, which is no simple fraction", to_string(size), scale),
              "fix the size with --shape or --dim");
}

Value resize(Builder& builder, Value x, const std::vector<ResizedAxis>& axes, const ResizeOptions& options) {
  const bool nearest = options.mode == "nearest";
  if (!nearest && options.mode != "linear" && options.mode != "cubic") {
    throw Error(fmt::format("unknown resize mode '{}'", options.mode), "the modes are nearest, linear and cubic");
  }
  if (!nearest && !is_float(x.dtype())) fail("{} resizing takes floats, not {}", options.mode, to_string(x.type()));
  Value result = nearest ? x : widen(builder, x);
  for (const ResizedAxis& target : axes) {
    const Dim size = result.shape()[target.axis];
    if (target.size == size && target.scale.value_or(1) == 1) continue;
    builder.require_less_equal(0, target.size, "cannot resize to a negative size");
    const Value coordinates =
        source_coordinates(builder, size, target, options.coordinates, nearest ? DType::f32 : result.dtype());
    result = nearest ? sample(builder, result, target.axis, round_coordinates(builder, coordinates, options.rounding))
                     : interpolate(builder, result, target.axis, coordinates, options);
  }
  return builder.cast(result, x.dtype());
}

}  // namespace ingot::ops

namespace ingot::table {

void add_resize_operators(Table& table) {
  const ops::ResizeOptions usual;
  table.add(
      "resize",
      "Resamples the last axes to new sizes. The mode is nearest, linear or cubic; coordinates and rounding are as in "
      "ONNX",
      {input("x"), required("sizes", Kind::sizes), defaulted("mode", Kind::text, usual.mode),
       defaulted("coordinates", Kind::text, usual.coordinates), defaulted("rounding", Kind::text, usual.rounding)},
      [](Builder& builder, Inputs in, Settings at) {
        const Shape sizes = at.dims("sizes");
        int axis = in[0].rank() - static_cast<int>(sizes.size());
        if (axis < 0)
          fail_on_shape("cannot resize {} to {}, which has more axes", to_string(in[0].type()), to_string(sizes));
        std::vector<ops::ResizedAxis> axes;
        for (const Dim& size : sizes) axes.push_back({axis++, size});
        return ops::resize(builder, in[0], axes, {at.text("mode"), at.text("coordinates"), at.text("rounding")});
      });
}

}  // namespace ingot::table
