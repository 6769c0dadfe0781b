#include "compiler/ops/convolution.h"

#include "compiler/ops/creation.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/table.h"
#include "compiler/support/shape_error.h"

namespace ingot::ops {
namespace {

template <typename T>
std::vector<T> per_axis(const std::vector<T>& list, int rank, const T& fallback, std::string_view name) {
  if (list.size() <= 1) return std::vector<T>(rank, list.empty() ? fallback : list[0]);
  if (std::ssize(list) != rank) fail_on_shape("the {} {} do not fit {} spatial axes", name, to_string(list), rank);
  return list;
}

Ints positive_per_axis(const Ints& list, int rank, std::string_view name) {
  for (const std::int64_t value : list) {
    if (value < 1 || value > kLargestSize)
      fail("the {} {} are out of range: each must be at least 1", name, to_string(list));
  }
  return per_axis<std::int64_t>(list, rank, 1, name);
}

// A list for the spatial axes, with `outer` for the batch and the channels.
template <typename T>
std::vector<T> surround(std::vector<T> list, const T& outer) {
  list.insert(list.begin(), outer);
  list.push_back(outer);
  return list;
}

int spatial_rank(Value x) {
  if (x.rank() < 3) fail_on_shape("expected [batch, channels, space...], not {}", to_string(x.type()));
  return x.rank() - 2;
}

Value channels_last(Builder& builder, Value x) { return moveaxis(builder, x, 1, -1); }
Value channels_first(Builder& builder, Value x) { return moveaxis(builder, x, -1, 1); }

// Checks what convolution and its transpose share, and returns the start of a message about their operands.
std::string check_operands(Value x, Value weights, std::int64_t groups) {
  std::string what =
      fmt::format("cannot convolve {} with the weights {}", to_string(x.type()), to_string(weights.type()));
  if (groups != 1) what += fmt::format(" in {} groups", groups);
  if (groups < 1 || weights.rank() != spatial_rank(x) + 2) throw ShapeError(what);
  return what;
}

// The primitives give an empty result where no window fits. An empty axis may stay empty only if it is padded, or if
// the window is one element. x has its channels first, and the result has them last.
void require_windows_fit(Builder& builder, Value x, Value result, const Shape& window, const Sliding& sliding) {
  for (int axis = 0; axis < spatial_rank(x); ++axis) {
    const Dim padding = sliding.before[axis] + sliding.after[axis];
    if (provably_less_equal((window[axis] - 1) * sliding.dilations[axis], padding)) continue;
    builder.require_less_equal(
        padding == 0 ? 1 : min(x.shape()[axis + 2], 1), result.shape()[axis + 1],
        fmt::format("the window is larger than the padded axis {} of {}", axis + 2, to_string(x.type())));
  }
}

// x has its channels first, and the weights are already as the primitive takes them.
Value convolve(Builder& builder, Value x, Value weights, Value bias, const Sliding& sliding,
               const Ints& input_dilations, std::int64_t groups, const Convolver& sums = {}) {
  const op::Conv conv{.strides = sliding.strides,
                      .dilations = sliding.dilations,
                      .input_dilations = input_dilations,
                      .before = sliding.before,
                      .after = sliding.after,
                      .groups = groups};
  const Value image = channels_last(builder, x);
  Value result = sums ? sums(conv, image, weights) : builder.add(conv, {image, weights});
  require_windows_fit(builder, x, result, weights.shape(), sliding);
  if (bias) {
    const std::string what =
        fmt::format("the bias {} does not have one element for each output channel", to_string(bias.type()));
    if (bias.rank() != 1) throw ShapeError(what);
    result = add(builder, result, with_size(builder, bias, 0, result.shape().back(), what));
  }
  return channels_first(builder, result);
}

struct Pooling {
  Ints window;
  Sliding sliding;  // With the overhang added to `after`.
  Shape overhang;   // What ceil mode lets the last window cover beyond the padding.
};

Pooling plan_pooling(Value x, const Ints& window, const Sliding& sliding, bool ceil_mode) {
  const int rank = spatial_rank(x);
  Pooling pooling{positive_per_axis(window, rank, "window sizes"), sliding.expanded(rank), Shape(rank, 0)};
  for (int axis = 0; ceil_mode && axis < rank; ++axis) {
    Dim& after = pooling.sliding.after[axis];
    const Dim reach = Dim(pooling.window[axis] - 1) * pooling.sliding.dilations[axis];
    pooling.overhang[axis] = max(min(pooling.sliding.strides[axis] - 1, reach - after), 0);
    after = after + pooling.overhang[axis];
  }
  return pooling;
}

// x has its channels last.
Value reduce_windows(Builder& builder, Fn function, Value x, const Ints& window, const Sliding& sliding) {
  constexpr std::int64_t kOne = 1;
  return builder.add(op::Window{.function = function,
                                .window = to_shape(surround(window, kOne)),
                                .strides = surround(sliding.strides, kOne),
                                .dilations = surround(sliding.dilations, kOne),
                                .before = surround(sliding.before, Dim(0)),
                                .after = surround(sliding.after, Dim(0))},
                     {x});
}

// x has its channels first, and the result has them last.
Value pool(Builder& builder, Fn function, Value x, const Pooling& pooling) {
  const Value result = reduce_windows(builder, function, channels_last(builder, x), pooling.window, pooling.sliding);
  require_windows_fit(builder, x, result, to_shape(pooling.window), pooling.sliding);
  return result;
}

// How many elements each window of an average covers.
Value window_sizes(Builder& builder, Value x, Pooling pooling, bool count_include_pad) {
  Shape space(x.shape().begin() + 2, x.shape().end());
  const Shape none(space.size(), 0);
  Sliding& sliding = pooling.sliding;
  if (count_include_pad) {
    for (std::size_t axis = 0; axis < space.size(); ++axis)
      space[axis] = space[axis] + sliding.before[axis] + sliding.after[axis] - pooling.overhang[axis];
    sliding.before = none;
    sliding.after = pooling.overhang;
  }
  if (sliding.before == none && sliding.after == none)
    return size_as(builder, element_count(pooling.window), x.dtype());
  return reduce_windows(builder, Fn::add, full(builder, surround(space, Dim(1)), builder.scalar(x.dtype(), 1)),
                        pooling.window, sliding);
}

}  // namespace

Sliding Sliding::expanded(int spatial_rank) const {
  return {positive_per_axis(strides, spatial_rank, "strides"), positive_per_axis(dilations, spatial_rank, "dilations"),
          per_axis(before, spatial_rank, Dim(0), "paddings"), per_axis(after, spatial_rank, Dim(0), "paddings")};
}

Sliding pad_same(const Shape& space, const Shape& window, const Sliding& sliding, bool upper) {
  const int rank = static_cast<int>(space.size());
  const Shape sizes = per_axis(window, rank, Dim(1), "window sizes");
  Sliding result = sliding.expanded(rank);
  for (int axis = 0; axis < rank; ++axis) {
    const std::int64_t stride = result.strides[axis];
    const Dim span = (sizes[axis] - 1) * result.dilations[axis] + 1;
    const Dim total = max((ceil_divide(space[axis], stride) - 1) * stride + span - space[axis], 0);
    const Dim half = floor_divide(total, 2);
    result.before[axis] = upper ? half : total - half;
    result.after[axis] = total - result.before[axis];
  }
  return result;
}

Value conv(Builder& builder, Value x, Value weights, Value bias, const Sliding& sliding, std::int64_t groups,
           const Convolver& sums) {
  const std::string what = check_operands(x, weights, groups);
  x = with_size(builder, x, 1, weights.shape()[1] * groups, what);
  Ints axes = identity_permutation(x.rank());
  axes.erase(axes.begin(), axes.begin() + 2);
  axes.insert(axes.end(), {1, 0});
  const int rank = spatial_rank(x);
  return convolve(builder, x, builder.transpose(weights, axes), bias, sliding.expanded(rank), Ints(rank, 1), groups,
                  sums);
}

Value conv_transpose(Builder& builder, Value x, Value weights, Value bias, const Sliding& sliding,
                     std::int64_t groups) {
  const std::string what = check_operands(x, weights, groups);
  const int rank = spatial_rank(x);
  const Shape given = weights.shape();
  x = with_size(builder, x, 1, given[0], what);
  builder.require_equal(modulo(given[0], groups), 0, what + ": the groups do not divide the channels");

  // It is a convolution of the input, spread out by the strides, with the mirrored window.
  const Dim group_channels = floor_divide(given[0], groups);
  Shape grouped = given;
  grouped[0] = group_channels;
  grouped.insert(grouped.begin(), groups);
  Ints axes = identity_permutation(rank + 3);
  axes.erase(axes.begin(), axes.begin() + 3);
  weights = flip(builder, builder.reshape(weights, grouped), axes);
  axes.insert(axes.end(), {1, 0, 2});
  Shape shape(given.begin() + 2, given.end());
  shape.insert(shape.end(), {group_channels, given[1] * groups});
  weights = builder.reshape(builder.transpose(weights, axes), shape);

  Sliding direct = sliding.expanded(rank);
  const Ints spread = std::exchange(direct.strides, Ints(rank, 1));
  for (int axis = 0; axis < rank; ++axis) {
    const Dim reach = (shape[axis] - 1) * direct.dilations[axis];
    direct.before[axis] = reach - direct.before[axis];
    direct.after[axis] = reach - direct.after[axis];
  }
  return convolve(builder, x, weights, bias, direct, spread, groups);
}

Value max_pool(Builder& builder, Value x, const Ints& window, const Sliding& sliding, bool ceil_mode) {
  return channels_first(builder, pool(builder, Fn::maximum, x, plan_pooling(x, window, sliding, ceil_mode)));
}

Value sum_pool(Builder& builder, Value x, const Ints& window, const Sliding& sliding, bool ceil_mode) {
  return channels_first(builder, pool(builder, Fn::add, x, plan_pooling(x, window, sliding, ceil_mode)));
}

Value average_pool(Builder& builder, Value x, const Ints& window, const Sliding& sliding, bool ceil_mode,
                   bool count_include_pad) {
  const Pooling pooling = plan_pooling(x, window, sliding, ceil_mode);
  const Value wide = widen(builder, x);
  const Value total = pool(builder, Fn::add, wide, pooling);
  return channels_first(
      builder,
      builder.cast(divide(builder, total, window_sizes(builder, wide, pooling, count_include_pad)), x.dtype()));
}

}  // namespace ingot::ops

namespace ingot::table {
namespace {

// `pads` is one amount for all sides, one for each axis, or all the leading amounts and then all the trailing ones.
ops::Sliding sliding_of(Value x, Settings at, const Ints& default_strides = {}) {
  const int rank = ops::spatial_rank(x);
  const Shape pads = at.dims("pads");
  ops::Sliding sliding{at.has("strides") ? at.integers("strides") : default_strides, at.integers("dilations"), pads,
                       pads};
  if (std::ssize(pads) == 2 * rank) {
    sliding.before.resize(rank);
    sliding.after.erase(sliding.after.begin(), sliding.after.begin() + rank);
  }
  return sliding.expanded(rank);
}

}  // namespace

void add_convolution_operators(Table& table) {
  const Parameter pads = defaulted("pads", Kind::sizes, 0);
  const Parameter dilations = defaulted("dilations", Kind::integers, 1);
  std::vector<Parameter> convolution = {input("x"),
                                        input("weights"),
                                        optional_input("bias"),
                                        defaulted("strides", Kind::integers, 1),
                                        pads,
                                        dilations,
                                        defaulted("groups", Kind::integer, 1)};
  table.add("conv",
            "Convolves [batch, channels, space...] with [outputs, channels / groups, window...]. pads is one amount, "
            "one an axis, or those before and then those after",
            convolution, [](Builder& builder, Inputs in, Settings at) {
              return ops::conv(builder, in[0], in[1], in[2], sliding_of(in[0], at), at.integer("groups"));
            });
  convolution.push_back(defaulted("output_padding", Kind::sizes, 0));
  table.add("conv_transpose", "The transpose of conv, with weights [channels, outputs / groups, window...]",
            convolution, [](Builder& builder, Inputs in, Settings at) {
              ops::Sliding sliding = sliding_of(in[0], at);
              const Shape extra = ops::per_axis(at.dims("output_padding"), in[0].rank() - 2, Dim(0), "output paddings");
              for (std::size_t axis = 0; axis < extra.size(); ++axis)
                sliding.after[axis] = sliding.after[axis] - extra[axis];
              return ops::conv_transpose(builder, in[0], in[1], in[2], sliding, at.integer("groups"));
            });
  std::vector<Parameter> pooling = {
      input("x"), required("window", Kind::integers),       defaulted("strides", Kind::integers), pads,
      dilations,  defaulted("ceil_mode", Kind::flag, false)};
  table.add("max_pool",
            "The largest element of each window of [batch, channels, space...]. The strides default to the window",
            pooling, [](Builder& builder, Inputs in, Settings at) {
              const Ints window = at.integers("window");
              return ops::max_pool(builder, in[0], window, sliding_of(in[0], at, window), at.flag("ceil_mode"));
            });
  pooling.push_back(defaulted("count_include_pad", Kind::flag, false));
  table.add("average_pool",
            "The average of each window of [batch, channels, space...]. The strides default to the window", pooling,
            [](Builder& builder, Inputs in, Settings at) {
              const Ints window = at.integers("window");
              return ops::average_pool(builder, in[0], window, sliding_of(in[0], at, window), at.flag("ceil_mode"),
                                       at.flag("count_include_pad"));
            });
}

}  // namespace ingot::table
