// Biases, norms, softmax and losses, and their gradients.
#include "compiler/ops/creation.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/loss.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/neural.h"
#include "compiler/ops/reduction.h"
#include "compiler/support/shape_error.h"
#include "compiler/transforms/autodiff/gradients.h"
#include "frontend/tensorflow/call.h"

namespace ingot::tensorflow {
namespace {

// The axis of the channels. A matrix has them last in any format.
int channel_axis(const Call& call, Value x) {
  return ops::normalize_axis(call.node.text("data_format").starts_with("NC") && x.rank() > 2 ? 1 : -1, x.rank());
}

Ints other_axes(const Call& call, Value x) {
  Ints axes = identity_permutation(x.rank());
  axes.erase(axes.begin() + channel_axis(call, x));
  return axes;
}

Value for_channels(Call& call, Value x, Value vector) {
  return ops::expand_dims(call.builder, call.builder.cast(vector, x.dtype()), other_axes(call, x));
}

// With the number of channels that the vector has.
Value fitted_to(Call& call, Value x, Value vector) {
  if (vector.rank() != 1) fail_on_shape("{} is not a vector", to_string(vector.type()));
  return ops::with_size(call.builder, x, channel_axis(call, x), vector.shape()[0],
                        "it needs a number for each channel");
}

struct Moments {
  Value mean, variance;
};

Moments batch_moments(Call& call, Value x) {
  const Ints axes = other_axes(call, x);
  return {ops::mean(call.builder, x, axes, false), ops::variance(call.builder, x, axes, false)};
}

Value normalize_channels(Call& call, Value x, Value scale, const Moments& moments) {
  Builder& builder = call.builder;
  const Value deviation = builder.map(Fn::sqrt, {ops::add(builder, moments.variance, call.real("epsilon", 1e-4F))});
  return ops::multiply(builder, ops::subtract(builder, x, for_channels(call, x, moments.mean)),
                       for_channels(call, x, ops::divide(builder, scale, deviation)));
}

// In training it also gives the running moments, moved towards the batch's. The last three results are for its
// gradient.
Values fused_batch_norm(Call& call) {
  Builder& builder = call.builder;
  const Value x = ops::widen(builder, fitted_to(call, call.tensor(0), call.tensor(1)));
  const bool trains = call.flag("is_training", true);
  const Moments moments = trains ? batch_moments(call, x) : Moments{call.tensor(3), call.tensor(4)};
  const Value y =
      ops::add(builder, normalize_channels(call, x, call.tensor(1), moments), for_channels(call, x, call.tensor(2)));
  Moments running = moments;
  if (trains) {
    const Dim count = element_count(permute(x.shape(), other_axes(call, x)));
    const Value unbiased = ops::divide(builder, ops::size_as(builder, count, x.dtype()),
                                       ops::size_as(builder, max(count - 1, 1), x.dtype()));
    running.variance = ops::multiply(builder, moments.variance, unbiased);
    const double share = call.real("exponential_avg_factor", 1);
    const auto moved = [&](int old, Value target) {
      return ops::add(builder, ops::multiply(builder, call.tensor(old), 1 - share),
                      ops::multiply(builder, target, share));
    };
    if (share != 1) running = {moved(3, running.mean), moved(4, running.variance)};
  }
  return {builder.cast(y, call.tensor(0).dtype()),
          running.mean,
          running.variance,
          moments.mean,
          moments.variance,
          moments.mean};
}

Values fused_batch_norm_gradient(Call& call) {
  Builder& builder = call.builder;
  const Value gradient = ops::widen(builder, call.tensor(0)),
              x = ops::widen(builder, fitted_to(call, call.tensor(1), call.tensor(2)));
  const Values found = gradients_of(builder, gradient, {x, call.tensor(2)}, [&](const Values& in) {
    return normalize_channels(
        call, in[0], in[1],
        call.flag("is_training", true) ? batch_moments(call, in[0]) : Moments{call.tensor(3), call.tensor(4)});
  });
  const Value unused = ops::zeros(builder, {0}, x.dtype());
  return {builder.cast(found[0], call.tensor(0).dtype()), found[1],
          ops::sum(builder, gradient, other_axes(call, x), false), unused, unused};
}

Value normalize_locally(Call& call) {
  const std::int64_t radius = call.integer("depth_radius", 5);
  if (radius < 0 || radius > kLargestSize) fail("it cannot have the radius {}", radius);
  const std::int64_t size = 2 * radius + 1;
  const Value x = call.tensor(0);
  return ops::local_response_norm(call.builder, x, size, call.real("alpha", 1) * static_cast<double>(size),
                                  call.real("beta", 0.5), call.real("bias", 1), ops::normalize_axis(-1, x.rank()));
}

// Each gives the loss of each row, and its gradient.
Values cross_entropy_with_shares(Call& call) {
  Builder& builder = call.builder;
  const Values both = ops::broadcast_arrays(builder, call.tensors(0, 2));
  const Value logs = ops::log_softmax(builder, both[0], {-1});
  const Value loss = ops::sum(builder, ops::multiply(builder, both[1], builder.map(Fn::negative, {logs})), {-1}, false);
  return {loss, ops::subtract(builder, ops::softmax(builder, both[0], {-1}), both[1])};
}

Values cross_entropy_with_classes(Call& call) {
  Builder& builder = call.builder;
  const Value logits = call.tensor(0);
  if (logits.rank() != 2) fail_on_shape("the logits must be a matrix, not {}", to_string(logits.type()));
  const Value classes = ops::with_shape(builder, call.tensor(1), {logits.shape()[0]}, "it needs a label for each row");
  const Value is_target = ops::one_hot(builder, classes, logits.shape()[1], -1);
  return {ops::nll_loss(builder, logits, classes, {}, {}, "none", true),
          ops::subtract(builder, ops::softmax(builder, logits, {-1}), builder.cast(is_target, logits.dtype()))};
}

}  // namespace

void add_layer_operators(OperatorTable& table) {
  table.add("BiasAdd", [](Call& call) {
    const Value x = fitted_to(call, call.tensor(0), call.tensor(1));
    return ops::add(call.builder, x, for_channels(call, x, call.tensor(1)));
  });
  table.add("BiasAddGrad",
            [](Call& call) { return ops::sum(call.builder, call.tensor(0), other_axes(call, call.tensor(0)), false); });
  table.add(
      "FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3 -> y batch_mean batch_variance reserve_space_1 reserve_space_2 "
      "reserve_space_3",
      fused_batch_norm);
  table.add("FusedBatchNormGrad FusedBatchNormGradV2 FusedBatchNormGradV3 -> x_backprop scale_backprop offset_backprop",
            fused_batch_norm_gradient);
  table.add("LRN", normalize_locally);
  table.add("Softmax", [](Call& call) { return ops::softmax(call.builder, call.tensor(0), {-1}); });
  table.add("LogSoftmax", [](Call& call) { return ops::log_softmax(call.builder, call.tensor(0), {-1}); });
  table.add("SoftmaxCrossEntropyWithLogits -> loss backprop", cross_entropy_with_shares);
  table.add("SparseSoftmaxCrossEntropyWithLogits -> loss backprop", cross_entropy_with_classes);
}

}  // namespace ingot::tensorflow
