// Resampling along any axes, with the conventions of ONNX's Resize.
#pragma once

#include "compiler/ir/builder.h"

namespace ingot::ops {

struct ResizedAxis {
  int axis;
  Dim size;
  std::optional<double> scale;  // Maps coordinates, where it is given, in place of the ratio of the sizes.
};

struct ResizeOptions {
  std::string mode = "nearest";  // Or linear, or cubic.
  // Or half_pixel_symmetric, pytorch_half_pixel, align_corners, asymmetric or tf_half_pixel_for_nn.
  std::string coordinates = "half_pixel";
  std::string rounding = "round_prefer_floor";  // For nearest. Or round_prefer_ceil, floor or ceil.
  double cubic_coefficient = -0.75;
  bool exclude_outside = false;  // For cubic: samples beyond the edge get no weight.
};

Dim scaled_size(const Dim& size, double scale);  // floor(size * scale)
Value resize(Builder& builder, Value x, const std::vector<ResizedAxis>& axes, const ResizeOptions& options);

}  // namespace ingot::ops
