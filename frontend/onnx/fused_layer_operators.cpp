// ONNX Runtime's products and convolutions that end in an activation, and its activations that begin with a bias.
#include "compiler/ops/elementwise.h"
#include "compiler/ops/linear.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/neural.h"
#include "frontend/onnx/heads.h"

namespace ingot::onnx {
namespace {

// Gives an activation's first or second number, which has that default in ONNX.
using Setting = std::function<double(std::size_t index, std::optional<double> usual)>;

Value activated(Call& call, Value x, const Setting& setting) {
  Builder& builder = call.builder;
  const std::string name = call.text("activation", "");
  const auto number = [&](std::size_t index, std::optional<double> usual) {
    return builder.scalar(x.dtype(), setting(index, usual));
  };
  if (name.empty()) return x;
  if (name == "Relu") return builder.map(Fn::relu, {x});
  if (name == "Tanh") return builder.map(Fn::tanh, {x});
  if (name == "Sigmoid") return builder.map(Fn::sigmoid, {x});
  if (name == "Softplus") return builder.map(Fn::softplus, {x});
  if (name == "Softsign") return ops::softsign(builder, x);
  if (name == "HardSwish") return ops::hard_swish(builder, x);
  if (name == "LeakyRelu") return ops::leaky_relu(builder, x, number(0, 0.01));
  if (name == "HardSigmoid") return ops::hard_sigmoid(builder, x, setting(0, 0.2), setting(1, 0.5));
  if (name == "Elu") return ops::scaled_elu(builder, x, setting(0, 1), 1);
  if (name == "Selu") return ops::scaled_elu(builder, x, setting(0, {}), call.real("activation_gamma"));
  if (name == "ThresholdedRelu") return ops::where(builder, ops::less(builder, number(0, 1), x), x, 0);
  if (name != "Clip") call.refuse(fmt::format("the activation {}", name));
  const Value low = number(0, {});
  return ops::clip(builder, x, low, number(1, {}));
}

Value fused_conv(Call& call, Value sums) {
  if (const Value other = call.optional_input(3))
    sums = ops::add(call.builder, sums, ops::with_shape(call.builder, other, sums.shape(), "Z must fit the result"));
  const std::vector<double> numbers = call.reals("activation_params");
  return activated(call, sums, [&](std::size_t index, std::optional<double>) {
    if (index >= numbers.size()) fail("activation_params has too few entries");
    return numbers[index];
  });
}

Value fused_gemm(Call& call, Value sums) {
  return activated(call, sums, [&](std::size_t index, std::optional<double> usual) {
    return call.real(index == 0 ? "activation_alpha" : "activation_beta", usual);
  });
}

Results fused_matmul(Call& call) {
  Builder& builder = call.builder;
  const double alpha = call.real("alpha", 1);
  const auto operand = [&](std::size_t index, std::string_view by_batch, std::string_view transposed) {
    // A product of half-precision numbers may fit their type only once it is scaled.
    Value x = alpha == 1 ? call.input(index) : ops::widen(builder, call.input(index));
    if (call.flag(by_batch)) x = ops::moveaxis(builder, x, 0, -2);
    return call.flag(transposed) && x.rank() > 1 ? ops::swapaxes(builder, x, -1, -2) : x;
  };
  const Value left = operand(0, "transBatchA", "transA");
  const Value product = ops::matmul(builder, left, operand(1, "transBatchB", "transB"));
  return builder.cast(alpha == 1 ? product : ops::multiply(builder, product, alpha), call.input(0).dtype());
}

Value plus_term(Builder& builder, Value x, Value term) {
  return term ? ops::add(builder, x, ops::align_to(builder, ops::widen(builder, term), x.shape())) : x;
}

Value split_gelu(Call& call, Value x) {
  const Values halves = ops::split_evenly(call.builder, plus_term(call.builder, x, call.input(1)), 2, -1);
  return ops::multiply(call.builder, halves[0], ops::gelu(call.builder, halves[1], false));
}

Value quick_gelu(Call& call, Value x) {
  Builder& builder = call.builder;
  const double alpha = call.real("alpha", 1.702);
  if (alpha == 1) return ops::silu(builder, x);
  return ops::multiply(builder, x, builder.map(Fn::sigmoid, {ops::multiply(builder, x, alpha)}));
}

Results linear_attention_gate(Call& call) {
  Builder& builder = call.builder;
  const Value x = call.input(0), rate = call.optional_input(3);
  const Value step = builder.map(Fn::softplus, {plus_term(builder, ops::widen(builder, x), call.input(1))});
  const Value decay = ops::multiply(builder, step, ops::align_to(builder, call.input(2), x.shape()));
  return Values{builder.cast(decay, x.dtype()), rate ? builder.map(Fn::sigmoid, {rate}) : Value()};
}

}  // namespace

void add_fused_layer_operators(OperatorTable& table) {
  const auto fused = [&](const std::string& name) -> auto& { return table["com.microsoft." + name]; };
  fused("FusedConv") = [conv = table.at("Conv")](Call& call) { return fused_conv(call, conv(call).data[0].tensor); };
  fused("FusedGemm") = [gemm = table.at("Gemm")](Call& call) { return fused_gemm(call, gemm(call).data[0].tensor); };
  fused("FusedMatMul") = fused("TransposeMatMul") = fused_matmul;
  fused("CausalConvWithState") = [standard = table.at("CausalConvWithState")](Call& call) {
    call.require_default("ndim", 1);
    call.require_default("state_window");
    call.require_default("channels_last");
    if (call.opset() < 29) call.require_default("dilation", 1);
    return standard(call);
  };
  fused("Trilu") = table.at("Trilu");
  fused("LinearAttentionGate") = linear_attention_gate;

  // These are given their first input as f32 or wider, and round once.
  const auto add = [&](const std::string& name, Value (*function)(Call&, Value)) {
    fused(name) = [function](Call& call) {
      return call.builder.cast(function(call, ops::widen(call.builder, call.input(0))), call.input(0).dtype());
    };
  };
  add("Gelu", [](Call& call, Value x) { return ops::gelu(call.builder, x, false); });
  add("BiasGelu",
      [](Call& call, Value x) { return ops::gelu(call.builder, plus_term(call.builder, x, call.input(1)), false); });
  add("FastGelu", [](Call& call, Value x) {
    return ops::gelu(call.builder, plus_term(call.builder, x, call.optional_input(1)), true);
  });
  add("QuickGelu", quick_gelu);
  add("BiasSplitGelu", split_gelu);
  add("BiasAdd", [](Call& call, Value x) {
    return plus_term(call.builder, plus_term(call.builder, x, call.input(1)), call.input(2));
  });
  add("GatedAdd", [](Call& call, Value x) {
    return plus_term(call.builder, x, ops::multiply(call.builder, call.input(1), call.input(2)));
  });
}

}  // namespace ingot::onnx
