// What the operators on images share. The primitives have their channels last, as TensorFlow does by default.
// window_operators.cpp defines these.
#pragma once

#include "frontend/tensorflow/call.h"

namespace ingot::tensorflow {

// From the node's data_format, and back to it.
Value channels_last(Call& call, Value x);
Value as_laid_out(Call& call, Value x);

// TensorFlow writes a dilated convolution as SpaceToBatchND, a plain one and BatchToSpaceND. For the last of those,
// with its blocks and crops, this is the one convolution. Null if the nodes before it are anything else.
Value dilated_convolution(Call& call, Ints blocks, Shape crop_before, Shape crop_after);

}  // namespace ingot::tensorflow
