// The attributes that say how a window moves over a node's first input, which convolutions and pools share.
#pragma once

#include "compiler/ops/convolution.h"
#include "frontend/onnx/call.h"

namespace ingot::onnx {

Ints spatial_axes(Value x);
Shape space_of(Value x);

std::string auto_pad(Call& call);
ops::Sliding written_sliding(Call& call);  // Strides, dilations and the padding that is written out.
ops::Sliding sliding_of(Call& call, const Shape& window);
Shape window_of_weights(Call& call, Value weights);

struct Pooling {
  explicit Pooling(Call& call);

  Ints window;
  ops::Sliding sliding;
  bool ceil_mode;
};

}  // namespace ingot::onnx
