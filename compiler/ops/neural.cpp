#include "compiler/ops/neural.h"

#include <cmath>
#include <numbers>

#include "compiler/ops/elementwise.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/reduction.h"
#include "compiler/ops/table.h"
#include "compiler/support/shape_error.h"

namespace ingot::ops {
namespace {

Value wide_float(Builder& builder, Value x) {
  if (!is_float(x.dtype()))
    throw Error(fmt::format("this operator takes floats, not {}", to_string(x.type())), "cast it first, as in f32(x)");
  return widen(builder, x);
}

Ints axes_from(std::int64_t axis, int rank) {
  const Ints all = identity_permutation(rank);
  return {all.begin() + normalize_axis(axis, rank), all.end()};
}

Normalized standardize(Builder& builder, Value x, const Ints& axes, double epsilon) {
  const Value average = mean(builder, x, axes);
  const Value centred = subtract(builder, x, average);
  const Value spread = mean(builder, multiply(builder, centred, centred), axes);
  const Value inverse_deviation = divide(builder, 1, builder.map(Fn::sqrt, {add(builder, spread, epsilon)}));
  return {multiply(builder, centred, inverse_deviation), average, inverse_deviation};
}

Value scale_and_shift(Builder& builder, Value x, Value scale, Value bias) {
  if (scale) x = multiply(builder, x, align_to(builder, builder.cast(scale, x.dtype()), x.shape()));
  return bias ? add(builder, x, align_to(builder, builder.cast(bias, x.dtype()), x.shape())) : x;
}

void check_channels(Value x) {
  if (x.rank() < 2) fail_on_shape("expected [batch, channels, ...], not {}", to_string(x.type()));
}

// A vector with an element for each channel of x, shaped to broadcast against it.
Value per_channel(Builder& builder, Value vector, Value x) {
  if (!vector) return vector;
  const std::string what =
      fmt::format("{} does not have one element for each channel of {}", to_string(vector.type()), to_string(x.type()));
  if (vector.rank() != 1) throw ShapeError(what);
  Shape shape(x.rank(), 1);
  shape[1] = x.shape()[1];
  return builder.reshape(builder.cast(with_size(builder, vector, 0, shape[1], what), x.dtype()), shape);
}

Value scale_channels(Builder& builder, Value x, Value scale, Value bias) {
  const Value factor = per_channel(builder, scale, x);
  return scale_and_shift(builder, x, factor, per_channel(builder, bias, x));
}

// PyTorch exports a group norm as an instance norm of [batch, groups, -1]. Giving that its axes back, as
// [batch, groups, channels, space...], lets the tensor stay channels last.
Value unflatten_groups(Builder& builder, Value x) {
  const Node* reshape = x.node_if(Op::reshape);
  if (reshape == nullptr || x.rank() != 3) return x;
  Shape shape = reshape->inputs[0].shape();
  const Dim groups = x.shape()[1];
  if (shape.size() < 3 || shape.size() >= kLargestRank || shape[0] != x.shape()[0]) return x;
  if (!groups.is_constant() || groups == 0 || modulo(shape[1], groups) != 0) return x;
  shape[1] = floor_divide(shape[1], groups);
  shape.insert(shape.begin() + 1, groups);
  return builder.reshape(x, shape);
}

}  // namespace

Value gelu(Builder& builder, Value x, bool tanh_approximation) {
  const Value wide = wide_float(builder, x);
  Value gate;
  if (tanh_approximation) {
    const Value cubic =
        multiply(builder, wide, add(builder, multiply(builder, multiply(builder, wide, wide), 0.044715), 1));
    gate = builder.map(Fn::tanh, {multiply(builder, cubic, std::numbers::sqrt2 * std::numbers::inv_sqrtpi)});
  } else {
    gate = builder.map(Fn::erf, {multiply(builder, wide, 1 / std::numbers::sqrt2)});
  }
  const Value half = multiply(builder, wide, 0.5);
  return builder.cast(multiply(builder, half, add(builder, gate, 1)), x.dtype());
}

Value silu(Builder& builder, Value x) { return multiply(builder, x, builder.map(Fn::sigmoid, {x})); }

Value mish(Builder& builder, Value x) {
  return multiply(builder, x, builder.map(Fn::tanh, {builder.map(Fn::softplus, {x})}));
}

Value softsign(Builder& builder, Value x) { return divide(builder, x, add(builder, builder.map(Fn::abs, {x}), 1)); }

Value leaky_relu(Builder& builder, Value x, Value slope) {
  const Value negative = less(builder, x, 0);
  return where(builder, negative, multiply(builder, x, slope), x);
}

Value scaled_elu(Builder& builder, Value x, double alpha, double scale) {
  Value result = builder.map(Fn::elu, {x});
  if (alpha != 1) result = leaky_relu(builder, result, builder.scalar(x.dtype(), alpha));
  return scale == 1 ? result : multiply(builder, result, scale);
}

Value hard_sigmoid(Builder& builder, Value x, double alpha, double beta) {
  return builder.cast(
      minimum(builder, maximum(builder, add(builder, multiply(builder, wide_float(builder, x), alpha), beta), 0), 1),
      x.dtype());
}

Value hard_swish(Builder& builder, Value x) { return multiply(builder, x, hard_sigmoid(builder, x, 1.0 / 6, 0.5)); }

Value softmax(Builder& builder, Value x, const Ints& axes) {
  const Value wide = wide_float(builder, x);
  const Value weights = builder.map(Fn::exp, {subtract(builder, wide, exponent_shift(builder, wide, axes))});
  return builder.cast(divide(builder, weights, sum(builder, weights, axes)), x.dtype());
}

Value log_softmax(Builder& builder, Value x, const Ints& axes) {
  const Value wide = wide_float(builder, x);
  const Value shifted = subtract(builder, wide, exponent_shift(builder, wide, axes));
  return builder.cast(subtract(builder, shifted, log_of_shifted_sum(builder, shifted, axes)), x.dtype());
}

Normalized layer_norm(Builder& builder, Value x, Value scale, Value bias, std::int64_t axis, double epsilon) {
  Normalized normalized = standardize(builder, wide_float(builder, x), axes_from(axis, x.rank()), epsilon);
  normalized.result = builder.cast(scale_and_shift(builder, normalized.result, scale, bias), x.dtype());
  return normalized;
}

Value rms_norm(Builder& builder, Value x, Value scale, std::int64_t axis, double epsilon) {
  const Value wide = wide_float(builder, x);
  const Value power = mean(builder, multiply(builder, wide, wide), axes_from(axis, x.rank()));
  const Value result =
      multiply(builder, wide, divide(builder, 1, builder.map(Fn::sqrt, {add(builder, power, epsilon)})));
  return builder.cast(scale_and_shift(builder, result, scale, {}), x.dtype());
}

Value batch_norm(Builder& builder, Value x, Value scale, Value bias, Value mean, Value variance, double epsilon) {
  check_channels(x);
  const Value wide = wide_float(builder, x);
  const Value deviation = builder.map(Fn::sqrt, {add(builder, per_channel(builder, variance, wide), epsilon)});
  const Value factor = divide(builder, scale ? Operand(per_channel(builder, scale, wide)) : 1, deviation);
  // Centring first keeps the digits of a channel whose mean dwarfs its spread.
  const Value centred = subtract(builder, wide, per_channel(builder, mean, wide));
  return builder.cast(scale_and_shift(builder, centred, factor, per_channel(builder, bias, wide)), x.dtype());
}

Value instance_norm(Builder& builder, Value x, Value scale, Value bias, double epsilon) {
  if (x.rank() < 3) fail_on_shape("expected [batch, channels, space...], not {}", to_string(x.type()));
  const Value spread = unflatten_groups(builder, x);
  const Value normal = standardize(builder, wide_float(builder, spread), axes_from(2, spread.rank()), epsilon).result;
  return builder.reshape(builder.cast(scale_channels(builder, normal, scale, bias), x.dtype()), x.shape());
}

Value local_response_norm(Builder& builder, Value x, std::int64_t size, double alpha, double beta, double bias,
                          int axis) {
  if (size < 1 || x.rank() <= axis) fail("cannot normalise {} over {} channels", to_string(x.type()), size);
  const Value wide = widen(builder, x);
  op::Window sums{Fn::add, Shape(x.rank(), 1), Ints(x.rank(), 1), Ints(x.rank(), 1), Shape(x.rank()), Shape(x.rank())};
  sums.window[axis] = size;
  sums.before[axis] = (size - 1) / 2;
  sums.after[axis] = size / 2;
  const Value energy = builder.add(sums, {multiply(builder, wide, wide)});
  const Value base = add(builder, multiply(builder, energy, alpha / static_cast<double>(size)), bias);
  return builder.cast(divide(builder, wide, elementwise(builder, Fn::power, {base, beta})), x.dtype());
}

Value group_norm(Builder& builder, Value x, Value scale, Value bias, std::int64_t groups, double epsilon) {
  check_channels(x);
  const std::string message =
      fmt::format("cannot divide the channels of {} into {} groups", to_string(x.type()), groups);
  if (groups < 1) throw Error(message);
  builder.require_equal(modulo(x.shape()[1], groups), 0, message);
  Shape grouped = x.shape();
  grouped[1] = floor_divide(grouped[1], groups);
  grouped.insert(grouped.begin() + 1, groups);
  const Value normal =
      standardize(builder, builder.reshape(wide_float(builder, x), grouped), axes_from(2, x.rank() + 1), epsilon)
          .result;
  return builder.cast(scale_channels(builder, builder.reshape(normal, x.shape()), scale, bias), x.dtype());
}

}  // namespace ingot::ops

namespace ingot::table {

void add_neural_operators(Table& table) {
  const Parameter x = input("x");
  const Parameter scale = optional_input("scale");
  const Parameter bias = optional_input("bias");
  const Parameter epsilon = defaulted("epsilon", Kind::real, 1e-5);
  const Parameter last_axis = defaulted("axis", Kind::integer, -1);
  table.add("gelu", "x times the normal distribution function of x, or its tanh approximation",
            {x, defaulted("approximate", Kind::flag, false)},
            [](Builder& builder, Inputs in, Settings at) { return ops::gelu(builder, in[0], at.flag("approximate")); });
  table.add("silu", "x * sigmoid(x)", {x},
            [](Builder& builder, Inputs in, Settings) { return ops::silu(builder, in[0]); });
  table.add("mish", "x * tanh(softplus(x))", {x},
            [](Builder& builder, Inputs in, Settings) { return ops::mish(builder, in[0]); });
  table.add("softsign", "x / (1 + abs(x))", {x},
            [](Builder& builder, Inputs in, Settings) { return ops::softsign(builder, in[0]); });
  table.add("selu", "The self-normalising scaled elu", {x}, [](Builder& builder, Inputs in, Settings) {
    return ops::scaled_elu(builder, in[0], 1.6732632423543772, 1.0507009873554805);
  });
  table.add("leaky_relu", "x, or alpha * x where it is negative", {x, defaulted("alpha", Kind::real, 0.01)},
            [](Builder& builder, Inputs in, Settings at) {
              const Value wide = ops::wide_float(builder, in[0]);
              return builder.cast(ops::leaky_relu(builder, wide, builder.scalar(wide.dtype(), at.real("alpha"))),
                                  in[0].dtype());
            });
  table.add("prelu", "x, or slope * x where it is negative", {x, input("slope")},
            [](Builder& builder, Inputs in, Settings) { return ops::leaky_relu(builder, in[0], in[1]); });
  table.add("hard_sigmoid", "clip(alpha * x + beta, 0, 1)",
            {x, defaulted("alpha", Kind::real, 1.0 / 6), defaulted("beta", Kind::real, 0.5)},
            [](Builder& builder, Inputs in, Settings at) {
              return ops::hard_sigmoid(builder, in[0], at.real("alpha"), at.real("beta"));
            });
  table.add("hard_swish", "x * hard_sigmoid(x)", {x},
            [](Builder& builder, Inputs in, Settings) { return ops::hard_swish(builder, in[0]); });
  table.add(
      "softmax", "exp(x), scaled to sum to 1 along an axis", {x, last_axis},
      [](Builder& builder, Inputs in, Settings at) { return ops::softmax(builder, in[0], {at.integer("axis")}); });
  table.add(
      "log_softmax", "The logarithm of softmax, without underflow", {x, last_axis},
      [](Builder& builder, Inputs in, Settings at) { return ops::log_softmax(builder, in[0], {at.integer("axis")}); });
  table.add("layer_norm", "Zero mean and unit variance over the axes from `axis` on, then a scale and a bias",
            {x, scale, bias, last_axis, epsilon}, [](Builder& builder, Inputs in, Settings at) {
              return ops::layer_norm(builder, in[0], in[1], in[2], at.integer("axis"), at.real("epsilon")).result;
            });
  table.add("rms_norm", "Unit root mean square over the axes from `axis` on, then a scale",
            {x, scale, last_axis, epsilon}, [](Builder& builder, Inputs in, Settings at) {
              return ops::rms_norm(builder, in[0], in[1], at.integer("axis"), at.real("epsilon"));
            });
  table.add("instance_norm", "Normalises each channel of each item of [batch, channels, space...]",
            {x, scale, bias, epsilon}, [](Builder& builder, Inputs in, Settings at) {
              return ops::instance_norm(builder, in[0], in[1], in[2], at.real("epsilon"));
            });
  table.add("group_norm", "Normalises each group of channels of each item of [batch, channels, ...]",
            {x, required("groups", Kind::integer), scale, bias, epsilon}, [](Builder& builder, Inputs in, Settings at) {
              return ops::group_norm(builder, in[0], in[1], in[2], at.integer("groups"), at.real("epsilon"));
            });
}

}  // namespace ingot::table
