// The gradient of conv_channels_last: another convolution for the input, and a matrix product for the weights.
#include "compiler/primitives/family.h"

namespace ingot::primitives {
namespace {

using namespace backward;

// The windows are turned round, inputs and outputs change places, and so do the strides and the input dilations.
Value input_gradient(const Backward& back) {
  Builder& builder = back.builder;
  const Value x = back.node.inputs[0], w = back.node.inputs[1];
  const auto forward = back.node.as<op::Conv>();
  const int axes = x.rank() - 2;
  const auto& [strides, dilations, spreads, padding, _, groups, fill] = forward;
  const Dim outputs = floor_divide(w.shape().back(), groups);
  Shape before = padding, after(axes), apart = w.shape(), turned = w.shape();
  for (int axis = 0; axis < axes; ++axis) {
    const Dim reach = (w.shape()[axis] - 1) * dilations[axis];
    after[axis] = (x.shape()[axis + 1] - 1) * spreads[axis] - (back.cotangent.shape()[axis + 1] - 1) * strides[axis] +
                  before[axis];
    before[axis] = reach - before[axis];
  }
  apart.back() = groups;
  apart.push_back(outputs);
  turned[axes] = outputs;
  turned.back() = x.shape().back();
  Ints order = identity_permutation(axes + 3);
  std::swap(order[axes], order[axes + 2]);
  const Value grouped = reshaped(builder, flipped(builder, w, identity_permutation(axes)), apart);
  return builder.add(op::Conv{.strides = spreads,
                              .dilations = dilations,
                              .input_dilations = strides,
                              .before = before,
                              .after = after,
                              .groups = groups},
                     {back.cotangent, reshaped(builder, builder.transpose(grouped, order), turned)});
}

// [batch, positions..., window..., channels]: what each tap reads.
Value patches_of(const Backward& back) {
  Builder& builder = back.builder;
  const auto forward = back.node.as<op::Conv>();
  const Shape &window = back.node.inputs[1].shape(), &result = back.cotangent.shape(), start = forward.before;
  Value x = back.node.inputs[0];
  const int axes = x.rank() - 2;
  Shape before(x.rank()), after(x.rank()), shape(result.begin() + 1, result.end() - 1);
  shape.insert(shape.end(), window.begin(), window.begin() + axes);
  Values inputs(1);
  for (int axis = 0; axis < axes; ++axis) {
    const std::int64_t stride = forward.strides[axis], dilation = forward.dilations[axis];
    x = spread(builder, x, axis + 1, forward.input_dilations[axis]);
    before[axis + 1] = max(start[axis], 0);
    const Dim last = (result[axis + 1] - 1) * stride + (window[axis] - 1) * dilation - start[axis];
    after[axis + 1] = max(last + 1 - x.shape()[axis + 1], 0);
    const Formula at = positions(builder, result[axis + 1], axis, 2 * axes) * back(builder.size(stride)) +
                       positions(builder, window[axis], axes + axis, 2 * axes) * back(builder.size(dilation)) +
                       back(builder.size(before[axis + 1] - start[axis]));
    inputs.push_back(stretched(builder, at, shape));
  }
  // With one tap and no stride, the input is that already.
  if (element_count(axes_between(window, 0, axes)) == 1 && element_count(forward.strides) == 1 &&
      start == Shape(axes) && axes_between(x.shape(), 1, axes + 1) == axes_between(shape, 0, axes))
    return x;
  inputs[0] = padded(builder, x, before, after);
  return builder.add(op::Gather{1}, inputs);
}

Value weight_gradient(const Backward& back) {
  Builder& builder = back.builder;
  const Shape &w = back.node.inputs[1].shape(), &result = back.cotangent.shape();
  const Dim groups = back.node.as<op::Conv>().groups, channels = w.end()[-2], outputs = floor_divide(w.back(), groups);
  const Dim rows = element_count(axes_between(result, 0, result.size() - 1)),
            taps = element_count(axes_between(w, 0, w.size() - 2));
  const Value patches = patches_of(back);
  if (groups == 1)
    return transposed_product(builder, reshaped(builder, patches, {rows, taps * channels}),
                              reshaped(builder, back.cotangent, {rows, outputs}));
  if (channels == 1) {
    // Depthwise. The groups stay innermost, where a sum over the rows runs on vectors.
    const Value terms = back(reshaped(builder, patches, {rows, taps, groups, 1})) *
                        back(reshaped(builder, back.cotangent, {rows, 1, groups, outputs}));
    return builder.reduce(Fn::add, terms, {0});
  }
  const Value left = builder.transpose(reshaped(builder, patches, {rows, taps, groups, channels}), {2, 0, 1, 3});
  const Value right = builder.transpose(reshaped(builder, back.cotangent, {rows, groups, outputs}), {1, 0, 2});
  return builder.transpose(transposed_product(builder, reshaped(builder, left, {groups, rows, taps * channels}), right),
                           {1, 0, 2});
}

}  // namespace

void conv_gradient(Backward& back) {
  if (back.wants(0)) back.give(0, input_gradient(back));
  if (back.wants(1)) back.give(1, weight_gradient(back));
}

}  // namespace ingot::primitives
