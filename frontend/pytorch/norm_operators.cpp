// Normalisation layers, with their gradients.
#include <algorithm>
#include <limits>

#include "compiler/ops/creation.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/neural.h"
#include "compiler/ops/reduction.h"
#include "frontend/pytorch/shared.h"

namespace ingot::pytorch {
namespace {

Value inverse_deviation(Builder& builder, Value variance, double epsilon) {
  return ops::divide(builder, 1, builder.map(Fn::sqrt, {ops::add(builder, variance, epsilon)}));
}

// The axes of [batch, channels, ...] from `first` on, without the channels.
Ints axes_beside_channels(Value x, int first) {
  size_along(x, 1);
  Ints axes = axes_between(first, x.rank());
  std::erase(axes, 1);
  return axes;
}

// The running mean and variance once they have moved towards those measured over `axes`, for each item or for all.
Values moved_statistics(Call& call, Value x, const Ints& axes) {
  Builder& builder = call.builder;
  const double momentum = call.real("momentum");
  Values results = {ops::mean(builder, x, axes, false), ops::variance(builder, x, axes, false, 1)};
  for (std::size_t i = 0; i < results.size(); ++i) {
    const Value measured = results[i].rank() > 1 ? ops::mean(builder, results[i], {0}, false) : results[i];
    const Value kept =
        ops::multiply(builder, call.operand(i == 0 ? "running_mean" : "running_var", x.dtype()), 1 - momentum);
    results[i] = builder.map(Fn::stop_gradient, {ops::add(builder, kept, ops::multiply(builder, measured, momentum))});
  }
  if (call.name().ends_with("_functional")) return results;
  call.update("running_mean", results[0]);
  call.update("running_var", results[1]);
  return results;
}

// The result, the batch's mean and inverse deviation, and for the functional form the running statistics.
Results batch_norm(Call& call) {
  Builder& builder = call.builder;
  call.ignore({"momentum"});
  const Value x = call.wide(0), scale = call.optional_tensor("weight"), bias = call.optional_tensor("bias");
  const double epsilon = call.real("eps");
  const bool was_training = call.flag("training"), tracks = call.has("running_mean");
  if (tracks && !call.trains(was_training)) {
    const Value mean = call.tensor("running_mean"), variance = call.tensor("running_var");
    const Value result = ops::batch_norm(builder, x, scale, bias, mean, variance, epsilon);
    const Value none = call.wants(1) || call.wants(2) ? ops::zeros(builder, {0}, x.dtype()) : Value();
    return call.name().ends_with("_functional") ? Values{result, {}, {}, mean, variance} : Values{result, none, none};
  }
  const Ints axes = axes_beside_channels(x, 0);
  const Value mean = ops::mean(builder, x, axes, false), variance = ops::variance(builder, x, axes, false);
  Values results = {ops::batch_norm(builder, x, scale, bias, mean, variance, epsilon), mean,
                    inverse_deviation(builder, variance, epsilon)};
  if (tracks) std::ranges::copy(moved_statistics(call, x, axes), std::back_inserter(results));
  return results;
}

Value instance_norm(Call& call) {
  Builder& builder = call.builder;
  call.ignore({"momentum"});
  const Value x = call.wide(0), scale = call.optional_tensor("weight"), bias = call.optional_tensor("bias");
  const bool measures = call.flag("use_input_stats"), tracks = call.has("running_mean");
  if (tracks && !call.trains(measures)) {
    const Value mean = call.tensor("running_mean");
    return ops::batch_norm(builder, x, scale, bias, mean, call.tensor("running_var"), call.real("eps"));
  }
  if (tracks) moved_statistics(call, x, axes_beside_channels(x, 1));
  return ops::instance_norm(builder, x, scale, bias, call.real("eps"));
}

std::int64_t first_normalized_axis(Call& call) { return -std::ssize(call.sizes("normalized_shape")); }

Results layer_norm(Call& call) {
  const Value x = call.self(), scale = call.optional_tensor("weight"), bias = call.optional_tensor("bias");
  const std::int64_t axis = first_normalized_axis(call);
  const auto [result, mean, inverse] = ops::layer_norm(call.builder, x, scale, bias, axis, call.real("eps", 1e-5));
  return Values{result, mean, inverse};
}

Value rms_norm(Call& call) {
  const Value x = call.self(), scale = call.optional_tensor("weight");
  const double least =
      x.dtype() == DType::f64 ? std::numeric_limits<double>::epsilon() : std::numeric_limits<float>::epsilon();
  const std::int64_t axis = first_normalized_axis(call);
  return ops::rms_norm(call.builder, x, scale, axis, call.real("eps", least));
}

// [batch, groups, channels in each, the rest]
Value in_groups(Builder& builder, Value x, const Dim& groups) {
  const Dim each = floor_divide(size_along(x, 1), groups);
  return builder.reshape(x, {x.shape()[0], groups, each, element_count(Shape(x.shape().begin() + 2, x.shape().end()))});
}

Results group_norm(Call& call) {
  Builder& builder = call.builder;
  call.ignore({"N", "C", "HxW"});
  const Value x = call.wide(0), scale = call.optional_tensor("weight"), bias = call.optional_tensor("bias");
  const std::int64_t groups = call.integer(call.has("group") ? "group" : "num_groups");
  const double epsilon = call.real("eps", 1e-5);
  const Value result = ops::group_norm(builder, x, scale, bias, groups, epsilon);
  if (!call.wants(1) && !call.wants(2)) return result;
  const Value grouped = in_groups(builder, x, groups);
  return Values{result, ops::mean(builder, grouped, {2, 3}, false),
                inverse_deviation(builder, ops::variance(builder, grouped, {2, 3}, false), epsilon)};
}

// The gradients by x, the scale and the bias. All broadcast against x, which is normalised over `axes`. The parameters
// are shared along `shared`.
Values normalize_backward(Builder& builder, Value cotangent, Value x, Value mean, Value inverse, Value scale,
                          const Ints& axes, const Ints& shared) {
  const Value normal = ops::multiply(builder, ops::subtract(builder, x, mean), inverse);
  const Value scaled = scale ? ops::multiply(builder, cotangent, scale) : cotangent;
  const Value along = ops::multiply(builder, normal, ops::mean(builder, ops::multiply(builder, scaled, normal), axes));
  const Value centred = ops::subtract(builder, scaled, ops::mean(builder, scaled, axes));
  return {ops::multiply(builder, ops::subtract(builder, centred, along), inverse),
          ops::sum(builder, ops::multiply(builder, cotangent, normal), shared, false),
          ops::sum(builder, cotangent, shared, false)};
}

Results layer_norm_backward(Call& call) {
  call.ignore({"bias", "output_mask"});
  const Value x = ops::widen(call.builder, call.tensor("input"));
  const int axis = ops::normalize_axis(first_normalized_axis(call), x.rank());
  const Value cotangent = call.operand(0, x.dtype()), mean = call.operand("mean", x.dtype());
  const Value inverse = call.operand("rstd", x.dtype()), scale = call.optional_operand("weight", x.dtype());
  return normalize_backward(call.builder, cotangent, x, mean, inverse, scale, axes_between(axis, x.rank()),
                            axes_between(0, axis));
}

Results group_norm_backward(Call& call) {
  Builder& builder = call.builder;
  call.ignore({"N", "C", "HxW", "output_mask"});
  const Dim groups = call.integer("group");
  const Value whole = ops::widen(builder, call.tensor("input")), x = in_groups(builder, whole, groups);
  const auto shaped = [&](const char* name, const Shape& shape) {
    return builder.reshape(call.operand(name, x.dtype()), shape);
  };
  const Shape each_group = {x.shape()[0], groups, 1, 1};
  const Value cotangent = shaped("grad_out", x.shape()), mean = shaped("mean", each_group),
              inverse = shaped("rstd", each_group);
  const Value scale = call.has("weight") ? shaped("weight", {groups, x.shape()[2], 1}) : Value();
  const Values results = normalize_backward(builder, cotangent, x, mean, inverse, scale, {2, 3}, {0, 3});
  return Values{builder.reshape(results[0], whole.shape()), ops::flatten(builder, results[1]),
                ops::flatten(builder, results[2])};
}

// An axis of -1 means the norm of the whole.
Value weight_norm(Call& call) {
  Builder& builder = call.builder;
  const Value direction = call.wide("v");
  Ints axes = identity_permutation(direction.rank());
  if (call.integer("dim", 0) != -1) std::erase(axes, call.axis("dim", direction, 0));
  const Value length = vector_norm(builder, direction, 2, axes, true);
  return ops::multiply(builder, direction, ops::divide(builder, call.wide("g"), length));
}

}  // namespace

void add_norm_operators(OperatorTable& table) {
  table.add(
      "batch_norm native_batch_norm _native_batch_norm_legit _native_batch_norm_legit_no_training "
      "_native_batch_norm_legit_functional _batch_norm_no_update",
      batch_norm);
  table.add("instance_norm", instance_norm);
  table.add("layer_norm native_layer_norm", layer_norm);
  table.add("native_layer_norm_backward", layer_norm_backward);
  table.add("rms_norm", rms_norm);
  table.add("group_norm native_group_norm", group_norm);
  table.add("native_group_norm_backward", group_norm_backward);
  table.add("_weight_norm", weight_norm);
}

}  // namespace ingot::pytorch
