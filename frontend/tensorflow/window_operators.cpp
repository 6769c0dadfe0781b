// Convolutions and pools, and their gradients.
#include <algorithm>

#include "compiler/ops/convolution.h"
#include "compiler/ops/creation.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/lookup.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/rearrange.h"
#include "compiler/ops/windows.h"
#include "compiler/support/shape_error.h"
#include "compiler/transforms/autodiff/gradients.h"
#include "frontend/tensorflow/sliding.h"

namespace ingot::tensorflow {
namespace {

bool has_channels_first(const Call& call) {
  const std::string format = call.node.text("data_format", "NHWC");
  if (format == "NCHW_VECT_C") call.refuse("the format NCHW_VECT_C");
  return format.starts_with("NC");
}

// The entries for space, from a list with `width` of them for every axis.
Ints spatial(const Call& call, const Ints& list, int rank, std::int64_t fallback, int width = 1) {
  if (list.empty()) return Ints(static_cast<std::size_t>(rank - 2) * width, fallback);
  if (std::ssize(list) != static_cast<std::int64_t>(rank) * width)
    fail("{} does not suit {} axes", to_string(list), rank);
  const std::int64_t first = has_channels_first(call) ? 2 * width : width,
                     end = first + static_cast<std::int64_t>(rank - 2) * width;
  for (std::int64_t i = 0; i < std::ssize(list); ++i) {
    if ((i < first || i >= end) && list[i] != fallback) call.refuse("a window over the batch or the channels");
    if (list[i] < fallback || list[i] > kLargestSize) fail("{} is out of range", to_string(list));
  }
  return {list.begin() + first, list.begin() + end};
}

Shape space_of(const Shape& image) {
  if (image.size() < 3) fail_on_shape("expected [batch, space..., channels], not {}", to_string(image));
  return {image.begin() + 1, image.end() - 1};
}

ops::Sliding sliding_for(const Call& call, const Shape& image, const Shape& window, const Ints& strides) {
  const Shape space = space_of(image);
  const int rank = static_cast<int>(image.size());
  if (window.size() != space.size())
    fail_on_shape("the window {} does not suit {}", to_string(window), to_string(image));
  const Ints& dilations = call.integers(call.node.op == "ExtractImagePatches" ? "rates" : "dilations");
  ops::Sliding sliding{spatial(call, strides, rank, 1), spatial(call, dilations, rank, 1)};
  if (call.node.text("padding") == "SAME") return ops::pad_same(space, window, sliding, true);
  const Ints amounts = spatial(call, call.integers("explicit_paddings"), rank, 0, 2);
  for (std::size_t i = 0; i < amounts.size(); ++i)
    (i % 2 == 0 ? sliding.before : sliding.after).emplace_back(amounts[i]);
  return sliding;
}

Shape window_of(Value filter) {
  if (filter.rank() < 3) fail_on_shape("the filter {} has too few axes", to_string(filter.type()));
  return {filter.shape().begin(), filter.shape().end() - 2};
}

// x has its channels last. A depthwise filter is [window..., channels, outputs of each].
Value convolve_over(Call& call, Value x, Value filter, const ops::Sliding& sliding) {
  Builder& builder = call.builder;
  Shape shape = window_of(filter);
  const Dim inputs = filter.shape()[shape.size()], outputs = filter.shape().back();
  const bool is_depthwise = call.node.op.starts_with("Depthwise");
  if (is_depthwise || !x.shape().back().is_constant())
    x = ops::with_size(builder, x, x.rank() - 1, inputs, "the input's channels are not those of the filter");
  const Dim groups = is_depthwise ? inputs : floor_divide(x.shape().back(), inputs);
  shape.insert(shape.end(), {is_depthwise ? 1 : inputs, is_depthwise ? inputs * outputs : outputs});
  const op::Conv conv{sliding.strides, sliding.dilations, Ints(sliding.strides.size(), 1),
                      sliding.before,  sliding.after,     groups.value()};
  return builder.add(conv, {x, builder.reshape(filter, shape)});
}

Value convolve(Call& call, Value x, Value filter) {
  x = channels_last(call, x);
  return as_laid_out(
      call, convolve_over(call, x, filter, sliding_for(call, x.shape(), window_of(filter), call.integers("strides"))));
}

// This is also TensorFlow's transposed convolution.
Value convolution_input_gradient(Call& call) {
  const Value filter = call.tensor(1), gradient = call.tensor(2);
  Shape shape = call.sizes(0);
  // The sizes may leave out the batch and the channels.
  if (std::ssize(shape) + 2 == gradient.rank() && filter.rank() == gradient.rank()) {
    shape.insert(has_channels_first(call) ? shape.begin() : shape.end(), filter.shape()[shape.size()]);
    shape.insert(shape.begin(), gradient.shape()[0]);
  }
  return gradients_of(call.builder, gradient, {ops::zeros(call.builder, shape, gradient.dtype())},
                      [&](const Values& in) { return convolve(call, in[0], filter); })[0];
}

Value convolution_filter_gradient(Call& call) {
  const Value gradient = call.tensor(2);
  return gradients_of(call.builder, gradient, {ops::zeros(call.builder, call.sizes(1), gradient.dtype())},
                      [&](const Values& in) { return convolve(call, call.tensor(0), in[0]); })[0];
}

// An average leaves out the padding.
Value pool(Call& call, Value input) {
  Builder& builder = call.builder;
  const Value x = channels_last(call, input);
  const bool takes_inputs = call.node.op.ends_with("V2");
  const Ints sizes = takes_inputs ? call.integers(call.count() - 2) : call.integers("ksize");
  const Shape window = to_shape(spatial(call, sizes, static_cast<int>(space_of(x.shape()).size()) + 2, 1));
  const ops::Sliding moves =
      sliding_for(call, x.shape(), window, takes_inputs ? call.integers(call.count() - 1) : call.integers("strides"));
  const auto whole = [](auto list, std::int64_t outer) {
    list.emplace(list.begin(), outer);
    list.emplace_back(outer);
    return list;
  };
  const op::Window windows{call.node.op.starts_with("Max") ? Fn::maximum : Fn::add,
                           whole(window, 1),
                           whole(moves.strides, 1),
                           whole(moves.dilations, 1),
                           whole(moves.before, 0),
                           whole(moves.after, 0)};
  if (windows.function == Fn::maximum) return as_laid_out(call, builder.add(windows, {x}));
  const Value wide = ops::widen(builder, x);
  const Value counts =
      moves.after == Shape(window.size())
          ? ops::size_as(builder, element_count(window), wide.dtype())
          : builder.add(windows, {ops::full(builder, whole(space_of(x.shape()), 1), builder.scalar(wide.dtype(), 1))});
  return as_laid_out(call, builder.cast(ops::divide(builder, builder.add(windows, {wide}), counts), x.dtype()));
}

Value pool_gradient(Call& call) {
  const bool is_average = call.node.op.starts_with("Avg");
  const Value gradient = call.tensor(is_average ? 1 : 2);
  const Value x = is_average ? ops::zeros(call.builder, call.sizes(0), gradient.dtype()) : call.tensor(0);
  return gradients_of(call.builder, gradient, {x}, [&](const Values& in) { return pool(call, in[0]); })[0];
}

Value image_patches(Call& call) {
  Builder& builder = call.builder;
  const Value x = call.tensor(0);
  if (x.rank() != 4) fail_on_shape("the images must have 4 axes, not {}", to_string(x.type()));
  const Ints window = spatial(call, call.integers("ksizes"), 4, 1);
  const Value windows = ops::windows_of(builder, builder.transpose(x, {0, 3, 1, 2}), window,
                                        sliding_for(call, x.shape(), to_shape(window), call.integers("strides")));
  const Shape& shape = windows.shape();
  return builder.reshape(builder.transpose(windows, {0, 4, 5, 2, 3, 1}),
                         {shape[0], shape[4], shape[5], shape[1] * shape[2] * shape[3]});
}

}  // namespace

Value channels_last(Call& call, Value x) {
  return has_channels_first(call) ? ops::moveaxis(call.builder, x, 1, -1) : x;
}
Value as_laid_out(Call& call, Value x) { return has_channels_first(call) ? ops::moveaxis(call.builder, x, -1, 1) : x; }

Value dilated_convolution(Call& call, Ints blocks, Shape crop_before, Shape crop_after) {
  // One over a line is done on an image that is one pixel high.
  std::optional<Call> flattened = call.source(0, "Squeeze");
  const auto convolution_in = [](Call& reader) {
    std::optional<Call> found = reader.source(0, "Conv2D");
    return found ? found : reader.source(0, "DepthwiseConv2dNative");
  };
  std::optional<Call> plain = convolution_in(flattened ? *flattened : call);
  if (!plain || has_channels_first(*plain) || plain->node.text("padding") != "VALID") return {};
  std::optional<Call> lifted = plain->source(0, "ExpandDims");
  std::optional<Call> spread = (lifted ? *lifted : *plain).source(0, "SpaceToBatchND");
  if (!spread || lifted.has_value() != flattened.has_value() || spread->integers(1) != blocks ||
      blocks.size() != (lifted ? 1 : 2))
    return {};
  const Ints ones = {1, 1};
  if (spatial(*plain, plain->integers("strides"), 4, 1) != ones ||
      spatial(*plain, plain->integers("dilations"), 4, 1) != ones)
    return {};
  if (lifted && (ops::normalize_axis(lifted->integer(1), 4) != 1 ||
                 ops::normalize_axes(flattened->integers("squeeze_dims"), 4) != Ints{1}))
    return {};
  auto [before, after] = ops::amounts_in_pairs(call.builder, spread->sizes(2), blocks.size());
  for (std::size_t axis = 0; axis < blocks.size(); ++axis) {
    before[axis] = before[axis] - crop_before[axis];
    after[axis] = after[axis] - crop_after[axis];
  }
  if (!lifted) return convolve_over(*plain, spread->tensor(0), plain->tensor(1), {ones, blocks, before, after});
  const Value image = ops::expand_dims(call.builder, spread->tensor(0), {1});
  return ops::squeeze(
      call.builder,
      convolve_over(*plain, image, plain->tensor(1), {ones, {1, blocks[0]}, {0, before[0]}, {0, after[0]}}), {1});
}

void add_window_operators(OperatorTable& table) {
  table.add("Conv2D Conv3D DepthwiseConv2dNative",
            [](Call& call) { return convolve(call, call.tensor(0), call.tensor(1)); });
  table.add("Conv2DBackpropInput Conv3DBackpropInputV2 DepthwiseConv2dNativeBackpropInput", convolution_input_gradient);
  table.add("Conv2DBackpropFilter Conv3DBackpropFilterV2 DepthwiseConv2dNativeBackpropFilter",
            convolution_filter_gradient);
  table.add("MaxPool MaxPoolV2 MaxPool3D AvgPool AvgPool3D", [](Call& call) { return pool(call, call.tensor(0)); });
  table.add("MaxPoolGrad MaxPoolGradV2 MaxPool3DGrad AvgPoolGrad AvgPool3DGrad", pool_gradient);
  table.add("ExtractImagePatches", image_patches);
}

}  // namespace ingot::tensorflow
