#include "compiler/ops/resize.h"

#include <algorithm>
#include <cmath>

#include "compiler/interpreter/interpreter.h"
#include "compiler/ops/creation.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/lookup.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/reduction.h"
#include "compiler/ops/table.h"
#include "compiler/ops/taps.h"
#include "compiler/support/shape_error.h"

namespace ingot::ops {
namespace {

std::optional<double> known_real(Value scalar, double absent) {
  if (!scalar) return absent;
  const auto array = evaluate_constant(scalar);
  return array ? std::optional(array->real(0)) : std::nullopt;
}

bool changes_nothing(const ResizedAxis& target, const Dim& size) {
  return target.size == size && known_real(target.scale, 1) == 1 && known_real(target.start, 0) == 0 &&
         known_real(target.end, 1) == 1;
}

Value scale_of(Builder& builder, const Dim& input_size, const ResizedAxis& target, DType dtype) {
  return target.scale ? builder.cast(target.scale, dtype)
                      : divide(builder, size_as(builder, target.size, dtype), size_as(builder, input_size, dtype));
}

// Where each output position falls in the input.
Value source_coordinates(Builder& builder, const Dim& input_size, const ResizedAxis& target,
                         const ResizeOptions& options, DType dtype) {
  const std::string& mode = options.coordinates;
  const auto real = [&](const Dim& size) { return size_as(builder, size, dtype); };
  const Value position = positions(builder, target.size, 0, 1, dtype);
  // A ratio of sizes is applied with a single rounding, so that a position that falls on a tie stays on it.
  const auto unscaled = [&](Value x) {
    if (target.scale) return divide(builder, x, builder.cast(target.scale, dtype));
    return divide(builder, multiply(builder, x, real(input_size)), real(target.size));
  };
  const Value last = real(input_size - 1);
  const Value steps = real(max(target.size - 1, 1));
  if (mode == "align_corners") return divide(builder, multiply(builder, position, last), steps);
  if (mode == "tf_crop_and_resize") {
    const Value start = target.start ? builder.cast(target.start, dtype) : real(0);
    const Value end = target.end ? builder.cast(target.end, dtype) : real(1);
    const Value along = multiply(builder, multiply(builder, position, subtract(builder, end, start)), last);
    return where(builder, less(builder, 1, builder.size(target.size)),
                 add(builder, multiply(builder, start, last), divide(builder, along, steps)),
                 multiply(builder, multiply(builder, add(builder, start, end), 0.5), last));
  }
  if (mode == "asymmetric") return unscaled(position);
  const Value centre = unscaled(add(builder, position, 0.5));
  if (mode == "tf_half_pixel_for_nn") return centre;
  const Value half_pixel = subtract(builder, centre, 0.5);
  if (mode == "half_pixel") return half_pixel;
  if (mode == "pytorch_half_pixel") return multiply(builder, half_pixel, real(min(max(target.size - 1, 0), 1)));
  if (mode == "half_pixel_symmetric") {
    const Value uncovered = subtract(builder, real(input_size), unscaled(real(target.size)));
    return add(builder, half_pixel, multiply(builder, uncovered, 0.5));
  }
  throw Error(fmt::format("resizing with the coordinate mode '{}' is not supported", mode),
              "the modes are half_pixel, half_pixel_symmetric, pytorch_half_pixel, align_corners, asymmetric, "
              "tf_half_pixel_for_nn and tf_crop_and_resize");
}

// The steps and their roundings are ONNX Runtime's.
Value single_coordinates(Builder& builder, const Dim& input_size, ResizedAxis target, ResizeOptions options) {
  target.scale = scale_of(builder, input_size, target, DType::f32);
  if (options.coordinates != "half_pixel_symmetric")
    return source_coordinates(builder, input_size, target, options, DType::f32);
  const Value length = size_as(builder, input_size, DType::f32);
  const Value covered =
      divide(builder, size_as(builder, target.size, DType::f32), multiply(builder, target.scale, length));
  const Value offset = multiply(builder, multiply(builder, length, 0.5), subtract(builder, 1, covered));
  options.coordinates = "half_pixel";
  const Value centres = source_coordinates(builder, input_size, target, options, DType::f64);
  return builder.cast(add(builder, centres, builder.cast(offset, DType::f64)), DType::f32);
}

Value nearest_coordinates(Builder& builder, const Dim& input_size, const ResizedAxis& target,
                          const ResizeOptions& options) {
  if (!options.single_precision) return source_coordinates(builder, input_size, target, options, DType::f64);
  const Value coordinates = single_coordinates(builder, input_size, target, options);
  if (!options.rounding.starts_with("round")) return coordinates;
  constexpr double kTieWidth = 1e-6;
  const Value tie = add(builder, builder.map(Fn::floor, {coordinates}), 0.5);
  const Value distance = builder.map(Fn::abs, {subtract(builder, coordinates, tie)});
  return where(builder, less(builder, kTieWidth, distance), coordinates, tie);
}

Value round_coordinates(Builder& builder, Value coordinates, const std::string& rounding) {
  if (rounding == "floor" || rounding == "ceil") return builder.map(function_named(rounding), {coordinates});
  if (rounding == "round_prefer_floor") return builder.map(Fn::ceil, {subtract(builder, coordinates, 0.5)});
  if (rounding == "round_prefer_ceil") return builder.map(Fn::floor, {add(builder, coordinates, 0.5)});
  throw Error(fmt::format("unknown rounding '{}'", rounding),
              "choose round_prefer_floor, round_prefer_ceil, floor or ceil");
}

Value clipped(Builder& builder, Value coordinates, const Dim& size) {
  return minimum(builder, maximum(builder, coordinates, 0), size_as(builder, size - 1, coordinates.dtype()));
}

// How far a kernel of that radius reaches once antialiasing has widened it, or a little more.
Dim widened_radius(std::int64_t radius, const Dim& size, const ResizedAxis& target) {
  if (!target.scale) return max(ceil_divide(size * radius, max(target.size, 1)), radius);
  if (const auto scale = known_real(target.scale, 1); scale && *scale > 1e-9)
    return static_cast<std::int64_t>(std::ceil(static_cast<double>(radius) / std::min(*scale, 1.0)));
  // The size may have been rounded up by a half.
  return max(ceil_divide(size * radius * 2, max(target.size * 2 - 1, 1)), radius);
}

Taps interpolating_taps(Builder& builder, Value coordinates, const Dim& size, const ResizedAxis& target,
                        const ResizeOptions& options) {
  const bool cubic = options.mode == "cubic";
  const std::int64_t radius = cubic ? 2 : 1;
  const Dim reach = options.antialias ? widened_radius(radius, size, target) : radius;
  const bool widens = reach != radius;
  if (!cubic && !widens) coordinates = clipped(builder, coordinates, size);
  const Value places = neighbours(builder, coordinates, reach * 2);
  Value distance = subtract(builder, coordinates, places);
  if (widens)
    distance = multiply(builder, distance, minimum(builder, scale_of(builder, size, target, distance.dtype()), 1));
  Value weights = cubic ? cubic_weight(builder, distance, options.cubic_coefficient) : linear_weight(builder, distance);
  if (options.exclude_outside)
    weights = where(builder, equal(builder, places, clipped(builder, places, size)), weights, 0);
  if (options.exclude_outside || widens) {
    const Value total = sum(builder, weights, {0});
    weights = divide(builder, weights, where(builder, equal(builder, total, 0), 1, total));
  }
  return {clamped_places(builder, places, size), weights};
}

// How many times over the nearest elements repeat each one in turn, if they do. That is a view, with no indices to
// read.
std::optional<std::int64_t> repeats_of(const ResizedAxis& target, const Dim& size, const ResizeOptions& options) {
  constexpr std::int64_t kMostRepeats = 64;
  const std::string& mode = options.coordinates;
  const bool centred = mode == "half_pixel" || mode == "pytorch_half_pixel" || mode == "half_pixel_symmetric";
  const bool floored = mode == "asymmetric" || mode == "tf_half_pixel_for_nn";
  const bool rounds = options.rounding == "round_prefer_floor" || options.rounding == "round_prefer_ceil";
  if (options.mode != "nearest" || !(rounds ? centred : floored && options.rounding == "floor")) return std::nullopt;
  for (std::int64_t repeats = 2; repeats <= kMostRepeats; ++repeats) {
    const auto scale = static_cast<double>(repeats);
    if (target.size == size * repeats && known_real(target.scale, scale) == scale) return repeats;
  }
  return std::nullopt;
}

// Neighbouring axes share one gather, so that nothing is stored between them.
Value pick_nearest(Builder& builder, Value x, const std::map<int, Value>& coordinates, const std::string& rounding) {
  for (auto next = coordinates.begin(); next != coordinates.end();) {
    const int first = next->first;
    Values places;
    for (; next != coordinates.end() && next->first == first + std::ssize(places); ++next) {
      for (Value& earlier : places) earlier = expand_dims(builder, earlier, {-1});
      places.push_back(
          clamped_places(builder, round_coordinates(builder, next->second, rounding), x.shape()[next->first]));
    }
    x = gather(builder, x, places, first);
  }
  return x;
}

}  // namespace

Dim scaled_size(const Dim& size, double scale) {
  const auto factor = static_cast<float>(scale);
  if (!(factor > 1e-6F && factor < 1e6F)) fail("cannot resize by the scale {}", scale);
  if (size.is_constant()) return static_cast<std::int64_t>(std::floor(factor * static_cast<float>(size.value())));
  // An f32 scale such as 0.7 stands for the simplest fraction that rounds to it.
  for (std::int64_t denominator = 1;; ++denominator) {
    const double numerator = std::round(static_cast<double>(factor) * static_cast<double>(denominator));
    if (static_cast<float>(numerator / static_cast<double>(denominator)) == factor)
      return floor_divide(size * static_cast<std::int64_t>(numerator), denominator);
  }
}

Value resize(Builder& builder, Value x, std::vector<ResizedAxis> axes, const ResizeOptions& options) {
  const bool nearest = options.mode == "nearest";
  if (!nearest && options.mode != "linear" && options.mode != "cubic") {
    throw Error(fmt::format("unknown resize mode '{}'", options.mode), "the modes are nearest, linear and cubic");
  }
  if (!nearest && x.dtype() == DType::boolean)
    fail("{} resizing takes numbers, not {}", options.mode, to_string(x.type()));
  const Shape shape = x.shape();
  std::erase_if(axes, [&](const ResizedAxis& target) { return changes_nothing(target, shape[target.axis]); });
  std::vector<ResizedAxis> others;
  for (auto target = axes.rbegin(); target != axes.rend(); ++target) {
    if (const auto repeats = repeats_of(*target, shape[target->axis], options)) {
      x = repeat(builder, x, *repeats, target->axis);
    } else {
      others.push_back(*target);
    }
  }
  axes = std::move(others);
  if (axes.empty()) return x;
  Value result = nearest ? x : as_real(builder, x);
  std::map<int, Value> coordinates;
  for (const ResizedAxis& target : axes) {
    builder.require_less_equal(0, target.size, "cannot resize to a negative size");
    coordinates[target.axis] = nearest
                                   ? nearest_coordinates(builder, shape[target.axis], target, options)
                                   : source_coordinates(builder, shape[target.axis], target, options, result.dtype());
  }

  if (nearest) {
    result = pick_nearest(builder, x, coordinates, options.rounding);
  } else {
    // The last axis is read one element at a time, so it goes where the tensor is smallest.
    std::ranges::stable_sort(axes, {}, [&](const ResizedAxis& target) {
      const bool shrinks = options.antialias || provably_less_equal(target.size, shape[target.axis]);
      return target.axis == x.rank() - 1 ? 1 : shrinks ? 0 : 2;
    });
    for (const ResizedAxis& target : axes) {
      result = blend(builder, result, target.axis, {},
                     {interpolating_taps(builder, coordinates[target.axis], shape[target.axis], target, options)});
    }
    result = builder.cast(is_float(x.dtype()) ? result : builder.map(Fn::round, {result}), x.dtype());
  }
  if (options.coordinates != "tf_crop_and_resize") return result;
  for (const auto& [axis, along] : coordinates) {
    Shape aligned(x.rank(), 1);
    aligned[axis] = along.shape()[0];
    const Value inside = builder.reshape(equal(builder, along, clipped(builder, along, shape[axis])), aligned);
    result = where(builder, inside, result, options.extrapolation);
  }
  return result;
}

Value scaled_positions(Builder& builder, const Dim& old_size, const Dim& size, bool aligns, bool centres, Value scale) {
  const Dim ends = aligns ? min(size - 1, 1) : Dim(0);
  const Value step = scale && !aligns ? divide(builder, 1, scale)
                                      : divide(builder, size_as(builder, old_size - ends, DType::f32),
                                               size_as(builder, size - ends, DType::f32));
  return multiply(builder, add(builder, positions(builder, size, 0, 1, DType::f32), centres ? 0.5 : 0.0), step);
}

Value pick_nearest_in_f32(Builder& builder, Value x, const ResizedAxis& target, bool aligns, bool centres) {
  const Dim old = x.shape()[target.axis];
  // With a power of two, no step rounds.
  for (std::int64_t repeats = 1; repeats <= 64 && !aligns; repeats *= 2) {
    const auto scale = static_cast<double>(repeats);
    if (target.size == old * repeats && known_real(target.scale, scale) == scale)
      return repeat(builder, x, repeats, target.axis);
  }
  const Value exact = scaled_positions(builder, old, target.size, aligns, centres, target.scale);
  const Value nearest = aligns ? round_away(builder, exact) : builder.map(Fn::floor, {exact});
  return gather(builder, x, {clamped_places(builder, nearest, old)}, target.axis);
}

Value resize_nearest(Builder& builder, Value x, const Shape& sizes, bool aligns, bool centres) {
  return pick_nearest_in_f32(builder, pick_nearest_in_f32(builder, x, {1, sizes[0]}, aligns, centres), {2, sizes[1]},
                             aligns, centres);
}

Value resize_bilinear(Builder& builder, Value x, const Shape& sizes, bool aligns, bool centres) {
  return resize(builder, x, {{1, sizes[0]}, {2, sizes[1]}},
                {"linear", aligns    ? "align_corners"
                           : centres ? "half_pixel"
                                     : "asymmetric"});
}

}  // namespace ingot::ops

namespace ingot::table {

void add_resize_operators(Table& table) {
  const ops::ResizeOptions usual;
  table.add(
      "resize",
      "Resamples the last axes to new sizes. The mode is nearest, linear or cubic; the other settings are as in ONNX",
      {input("x"), required("sizes", Kind::sizes), defaulted("mode", Kind::text, usual.mode),
       defaulted("coordinates", Kind::text, usual.coordinates), defaulted("rounding", Kind::text, usual.rounding),
       defaulted("antialias", Kind::flag, false), defaulted("exclude_outside", Kind::flag, false),
       defaulted("cubic_coefficient", Kind::real, usual.cubic_coefficient)},
      [](Builder& builder, Inputs in, Settings at) {
        const Shape sizes = at.dims("sizes");
        int axis = in[0].rank() - static_cast<int>(sizes.size());
        if (axis < 0)
          fail_on_shape("cannot resize {} to {}, which has more axes", to_string(in[0].type()), to_string(sizes));
        std::vector<ops::ResizedAxis> axes;
        for (const Dim& size : sizes) axes.push_back({axis++, size});
        return ops::resize(builder, in[0], axes,
                           {at.text("mode"), at.text("coordinates"), at.text("rounding"), at.real("cubic_coefficient"),
                            at.flag("exclude_outside"), at.flag("antialias")});
      });
}

}  // namespace ingot::table
