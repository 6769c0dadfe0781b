// Hybrid layers, which LiteRT also calls dynamic-range: the data are real and the weights are quantised. Each row or
// image of the data is rounded to 8 bits of its own range as the layer runs, and the products are of integers.
#pragma once

#include "frontend/tflite/layers.h"

namespace ingot::tflite {

// What an input stands for, as f32, whether it is quantised or not.
Value real_values(Call& call, int input);

// The right operand of a product.
struct Weights {
  Value values;  // [..., depth, outputs]
  Value scales;  // One for each output. It is null unless the values are i8.
};
// `values` are the input's own, rearranged so that its axis `axis` is the last.
Weights weights_of(Call& call, int input, Value values, int axis = 0);

// Asymmetric rounding gives the data a zero point, and so uses all of the 8 bits for data of one sign.
Value multiply_by(Builder& builder, Value x, const Weights& weights, bool asymmetric);
Value with_rounded_rows(Builder& builder, Value x);  // What asymmetric rounding leaves of x, as reals.
Value convolve_with(Builder& builder, op::Conv conv, Value x, const Weights& weights, bool asymmetric);

}  // namespace ingot::tflite
