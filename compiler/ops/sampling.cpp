#include "compiler/ops/sampling.h"

#include "compiler/ops/creation.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/linear.h"
#include "compiler/ops/lookup.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/table.h"
#include "compiler/ops/taps.h"
#include "compiler/support/shape_error.h"

namespace ingot::ops {
namespace {

// Whole coordinates, mirrored at the edges until they are on the axis.
Value reflected(Builder& builder, Value places, const Dim& size, bool align_corners) {
  const Dim period = align_corners ? size * 2 - 2 : size * 2;
  const Value phase = builder.map(Fn::remainder, {builder.cast(places, DType::i64), builder.size(max(period, 1))});
  return minimum(builder, phase, subtract(builder, builder.size(align_corners ? period : period - 1), phase));
}

// `coordinates` are in pixels.
Taps taps_at(Builder& builder, Value coordinates, const Dim& size, const GridSampling& options) {
  const DType dtype = coordinates.dtype();
  // Further out nothing changes, except that an infinite coordinate would have no weights.
  if (options.padding == "border")
    coordinates = minimum(builder, maximum(builder, coordinates, -2), size_as(builder, size + 1, dtype));
  Taps taps;
  Value places;
  if (options.mode == "nearest") {
    places = expand_dims(builder, builder.map(Fn::round, {coordinates}), {0});
  } else {
    const bool cubic = options.mode == "cubic";
    places = neighbours(builder, coordinates, cubic ? 4 : 2);
    const Value distance = subtract(builder, coordinates, places);
    taps.weights = cubic ? cubic_weight(builder, distance, -0.75) : linear_weight(builder, distance);
  }
  if (options.padding == "zeros") {
    taps.inside =
        builder.map(Fn::logical_and, {less(builder, -1, places), less(builder, places, size_as(builder, size, dtype))});
  }
  if (options.padding == "reflection") places = reflected(builder, places, size, options.align_corners);
  taps.places = clamped_places(builder, places, size);
  return taps;
}

// x with the expected shape, where its sizes may have been written differently.
Value checked(Builder& builder, Value x, const Shape& shape, std::string_view name) {
  const std::string what = fmt::format("the {} {} must have the shape {}", name, to_string(x.type()), to_string(shape));
  return with_shape(builder, x, shape, what);
}

Shape joined(Shape front, const Shape& back) {
  front.insert(front.end(), back.begin(), back.end());
  return front;
}

// The samples of a deformable convolution, [batch, outputs..., taps, offset groups, channels of a group].
Value deformed_columns(Builder& builder, Value x, const Shape& window, const Shape& outputs, Value offsets, Value mask,
                       const Sliding& sliding, std::int64_t offset_groups) {
  const int axes = x.rank() - 2, rank = axes + 3;
  const Dim batch = x.shape()[0], taps = element_count(window);
  const auto per_sample = [&](Value given) { return moveaxis(builder, moveaxis(builder, given, 2, -1), 1, -1); };
  offsets = checked(builder, offsets, joined({batch, taps * offset_groups * axes}, outputs), "offsets");
  offsets = builder.reshape(builder.cast(offsets, x.dtype()), joined({batch, offset_groups, taps, axes}, outputs));
  std::vector<Taps> sampled;
  for (int axis = 0; axis < axes; ++axis) {
    Shape tap_shape(rank, 1);
    tap_shape[axes + 1] = taps;
    const Value tap = builder.reshape(builder.iota(DType::i64, window, axis), tap_shape);
    const Value first = subtract(
        builder,
        multiply(builder, positions(builder, outputs[axis], axis + 1, rank), builder.size(sliding.strides[axis])),
        builder.size(sliding.before[axis]));
    const Value undeformed = add(builder, first, multiply(builder, tap, builder.size(sliding.dilations[axis])));
    const Value offset = per_sample(take(builder, offsets, builder.size(axis), 3));
    sampled.push_back(
        taps_at(builder, add(builder, builder.cast(undeformed, x.dtype()), offset), x.shape()[axis + 2], {}));
  }
  if (mask) {
    mask = checked(builder, mask, joined({batch, taps * offset_groups}, outputs), "mask");
    mask = builder.reshape(builder.cast(mask, x.dtype()), joined({batch, offset_groups, taps}, outputs));
    sampled[0].weights = multiply(builder, sampled[0].weights, per_sample(mask));
  }
  const Shape space(x.shape().begin() + 2, x.shape().end());
  const Value grouped =
      builder.reshape(x, joined({batch, offset_groups, floor_divide(x.shape()[1], offset_groups)}, space));
  return blend(builder, moveaxis(builder, grouped, 2, -1), 0,
               {positions(builder, batch, 0, rank), positions(builder, offset_groups, rank - 1, rank)}, sampled);
}

}  // namespace

Value grid_sample(Builder& builder, Value x, Value grid, const GridSampling& options) {
  if (options.mode != "linear" && options.mode != "nearest" && options.mode != "cubic")
    throw Error(fmt::format("unknown sampling mode '{}'", options.mode), "the modes are linear, nearest and cubic");
  if (options.padding != "zeros" && options.padding != "border" && options.padding != "reflection")
    throw Error(fmt::format("unknown padding mode '{}'", options.padding),
                "the modes are zeros, border and reflection");
  const std::string what = fmt::format("cannot sample {} at the grid {}", to_string(x.type()), to_string(grid.type()));
  const int axes = x.rank() - 2;
  if (axes < 1 || grid.rank() != x.rank()) throw ShapeError(what);
  if (!is_float(grid.dtype())) fail("{}: its coordinates must be floats", what);
  grid = with_size(builder, with_size(builder, widen(builder, grid), 0, x.shape()[0], what), axes + 1, axes, what);
  std::vector<Taps> taps;
  for (int axis = 0; axis < axes; ++axis) {
    const Dim& size = x.shape()[axis + 2];
    const Value shifted = add(builder, take(builder, grid, builder.size(axes - 1 - axis), -1), 1);
    const Value doubled =
        multiply(builder, shifted, size_as(builder, options.align_corners ? size - 1 : size, grid.dtype()));
    const Value pixels = multiply(builder, options.align_corners ? doubled : subtract(builder, doubled, 1), 0.5);
    taps.push_back(taps_at(builder, pixels, size, options));
  }
  const Value image = moveaxis(builder, options.mode == "nearest" ? x : as_real(builder, x), 1, -1);
  const Value samples = blend(builder, image, 0, {positions(builder, x.shape()[0], 0, axes + 1)}, taps);
  return moveaxis(builder, builder.cast(samples, x.dtype()), -1, 1);
}

Value affine_grid(Builder& builder, Value theta, const Shape& shape, bool align_corners) {
  const int axes = static_cast<int>(shape.size()) - 2, rank = axes + 2;
  if (axes < 1) fail_on_shape("a grid is made for [batch, channels, space...], not {}", to_string(shape));
  if (!is_float(theta.dtype())) fail("the matrices of a grid must be floats, not {}", to_string(theta.type()));
  const Value matrices = widen(builder, checked(builder, theta, {shape[0], axes, axes + 1}, "matrices"));
  const DType dtype = matrices.dtype();
  Shape column_shape(rank, 1);
  column_shape.front() = shape[0];
  column_shape.back() = axes;
  const auto column = [&](int index) {
    return builder.reshape(take(builder, matrices, builder.size(index), 2), column_shape);
  };
  Value grid = column(axes);
  for (int axis = 0; axis < axes; ++axis) {
    const Dim& size = shape[axis + 2];
    builder.require_less_equal(0, size, fmt::format("the shape {} has a negative size", to_string(shape)));
    const Value doubled = multiply(builder, positions(builder, size, axis + 1, rank, dtype), 2);
    const Value coordinate = divide(builder, subtract(builder, doubled, size_as(builder, size - 1, dtype)),
                                    size_as(builder, align_corners ? max(size - 1, 1) : size, dtype));
    grid = add(builder, grid, multiply(builder, coordinate, column(axes - 1 - axis)));
  }
  return builder.cast(grid, theta.dtype());
}

Value deform_conv(Builder& builder, Value x, Value weights, Value offsets, Value bias, Value mask,
                  const Sliding& sliding, std::int64_t groups, std::int64_t offset_groups) {
  const std::string what = fmt::format("cannot convolve {} with the weights {} in {} groups and {} offset groups",
                                       to_string(x.type()), to_string(weights.type()), groups, offset_groups);
  if (x.rank() < 3 || weights.rank() != x.rank() || groups < 1 || offset_groups < 1) throw ShapeError(what);
  if (!is_float(x.dtype()) || weights.dtype() != x.dtype()) fail("{}: they must be floats of one type", what);
  const Dim batch = x.shape()[0], filters = weights.shape()[0], group_channels = weights.shape()[1];
  x = with_size(builder, x, 1, group_channels * groups, what);
  builder.require_equal(modulo(filters, groups) + modulo(x.shape()[1], offset_groups), 0, what);
  const Sliding steps = sliding.expanded(x.rank() - 2);
  const Shape window(weights.shape().begin() + 2, weights.shape().end());
  Shape outputs;
  for (std::size_t axis = 0; axis < window.size(); ++axis) {
    const Dim span = (window[axis] - 1) * steps.dilations[axis] + 1;
    const Dim slack = x.shape()[axis + 2] + steps.before[axis] + steps.after[axis] - span;
    builder.require_less_equal(0, slack, what + ": the window is larger than the padded image");
    outputs.push_back(floor_divide(max(slack, 0), steps.strides[axis]) + 1);
  }

  const Dim rows = batch * element_count(outputs), taps = element_count(window);
  const Dim group_filters = floor_divide(filters, groups);
  const Value columns =
      deformed_columns(builder, widen(builder, x), window, outputs, offsets, mask, steps, offset_groups);
  const Value left = builder.transpose(builder.reshape(columns, {rows, taps, groups, group_channels}), {2, 0, 1, 3});
  const Value right = builder.transpose(
      builder.reshape(widen(builder, weights), {groups, group_filters, group_channels, taps}), {0, 3, 2, 1});
  const Value products = matmul(builder, builder.reshape(left, {groups, rows, taps * group_channels}),
                                builder.reshape(right, {groups, taps * group_channels, group_filters}));
  Value result = builder.reshape(moveaxis(builder, products, 0, 1), joined(joined({batch}, outputs), {filters}));
  if (bias) result = add(builder, result, widen(builder, checked(builder, bias, {filters}, "bias")));
  return moveaxis(builder, builder.cast(result, x.dtype()), -1, 1);
}

}  // namespace ingot::ops

namespace ingot::table {

void add_sampling_operators(Table& table) {
  const ops::GridSampling usual;
  const Parameter align_corners = defaulted("align_corners", Kind::flag, false);
  table.add("grid_sample",
            "Reads [batch, channels, space...] at a grid of coordinates from -1 to 1. The mode is linear, nearest or "
            "cubic, and the padding zeros, border or reflection",
            {input("x"), input("grid", Literal::own), defaulted("mode", Kind::text, usual.mode),
             defaulted("padding_mode", Kind::text, usual.padding), align_corners},
            [](Builder& builder, Inputs in, Settings at) {
              return ops::grid_sample(builder, in[0], in[1],
                                      {at.text("mode"), at.text("padding_mode"), at.flag("align_corners")});
            });
  table.add("affine_grid", "The grid with which grid_sample applies affine matrices, giving a result of that size",
            {input("theta"), required("size", Kind::sizes), align_corners},
            [](Builder& builder, Inputs in, Settings at) {
              return ops::affine_grid(builder, in[0], at.dims("size"), at.flag("align_corners"));
            });
  table.add("deform_conv", "A convolution whose taps are moved by offsets and scaled by a mask, as in torchvision",
            {input("x"), input("offsets"), input("weights"), optional_input("bias"), optional_input("mask"),
             defaulted("strides", Kind::integers, 1), defaulted("pads", Kind::sizes, 0),
             defaulted("dilations", Kind::integers, 1), defaulted("groups", Kind::integer, 1),
             defaulted("offset_groups", Kind::integer, 1)},
            [](Builder& builder, Inputs in, Settings at) {
              return ops::deform_conv(
                  builder, in[0], in[2], in[1], in[3], in[4],
                  {at.integers("strides"), at.integers("dilations"), at.dims("pads"), at.dims("pads")},
                  at.integer("groups"), at.integer("offset_groups"));
            });
}

}  // namespace ingot::table
