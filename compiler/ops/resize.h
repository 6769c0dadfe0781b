// Resampling along any axes, with the conventions of ONNX's Resize.
#pragma once

#include "compiler/ir/builder.h"

namespace ingot::ops {

struct ResizedAxis {
  int axis;
  Dim size;
  // Float scalars, each of which may be null.
  Value scale = {};  // Maps coordinates in place of the ratio of the sizes.
  Value start = {};  // The part of the axis that tf_crop_and_resize reads, from 0 to 1.
  Value end = {};
};

struct ResizeOptions {
  std::string mode = "nearest";  // Or linear, or cubic.
  // Or half_pixel_symmetric, pytorch_half_pixel, align_corners, asymmetric, tf_half_pixel_for_nn or tf_crop_and_resize.
  std::string coordinates = "half_pixel";
  std::string rounding = "round_prefer_floor";  // For nearest. Or round_prefer_ceil, floor or ceil.
  double cubic_coefficient = -0.75;
  bool exclude_outside = false;  // Samples beyond the edge get no weight, rather than the edge's value.
  bool antialias = false;        // The kernel widens as an axis shrinks.
  double extrapolation = 0;      // What tf_crop_and_resize finds beyond the edge.
  // For nearest: coordinates are f32, and one within 1e-6 of a tie is on it. Otherwise they are exact.
  bool single_precision = false;
};

Dim scaled_size(const Dim& size, double scale);  // floor(size * scale)
// Interpolated integers are rounded to nearest, and saturate.
Value resize(Builder& builder, Value x, std::vector<ResizedAxis> axes, const ResizeOptions& options);

// Where each result falls, in f32 and step for step as in TensorFlow and Paddle, since rounding decides which element
// is nearest. With `aligns` the corners meet, and with `centres` it is a pixel's middle that is mapped.
Value scaled_positions(Builder& builder, const Dim& old_size, const Dim& size, bool aligns, bool centres,
                       Value scale = {});
Value pick_nearest_in_f32(Builder& builder, Value x, const ResizedAxis& target, bool aligns, bool centres);
// TensorFlow's operators, for [batch, height, width, channels].
Value resize_nearest(Builder& builder, Value x, const Shape& sizes, bool aligns, bool centres);
Value resize_bilinear(Builder& builder, Value x, const Shape& sizes, bool aligns, bool centres);

}  // namespace ingot::ops
