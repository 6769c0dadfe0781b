#include "compiler/ops/regions.h"

#include <array>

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

// Some boxes along one axis of the image. Tensors here broadcast to [boxes, rows, columns].
struct Side {
  Dim size;  // Of the image.
  Value start;
  Value end;
  Value bin;  // 0, 1, ... along this side's own axis.
  double bins;
};

// From the image with its channels last, the image of each box and their sides, makes [boxes, rows, columns, channels].
using Pool = std::function<Value(Value x, Value images, const std::array<Side, 2>& sides)>;

// Runs `pool` on one box at a time, in a loop, so that each costs as much as its own size.
Value box_by_box(Builder& builder, Value boxes, Value images, const Type& result,
                 const std::function<Value(Value boxes, Value images)>& pool) {
  const Values initial = {builder.size(0), zeros(builder, result.shape, result.dtype)};
  const auto parameters = [&] {
    return Values{builder.parameter("box", initial[0].type()), builder.parameter("pooled", result)};
  };
  std::vector<Block> regions;
  regions.push_back(
      builder.region([&] { return Values{less(builder, parameters()[0], builder.size(result.shape[0]))}; }));
  regions.push_back(builder.region([&] {
    const Values carried = parameters();
    const Value box = builder.reshape(carried[0], {1});
    const Value pooled = pool(gather(builder, boxes, {box}, 0), gather(builder, images, {box}, 0));
    return Values{add(builder, carried[0], 1),
                  scatter(builder, carried[1], moveaxis(builder, pooled, -1, 1), {box}, 0)};
  }));
  return builder.add_node(Op::while_, initial, {}, std::move(regions))[1];
}

Value pool_regions(Builder& builder, Value x, Value boxes, Value images, const RegionPooling& options, bool separately,
                   const Pool& pool) {
  const std::string what = fmt::format("cannot pool the boxes {} of the images {} in {}", to_string(boxes.type()),
                                       to_string(images.type()), to_string(x.type()));
  if (x.rank() != 4 || boxes.rank() != 2 || images.rank() != 1) throw ShapeError(what);
  if (!is_float(x.dtype()) || !is_float(boxes.dtype()) || !is_integer(images.dtype())) throw Error(what);
  if (options.rows < 1 || options.columns < 1)
    fail("cannot pool boxes to {} by {} bins", options.rows, options.columns);
  const Dim count = boxes.shape()[0];
  const Value image = moveaxis(builder, widen(builder, x), 1, -1);
  const DType dtype = image.dtype();
  boxes = multiply(builder, builder.cast(with_size(builder, boxes, 1, 4, what), dtype), options.scale);
  images = builder.cast(with_size(builder, images, 0, count, what), DType::i64);
  // A negative index must not count from the end.
  images = where(builder, less(builder, images, 0), builder.size(x.shape()[0]), images);
  const auto pool_some = [&](Value some, Value their_images) {
    const auto per_box = [&](Value vector) { return expand_dims(builder, vector, {1, 2}); };
    const auto edge = [&](int index) { return per_box(take(builder, some, builder.size(index), 1)); };
    const auto side = [&](int axis, std::int64_t bins) {
      return Side{image.shape()[axis], edge(2 - axis), edge(4 - axis), positions(builder, bins, axis, 3, dtype),
                  static_cast<double>(bins)};
    };
    return pool(image, per_box(their_images), {side(1, options.rows), side(2, options.columns)});
  };
  const Type result{dtype, {count, x.shape()[1], options.rows, options.columns}};
  return builder.cast(separately ? box_by_box(builder, boxes, images, result, pool_some)
                                 : moveaxis(builder, pool_some(boxes, images), -1, 1),
                      x.dtype());
}

// The largest of `counts` as a size, from 1 to `most`.
Dim tap_count(Builder& builder, Value counts, const Dim& most) {
  const Value largest = builder.cast(reduce(builder, Fn::maximum, counts, {0, 1, 2}, false), DType::i64);
  return builder.to_size(clip(builder, largest, builder.size(1), builder.size(most)), "taps", most);
}

// Two taps for each sample of a bin. For a mean, their weights add up to 1 over the bin.
Taps aligned_taps(Builder& builder, const Side& side, const RegionPooling& options) {
  const DType dtype = side.start.dtype();
  const double shift = options.half_pixel ? 0.5 : 0;
  const Value start = subtract(builder, side.start, shift);
  Value length = subtract(builder, subtract(builder, side.end, shift), start);
  if (!options.half_pixel) length = maximum(builder, length, 1);
  const Value width = divide(builder, length, side.bins);
  const Value corner = add(builder, start, multiply(builder, side.bin, width));
  const Value samples = options.samples > 0 ? size_as(builder, options.samples, dtype) : builder.map(Fn::ceil, {width});

  // Where a bin is wider than the image, its samples are almost a pixel apart, so only so many of them can be inside.
  const Dim count = options.samples > 0 ? options.samples : tap_count(builder, samples, side.size + 6);
  Value sample = positions(builder, count, 0, 4, dtype);
  if (options.samples <= 0) {
    const Value outside = multiply(builder, divide(builder, subtract(builder, -1, corner), width), samples);
    const Value skipped = minimum(builder, subtract(builder, builder.map(Fn::floor, {outside}), 1),
                                  subtract(builder, samples, size_as(builder, count, dtype)));
    sample = add(builder, sample, maximum(builder, skipped, 0));
  }
  const Value exact =
      add(builder, corner, divide(builder, multiply(builder, add(builder, sample, 0.5), width), samples));
  const Value size = size_as(builder, side.size, dtype);
  const Value inside = elementwise(
      builder, Fn::logical_and,
      {equal(builder, exact, minimum(builder, maximum(builder, exact, -1), size)), less(builder, 0, samples)});
  const Value coordinates = minimum(builder, maximum(builder, exact, 0), subtract(builder, size, 1));
  const Value places = neighbours(builder, coordinates, 2);
  Value weights = linear_weight(builder, subtract(builder, coordinates, places));
  if (!options.largest) weights = divide(builder, weights, samples);
  Shape shape = coordinates.shape();
  shape[0] = count * 2;
  return {builder.reshape(clamped_places(builder, places, side.size), shape),
          builder.reshape(where(builder, inside, weights, 0), shape)};
}

Value round_half_away(Builder& builder, Value x) {
  const Value whole = builder.map(Fn::trunc, {x});
  return add(builder, whole, builder.map(Fn::trunc, {multiply(builder, subtract(builder, x, whole), 2)}));
}

// The pixels of each bin, the last repeated as need be, and whether it has any.
std::pair<Taps, Value> covered_pixels(Builder& builder, const Side& side) {
  const DType dtype = side.start.dtype();
  const Value start = round_half_away(builder, side.start);
  const Value length =
      maximum(builder, add(builder, subtract(builder, round_half_away(builder, side.end), start), 1), 1);
  const Value width = divide(builder, length, side.bins);
  const auto edge = [&](Fn rounding, Value bin) {
    const Value pixel = add(builder, builder.map(rounding, {multiply(builder, bin, width)}), start);
    return minimum(builder, maximum(builder, pixel, 0), size_as(builder, side.size, dtype));
  };
  const Value first = edge(Fn::floor, side.bin), end = edge(Fn::ceil, add(builder, side.bin, 1));
  const Dim count = tap_count(builder, subtract(builder, end, first), max(side.size, 1));
  const Value pixels =
      minimum(builder, add(builder, first, positions(builder, count, 0, 4, dtype)), subtract(builder, end, 1));
  return {{clamped_places(builder, pixels, side.size)}, less(builder, first, end)};
}

}  // namespace

Value roi_align(Builder& builder, Value x, Value boxes, Value images, const RegionPooling& options) {
  return pool_regions(builder, x, boxes, images, options, options.samples <= 0,
                      [&](Value image, Value chosen, const std::array<Side, 2>& sides) {
                        return blend(
                            builder, image, 0, {chosen},
                            {aligned_taps(builder, sides[0], options), aligned_taps(builder, sides[1], options)},
                            options.largest ? Fn::maximum : Fn::add);
                      });
}

Value roi_pool(Builder& builder, Value x, Value boxes, Value images, const RegionPooling& options) {
  return pool_regions(builder, x, boxes, images, options, true,
                      [&](Value image, Value chosen, const std::array<Side, 2>& sides) {
                        const auto [rows, has_rows] = covered_pixels(builder, sides[0]);
                        const auto [columns, has_columns] = covered_pixels(builder, sides[1]);
                        const Value filled = elementwise(builder, Fn::logical_and, {has_rows, has_columns});
                        return where(builder, expand_dims(builder, filled, {-1}),
                                     blend(builder, image, 0, {chosen}, {rows, columns}, Fn::maximum), 0);
                      });
}

}  // namespace ingot::ops

namespace ingot::table {
namespace {

ops::RegionPooling pooling_of(Settings at) {
  const Ints bins = at.integers("output_size");
  if (bins.empty() || bins.size() > 2) fail("output_size is one number or two, not {}", to_string(bins));
  return {bins.front(), bins.back(), at.real("spatial_scale")};
}

}  // namespace

void add_region_operators(Table& table) {
  std::vector<Parameter> parameters = {input("x"), input("boxes"), input("images", Literal::index),
                                       required("output_size", Kind::integers),
                                       defaulted("spatial_scale", Kind::real, 1.0)};
  table.add("roi_pool", "The largest pixel in each bin of each box, [left, top, right, bottom], of x[images]",
            parameters, [](Builder& builder, Inputs in, Settings at) {
              return ops::roi_pool(builder, in[0], in[1], in[2], pooling_of(at));
            });
  parameters.push_back(defaulted("sampling_ratio", Kind::integer, 0));
  parameters.push_back(defaulted("aligned", Kind::flag, false));
  table.add("roi_align",
            "The mean of bilinear samples in each bin of each box, [left, top, right, bottom], of x[images]",
            parameters, [](Builder& builder, Inputs in, Settings at) {
              ops::RegionPooling options = pooling_of(at);
              options.samples = at.integer("sampling_ratio");
              options.half_pixel = at.flag("aligned");
              return ops::roi_align(builder, in[0], in[1], in[2], options);
            });
}

}  // namespace ingot::table
