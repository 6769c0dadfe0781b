// Activations, dropout and losses.
#include "compiler/ops/elementwise.h"
#include "compiler/ops/loss.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/neural.h"
#include "compiler/ops/random.h"
#include "compiler/ops/reduction.h"
#include "frontend/pytorch/call.h"
#include "frontend/pytorch/shared.h"

namespace ingot::pytorch {
namespace {

Value exponential_unit(Call& call, double alpha, double scale, double input_scale) {
  Builder& builder = call.builder;
  Value x = call.wide(0);
  if (input_scale != 1) x = ops::leaky_relu(builder, x, builder.scalar(x.dtype(), input_scale));
  if (input_scale < 0) call.refuse("a negative scale of its input");
  return ops::scaled_elu(builder, x, alpha, scale);
}

Value softplus(Call& call) {
  Builder& builder = call.builder;
  const double beta = call.real("beta", 1);
  const Value x = call.wide(0), scaled = ops::multiply(builder, x, beta);
  const Value smooth = ops::divide(builder, builder.map(Fn::softplus, {scaled}), beta);
  return ops::where(builder, ops::less(builder, call.real("threshold", 20), scaled), x, smooth);
}

Value prelu(Call& call) {
  const Value x = call.wide(0), slopes = call.wide("weight");
  Shape shape(x.rank(), 1);
  if (x.rank() > 1) shape[1] = element_count(slopes.shape());
  return ops::leaky_relu(call.builder, x, call.builder.reshape(slopes, shape));
}

Value shrink(Call& call) {
  Builder& builder = call.builder;
  const double limit = call.real("lambd", 0.5);
  const Value x = call.wide(0);
  if (call.name() == "softshrink")
    return ops::subtract(builder, x, ops::minimum(builder, ops::maximum(builder, x, -limit), limit));
  return ops::where(builder, ops::elementwise(builder, Fn::less_equal, {builder.map(Fn::abs, {x}), limit}), 0, x);
}

Value softmax(Call& call) {
  call.ignore({"half_to_float"});
  Builder& builder = call.builder;
  const Value x = call.wide(0), line = ops::with_rank(builder, x, 1);
  const int axis = call.axis("dim", line);
  if (call.name() == "_safe_softmax") return builder.reshape(softmax_or_zeros(builder, line, axis), x.shape());
  const auto function = call.name().find("log") != std::string::npos ? ops::log_softmax : ops::softmax;
  return builder.reshape(function(builder, line, {axis}), x.shape());
}

Results dropout(Call& call) {
  const Value x = call.self();
  const double ratio = call.real("p");
  if (!call.trains(call.flag("train", true) && ratio != 0))
    return Values{x, call.wants(1) ? ops::broadcast_to(call.builder, call.builder.scalar(DType::boolean, 1), x.shape())
                                   : Value()};
  if (call.name().find("alpha") != std::string::npos) call.refuse("training", "call eval() on the model");
  Shape shape = x.shape();
  if (call.name() == "feature_dropout" && x.rank() > 2) std::fill(shape.begin() + 2, shape.end(), 1);
  return drop_out(call.builder, x, ratio, shape);
}

// Reduction is none, mean or sum, in that order.
const char* reduction_of(Call& call) {
  constexpr const char* kNames[] = {"none", "mean", "sum"};
  const std::int64_t code = call.integer("reduction", 1);
  if (code < 0 || code >= std::ssize(kNames)) call.refuse(fmt::format("the reduction {}", code));
  return kNames[code];
}

Value class_loss(Call& call) {
  Builder& builder = call.builder;
  const Value x = call.wide(0), target = call.tensor("target"), weight = call.optional_operand("weight", x.dtype());
  if (is_float(target.dtype())) call.refuse("probabilities as its target");
  if (call.real("label_smoothing", 0) != 0) call.refuse("label smoothing");
  const bool is_single = x.rank() == 1, from_logits = call.name() == "cross_entropy_loss";
  const std::int64_t ignored = call.integer("ignore_index", -100);
  const Value loss = ops::nll_loss(builder, ops::with_rank(builder, x, 2), ops::with_rank(builder, target, 1), weight,
                                   ignored, reduction_of(call), from_logits);
  return is_single ? builder.reshape(loss, {}) : loss;
}

Value distance_loss(Call& call) {
  Builder& builder = call.builder;
  const Value x = call.wide(0), error = ops::subtract(builder, x, call.wide("target"));
  const Value each = call.name() == "mse_loss" ? ops::multiply(builder, error, error) : builder.map(Fn::abs, {error});
  const std::string_view reduction = reduction_of(call);
  if (reduction == "none") return each;
  return (reduction == "sum" ? ops::sum : ops::mean)(builder, each, identity_permutation(each.rank()), false);
}

}  // namespace

Values drop_out(Builder& builder, Value x, double ratio, const Shape& shape) {
  const Value kept =
      ops::bernoulli(builder, ops::broadcast_to(builder, builder.scalar(DType::f32, 1 - ratio), shape), {});
  const Value wide = ops::widen(builder, x);
  const Value factor = ops::where(builder, kept, builder.scalar(wide.dtype(), ratio < 1 ? 1 / (1 - ratio) : 0), 0);
  return {builder.cast(ops::multiply(builder, wide, factor), x.dtype()), kept};
}

void add_activation_operators(OperatorTable& table) {
  table.add("gelu", [](Call& call) {
    return ops::gelu(call.builder, call.self(), call.text("approximate", "none") == "tanh");
  });
  table.add("silu", [](Call& call) { return ops::silu(call.builder, call.wide(0)); });
  table.add("mish", [](Call& call) { return ops::mish(call.builder, call.wide(0)); });
  table.add("hardswish", [](Call& call) { return ops::hard_swish(call.builder, call.wide(0)); });
  table.add("hardsigmoid", [](Call& call) { return ops::hard_sigmoid(call.builder, call.wide(0), 1.0 / 6, 0.5); });
  table.add("hardtanh relu6", [](Call& call) {
    const bool is_six = call.name() == "relu6";
    const Value x = call.wide(0), low = call.operand("min_val", x.dtype(), is_six ? 0 : -1);
    return ops::clip(call.builder, x, low, call.operand("max_val", x.dtype(), is_six ? 6 : 1));
  });
  table.add("leaky_relu", [](Call& call) {
    const Value x = call.wide(0);
    return ops::leaky_relu(call.builder, x, call.operand("negative_slope", x.dtype(), 0.01));
  });
  table.add("elu", [](Call& call) {
    return exponential_unit(call, call.real("alpha", 1), call.real("scale", 1), call.real("input_scale", 1));
  });
  table.add("celu",
            [](Call& call) { return exponential_unit(call, call.real("alpha", 1), 1, 1 / call.real("alpha", 1)); });
  table.add("selu", [](Call& call) { return exponential_unit(call, 1.6732632423543772, 1.0507009873554805, 1); });
  table.add("softplus", softplus);
  table.add("log_sigmoid", [](Call& call) {
    Builder& builder = call.builder;
    return builder.map(Fn::negative, {builder.map(Fn::softplus, {builder.map(Fn::negative, {call.wide(0)})})});
  });
  table.add("prelu", prelu);
  table.add("hardshrink softshrink", shrink);
  table.add("threshold", [](Call& call) {
    const Value x = call.wide(0), is_low = ops::elementwise(call.builder, Fn::less_equal, {x, call.wide("threshold")});
    return ops::where(call.builder, is_low, call.wide("value"), x);
  });
  table.add("glu", [](Call& call) {
    const Values halves = ops::split_evenly(call.builder, call.wide(0), 2, call.integer("dim", -1));
    return ops::multiply(call.builder, halves[0], call.builder.map(Fn::sigmoid, {halves[1]}));
  });
  table.add("softmax _softmax _safe_softmax log_softmax _log_softmax", softmax);
  table.add("dropout feature_dropout alpha_dropout feature_alpha_dropout", dropout, Sharing::if_unchanged);
  table.add("native_dropout", dropout);
  table.add("cross_entropy_loss nll_loss nll_loss2d nll_loss_nd", class_loss);
  table.add("mse_loss l1_loss", distance_loss);
}

}  // namespace ingot::pytorch
