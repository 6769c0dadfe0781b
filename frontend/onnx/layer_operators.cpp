// ONNX's layers: convolution, pooling, normalisation, resizing and recurrence.
#include <cctype>
#include <cmath>

#include "compiler/ops/convolution.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/neural.h"
#include "compiler/ops/quantization.h"
#include "compiler/ops/recurrent.h"
#include "compiler/ops/reduction.h"
#include "compiler/support/shape_error.h"

#include "frontend/onnx/call.h"
#include "frontend/onnx/sliding.h"

namespace ingot::onnx {
namespace {

Results conv(Call& call) {
  return ops::conv(call.builder, call.input(0), call.input(1), call.optional_input(2),
                   sliding_of(call, window_of_weights(call, call.input(1))), call.integer("group", 1));
}

Results conv_transpose(Call& call) {
  const Shape space = space_of(call.input(0));
  const Shape window = window_of_weights(call, call.input(1));
  const std::string mode = auto_pad(call);
  ops::Sliding sliding = written_sliding(call);
  Ints extra = call.integers("output_padding");
  if (extra.empty()) extra.resize(space.size());
  Ints wanted = call.integers("output_shape");
  if (wanted.size() == space.size() + 2) wanted.erase(wanted.begin(), wanted.begin() + 2);
  if (extra.size() != space.size() || (!wanted.empty() && wanted.size() != space.size()))
    fail("output_padding and output_shape need an entry for each spatial axis");
  for (std::size_t axis = 0; axis < space.size(); ++axis) {
    if (!wanted.empty() || mode.starts_with("SAME")) {
      const std::int64_t stride = sliding.strides[axis];
      const Dim whole = (space[axis] - 1) * stride + extra[axis] + (window[axis] - 1) * sliding.dilations[axis] + 1;
      const Dim total = whole - (wanted.empty() ? space[axis] * stride : wanted[axis]);
      sliding.before[axis] = mode == "SAME_UPPER" ? floor_divide(max(total, 0), 2) : ceil_divide(max(total, 0), 2);
      sliding.after[axis] = total - sliding.before[axis];
    }
    sliding.after[axis] = sliding.after[axis] - extra[axis];
  }
  return ops::conv_transpose(call.builder, call.input(0), call.input(1), call.optional_input(2), sliding,
                             call.integer("group", 1));
}

Results average_pool(Call& call) {
  const Pooling pooling(call);
  return ops::average_pool(call.builder, call.input(0), pooling.window, pooling.sliding, pooling.ceil_mode,
                           call.flag("count_include_pad"));
}

// The p-norm, with `add_up` for its sum.
Value norm(Call& call, const std::function<Value(Value)>& add_up) {
  Builder& builder = call.builder;
  const auto p = static_cast<double>(call.integer("p", 2));
  const Value x = ops::widen(builder, call.input(0));
  if (p == 1) return add_up(builder.map(Fn::abs, {x}));
  if (p == 2) return builder.map(Fn::sqrt, {add_up(ops::multiply(builder, x, x))});
  return ops::elementwise(builder, Fn::power,
                          {add_up(ops::elementwise(builder, Fn::power, {builder.map(Fn::abs, {x}), p})), 1 / p});
}

Results lp_pool(Call& call) {
  const Pooling pooling(call);
  const Value result = norm(call, [&](Value x) {
    return ops::sum_pool(call.builder, x, pooling.window, pooling.sliding, pooling.ceil_mode);
  });
  return call.builder.cast(result, call.input(0).dtype());
}

Results global_lp_pool(Call& call) {
  return call.builder.cast(norm(call, [&](Value x) { return ops::sum(call.builder, x, spatial_axes(x)); }),
                           call.input(0).dtype());
}

Results lp_normalization(Call& call) {
  Builder& builder = call.builder;
  const Value x = call.input(0);
  const Value length = norm(call, [&](Value powers) { return ops::sum(builder, powers, {call.integer("axis", -1)}); });
  const Value quotient = ops::divide(builder, ops::widen(builder, x), length);
  return builder.cast(ops::where(builder, ops::equal(builder, length, 0), 0, quotient), x.dtype());
}

// The result, the running mean and variance, and then the batch's own, which only opsets before 14 give out.
Values normalize_in_training(Call& call, Value x, const Values& parameters, double epsilon) {
  Builder& builder = call.builder;
  if (x.rank() < 2) fail_on_shape("expected [batch, channels, ...], not {}", to_string(x.type()));
  Ints axes = identity_permutation(x.rank());
  axes.erase(axes.begin() + 1);
  const Value wide = ops::widen(builder, x);
  const Values measured = {ops::mean(builder, wide, axes, false), ops::variance(builder, wide, axes, false)};
  Values results = {builder.cast(
      ops::batch_norm(builder, wide, parameters[0], parameters[1], measured[0], measured[1], epsilon), x.dtype())};
  const double momentum = call.real("momentum", 0.9);
  for (std::size_t i = 0; i < measured.size(); ++i) {
    // In a loop, an earlier pass may have updated the variable since it was read.
    const Node* read = call.importer.running_statistic(call.input(3 + i));
    const Value old = read != nullptr
                          ? builder.reshape(builder.add(Op::read, {}, read->attributes), parameters[2 + i].shape())
                          : parameters[2 + i];
    const Value kept = ops::multiply(builder, builder.cast(old, wide.dtype()), momentum);
    const Value running = ops::add(builder, kept, ops::multiply(builder, measured[i], 1 - momentum));
    results.push_back(builder.cast(running, old.dtype()));
    if (read == nullptr) continue;
    const Value next = builder.map(Fn::stop_gradient, {builder.reshape(results.back(), read->output().shape())});
    builder.add_node(op::Write{read->variable()}, {next});
  }
  if (call.opset() >= 14) return results;
  for (const Value statistic : measured) results.push_back(builder.cast(statistic, x.dtype()));
  return results;
}

Results batch_normalization(Call& call) {
  Builder& builder = call.builder;
  call.ignore({"momentum"});
  const Shape shape = call.input(0).shape();
  Value x = call.input(0);
  Values parameters = {call.input(1), call.input(2), call.input(3), call.input(4)};
  // A vector is one channel, and without `spatial` each element of an item is a channel of its own.
  if (x.rank() == 1 || (x.rank() > 2 && !call.flag("spatial", true))) {
    x = builder.reshape(x, {shape[0], element_count(Shape(shape.begin() + 1, shape.end()))});
    for (Value& parameter : parameters) parameter = ops::flatten(builder, parameter);
  }
  call.ignore({"spatial"});
  const double epsilon = call.real("epsilon", 1e-5);
  const bool training =
      call.opset() >= 14 ? call.flag("training_mode") : !call.flag("is_test", call.output_count() == 1);
  Values results;
  if (training && !(call.importer.is_frozen(call.input(3)) && call.importer.is_frozen(call.input(4)))) {
    results = normalize_in_training(call, x, parameters, epsilon);
  } else {
    results = {ops::batch_norm(builder, x, parameters[0], parameters[1], parameters[2], parameters[3], epsilon)};
    if (training) results.insert(results.end(), {parameters[2], parameters[3], parameters[2], parameters[3]});
  }
  for (std::size_t i = 0; i < results.size(); ++i)
    results[i] = builder.reshape(results[i], i == 0 ? shape : call.input(3).shape());
  return results;
}

Results layer_normalization(Call& call) {
  Builder& builder = call.builder;
  const DType stash = call.dtype("stash_type", DType::f32);
  const auto normalized = ops::layer_norm(builder, call.input(0), call.input(1), call.optional_input(2),
                                          call.integer("axis", -1), call.real("epsilon", 1e-5));
  if (call.output_count() == 1) return normalized.result;
  return Values{normalized.result, builder.cast(normalized.mean, stash),
                builder.cast(normalized.inverse_deviation, stash)};
}

Results rms_normalization(Call& call) {
  call.ignore({"stash_type"});  // Statistics are never narrower than f32.
  const Value result =
      ops::rms_norm(call.builder, call.input(0), call.input(1), call.integer("axis", -1), call.real("epsilon", 1e-5));
  return call.builder.cast(result, call.input(1).dtype());
}

Results group_normalization(Call& call) {
  call.ignore({"stash_type"});
  const Value x = call.input(0);
  const std::int64_t groups = call.integer("num_groups");
  // Before opset 21, the scale and the bias have one element a group.
  const auto per_channel = [&](Value vector) {
    if (call.opset() >= 21 || x.rank() < 2 || vector.shape() != Shape{groups}) return vector;
    return ops::repeat(call.builder, vector, floor_divide(x.shape()[1], groups), 0);
  };
  const Value scale = per_channel(call.input(1));
  return ops::group_norm(call.builder, x, scale, per_channel(call.input(2)), groups, call.real("epsilon", 1e-5));
}

Results mean_variance_normalization(Call& call) {
  Builder& builder = call.builder;
  const Value x = ops::widen(builder, call.input(0));
  Ints axes = call.has("axes") ? call.integers("axes") : Ints{0, 2, 3};
  if (axes.empty()) axes = identity_permutation(x.rank());
  const double epsilon = call.opset() >= 29 ? call.real("epsilon", 1e-9) : 1e-9;
  const Value deviation = ops::add(builder, builder.map(Fn::sqrt, {ops::variance(builder, x, axes)}), epsilon);
  return builder.cast(ops::divide(builder, ops::subtract(builder, x, ops::mean(builder, x, axes)), deviation),
                      call.input(0).dtype());
}

// The activations of all directions. Each takes its alpha and beta, if it has any, from the front of two shared lists.
std::vector<std::function<Value(Value)>> recurrent_activations(Call& call) {
  Builder& builder = call.builder;
  std::vector<double> alphas = call.reals("activation_alpha");
  std::vector<double> betas = call.reals("activation_beta");
  const auto next = [](std::vector<double>& list, double fallback) {
    if (list.empty()) return fallback;
    const double value = list.front();
    list.erase(list.begin());
    return value;
  };
  std::vector<std::function<Value(Value)>> activations;
  for (const std::string& written : call.texts("activations")) {
    std::string name = written;
    for (char& c : name) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
    if (name == "relu" || name == "tanh" || name == "sigmoid" || name == "softplus") {
      activations.emplace_back([&builder, name](Value x) { return builder.map(function_named(name), {x}); });
    } else if (name == "softsign") {
      activations.emplace_back([&builder](Value x) { return ops::softsign(builder, x); });
    } else if (name == "hardsigmoid") {
      activations.emplace_back([&builder, alpha = next(alphas, 0.2), beta = next(betas, 0.5)](Value x) {
        return ops::hard_sigmoid(builder, x, alpha, beta);
      });
    } else if (name == "leakyrelu") {
      activations.emplace_back([&builder, alpha = next(alphas, 0.01)](Value x) {
        return ops::leaky_relu(builder, x, builder.scalar(x.dtype(), alpha));
      });
    } else if (name == "elu") {
      activations.emplace_back(
          [&builder, alpha = next(alphas, 1)](Value x) { return ops::scaled_elu(builder, x, alpha, 1); });
    } else if (name == "affine") {
      activations.emplace_back([&builder, alpha = next(alphas, 1), beta = next(betas, 0)](Value x) {
        return ops::add(builder, ops::multiply(builder, x, alpha), beta);
      });
    } else if (name == "thresholdedrelu") {
      activations.emplace_back([&builder, alpha = next(alphas, 1)](Value x) {
        return ops::where(builder, ops::less(builder, x, alpha), 0, x);
      });
    } else if (name == "scaledtanh") {
      activations.emplace_back([&builder, alpha = next(alphas, 1), beta = next(betas, 1)](Value x) {
        return ops::multiply(builder, builder.map(Fn::tanh, {ops::multiply(builder, x, beta)}), alpha);
      });
    } else {
      call.refuse(fmt::format("the activation {}", written));
    }
  }
  return activations;
}

// Input 1 or 2 of DynamicQuantizeLSTM, as LSTM would have it. Its scale is for each direction, and perhaps each column.
Value dequantized_weights(Call& call, std::size_t index) {
  Builder& builder = call.builder;
  const Value weights = call.input(index);
  if (weights.rank() != 3) fail("expected weights with 3 axes, not {}", to_string(weights.type()));
  const auto parameter = [&](std::size_t at) {
    return ops::reshape(builder, call.input(at), {weights.shape()[0], 1, -1});
  };
  const Value scale = parameter(6 + 2 * index);
  return ops::swapaxes(builder, ops::dequantize(builder, weights, scale, parameter(7 + 2 * index)), 1, 2);
}

Results recurrent(Call& call, ops::Cell cell, bool quantized = false) {
  Builder& builder = call.builder;
  const std::string direction = call.choice("direction", {"forward", "reverse", "bidirectional"});
  const std::size_t directions = direction == "bidirectional" ? 2 : 1;
  const bool batch_first = call.flag("layout");
  const auto activations = recurrent_activations(call);
  const Value input_weights = quantized ? dequantized_weights(call, 1) : call.input(1);
  const Value weights = quantized ? dequantized_weights(call, 2) : call.input(2);
  if (weights.rank() != 3 || provably_different(weights.shape()[0], static_cast<std::int64_t>(directions)) ||
      (call.has("hidden_size") && provably_different(weights.shape()[2], call.integer("hidden_size")))) {
    fail("the recurrent weights {} do not fit the direction and hidden_size", to_string(weights.type()));
  }

  ops::Recurrence layer{cell, call.input(0)};
  layer.lengths = call.optional_input(4);
  layer.quantized = quantized;
  layer.linear_before_reset = cell == ops::Cell::gru && call.flag("linear_before_reset");
  layer.couple_input_forget = cell == ops::Cell::lstm && call.flag("input_forget");
  if (call.has("clip")) layer.clip = call.real("clip");
  layer.input_weights = input_weights;
  layer.recurrent_weights = weights;
  layer.bias = call.optional_input(3);
  layer.initial_hidden = call.optional_input(5);
  if (cell == ops::Cell::lstm) {
    layer.initial_cell = call.optional_input(6);
    layer.peepholes = call.optional_input(7);
  }
  layer.reverse = direction == "reverse";
  layer.activations = activations;
  return ops::stacked_recurrent(builder, layer, static_cast<int>(directions), batch_first);
}

}  // namespace

void add_layer_operators(OperatorTable& table) {
  table["Conv"] = conv;
  table["ConvTranspose"] = conv_transpose;

  table["AveragePool"] = average_pool;
  table["LpPool"] = lp_pool;
  table["GlobalLpPool"] = global_lp_pool;
  table["GlobalAveragePool"] = [](Call& call) {
    return ops::mean(call.builder, call.input(0), spatial_axes(call.input(0)));
  };
  table["GlobalMaxPool"] = [](Call& call) {
    return ops::reduce(call.builder, Fn::maximum, call.input(0), spatial_axes(call.input(0)));
  };

  table["BatchNormalization"] = batch_normalization;
  table["InstanceNormalization"] = [](Call& call) {
    return ops::instance_norm(call.builder, call.input(0), call.input(1), call.input(2), call.real("epsilon", 1e-5));
  };
  table["LayerNormalization"] = layer_normalization;
  table["RMSNormalization"] = rms_normalization;
  table["GroupNormalization"] = group_normalization;
  table["LpNormalization"] = lp_normalization;
  table["MeanVarianceNormalization"] = mean_variance_normalization;
  table["LRN"] = [](Call& call) {
    return ops::local_response_norm(call.builder, call.input(0), call.integer("size"), call.real("alpha", 1e-4),
                                    call.real("beta", 0.75), call.real("bias", 1));
  };

  table["RNN"] = [](Call& call) { return recurrent(call, ops::Cell::rnn); };
  table["GRU"] = [](Call& call) { return recurrent(call, ops::Cell::gru); };
  table["LSTM"] = [](Call& call) { return recurrent(call, ops::Cell::lstm); };
  table["com.microsoft.DynamicQuantizeLSTM"] = [](Call& call) { return recurrent(call, ops::Cell::lstm, true); };
}

}  // namespace ingot::onnx
