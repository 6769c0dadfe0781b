// What the plain and the integer forms of a layer share: its geometry, the layout of its weights, and its activation.
#pragma once

#include "frontend/tflite/call.h"

namespace ingot::tflite {

enum class Activation : std::uint8_t { none, relu, relu_n1_to_1, relu6, tanh, sign_bit };

// That of any operator which has one among its options, and `none` for the others.
Activation fused_activation(const Call& call);
// The range that it clamps real numbers to, which may be infinite. It refuses tanh and sign_bit, which only recurrent
// layers apply.
std::pair<float, float> clamp_range(const Call& call);
Value activate(Builder& builder, Value x, Activation activation);  // For real numbers and plain integers.
Value clamp_result(Call& call, Value x);                           // The same, within clamp_range.

// What stands for 0 in the first output, as a scalar in its stored form.
Value stored_zero(Call& call);
// x with its elements `steps` apart on each axis, and the scalar `gap` between them.
Value spread_out(Builder& builder, Value x, const Ints& steps, Value gap);

// CONV_2D, DEPTHWISE_CONV_2D, TRANSPOSE_CONV, CONV_3D or CONV_3D_TRANSPOSE, as the primitive.
struct Convolution {
  op::Conv conv;
  int input, bias;  // Their positions among the inputs. The bias may be left out, and the weights are input 1.
  Value weights;    // Their true values, as [window..., channels / groups, outputs].
};
Convolution convolution_of(Call& call);

// That of MAX_POOL_2D, AVERAGE_POOL_2D or L2_POOL_2D, over the first input.
op::Window pooling_window(Call& call, Fn function);
// For each result, how many of its window's elements lie inside the input, as [1, height, width, 1].
Value window_counts(Builder& builder, const op::Window& window, const Shape& input, DType dtype);

// FULLY_CONNECTED as a product. The operands are inputs 0 and 1, and the bias is input 2.
struct Dense {
  Value rows;     // The input in its stored form, as [..., depth].
  Value weights;  // Their true values, as [depth, outputs]. The product has the result's shape.
};
Dense dense_of(Call& call);

// The distinct axes that a reduction's second input names. Its option 0 says whether they are kept.
Ints reduced_axes(Call& call);

}  // namespace ingot::tflite
