// Activations and normalisations. A null scale or bias is left out.
#pragma once

#include "compiler/ir/builder.h"

namespace ingot::ops {

Value gelu(Builder& builder, Value x, bool tanh_approximation);
Value silu(Builder& builder, Value x);
Value mish(Builder& builder, Value x);
Value softsign(Builder& builder, Value x);
Value leaky_relu(Builder& builder, Value x, Value slope);
Value scaled_elu(Builder& builder, Value x, double alpha, double scale);
Value hard_sigmoid(Builder& builder, Value x, double alpha, double beta);
Value hard_swish(Builder& builder, Value x);

Value softmax(Builder& builder, Value x, const Ints& axes);
Value log_softmax(Builder& builder, Value x, const Ints& axes);

struct Normalized {
  Value result;
  Value mean;               // These two keep the reduced axes, and are f32 for a narrower x.
  Value inverse_deviation;  //
};

// Over the axes from `axis` to the last. The scale and the bias broadcast against x.
Normalized layer_norm(Builder& builder, Value x, Value scale, Value bias, std::int64_t axis, double epsilon);
Value rms_norm(Builder& builder, Value x, Value scale, std::int64_t axis, double epsilon);

// In the next three, x is [batch, channels, ...], and the other tensors have one element a channel.
Value batch_norm(Builder& builder, Value x, Value scale, Value bias, Value mean, Value variance, double epsilon);
Value instance_norm(Builder& builder, Value x, Value scale, Value bias, double epsilon);
// x / (bias + alpha * the mean square of `size` neighbouring channels) ** beta, with the channels on that axis.
Value local_response_norm(Builder& builder, Value x, std::int64_t size, double alpha, double beta, double bias,
                          int axis = 1);
Value group_norm(Builder& builder, Value x, Value scale, Value bias, std::int64_t groups, double epsilon);

}  // namespace ingot::ops
