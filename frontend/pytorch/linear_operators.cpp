// Products and attention.
#include <algorithm>

#include "compiler/ops/attention.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/linear.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/neural.h"
#include "compiler/ops/reduction.h"
#include "frontend/pytorch/shared.h"

namespace ingot::pytorch {
namespace {

// Operands of another type than the result's are those of autocast.
Value product_of(Call& call, Key a, Key b) {
  const Value left = call.operand(a, call.dtype());
  return ops::matmul(call.builder, left, call.operand(b, call.dtype()));
}

Value linear(Call& call) {
  Builder& builder = call.builder;
  const Value x = call.operand(0, call.dtype()), weights = call.operand("weight", call.dtype());
  const Value product = ops::matmul(builder, x, weights.rank() == 2 ? builder.transpose(weights, {1, 0}) : weights);
  return call.has("bias") ? ops::add(builder, product, call.operand("bias", call.dtype())) : product;
}

// With a beta of 0, even NaN in the first argument is ignored.
Value add_product(Call& call) {
  Builder& builder = call.builder;
  Value product = product_of(call, 1, 2), term = call.operand(0, call.dtype());
  if (call.name() == "addbmm") product = ops::sum(builder, product, {0}, false);
  if (call.has("alpha")) product = ops::multiply(builder, product, call.operand("alpha", call.dtype()));
  if (call.has("beta")) term = ops::multiply(builder, term, call.operand("beta", call.dtype()));
  const bool ignores_term = call.has("beta") && !call.argument("beta").is_named() && call.real("beta") == 0;
  return ignores_term ? product : ops::add(builder, product, term);
}

Value einsum(Call& call) {
  call.ignore({"path"});
  std::string equation = call.text("equation");
  std::erase(equation, ' ');
  return ops::einsum(call.builder, equation, mapped(call.tensors("tensors"), [&](Value x) {
                       if (!x) fail("None is not a tensor");
                       return call.builder.cast(x, call.dtype());
                     }));
}

struct Attention {
  Value mask;
  bool is_causal;
  std::optional<double> scale;
  double dropout;

  explicit Attention(Call& call)
      : mask(call.optional_tensor("attn_mask")),
        is_causal(call.flag("is_causal")),
        scale(call.has("scale") ? std::optional(call.real("scale")) : std::nullopt),
        dropout(call.real("dropout_p", 0)) {
    call.ignore({"enable_gqa"});
    if (!call.trains(dropout != 0)) dropout = 0;
  }

  Value scores(Builder& builder, Value query, Value key) const {
    Value result = ops::attention_scores(builder, query, key, scale);
    if (is_causal) result = ops::mask_future(builder, result, builder.size(0));
    return mask ? ops::mask_scores(builder, result, mask) : result;
  }

  Value attend(Builder& builder, Value scores, Value value) const {
    Value weights = mask ? ops::attention_weights(builder, scores) : ops::softmax(builder, scores, {-1});
    if (dropout != 0) weights = drop_out(builder, weights, dropout, weights.shape())[0];
    return ops::grouped_matmul(builder, weights, builder.cast(value, weights.dtype()));
  }
};

Results attention(Call& call) {
  const Attention layer(call);
  const Value query = call.wide("query"), scores = layer.scores(call.builder, query, call.wide("key"));
  return Values{layer.attend(call.builder, scores, call.wide("value")),
                call.wants(1) ? ops::logsumexp(call.builder, scores, {-1}, false) : Value()};
}

Results attention_backward(Call& call) {
  call.ignore({"logsumexp"});
  const Attention layer(call);
  if (layer.dropout != 0) call.refuse("dropout");
  const Values inputs = {call.wide("query"), call.wide("key"), call.wide("value")};
  return gradients_of(call.builder, call.wide(0), inputs, [&](const Values& in) {
    return layer.attend(call.builder, layer.scores(call.builder, in[0], in[1]), in[2]);
  });
}

}  // namespace

Value softmax_or_zeros(Builder& builder, Value x, int axis) {
  return ops::moveaxis(builder, ops::attention_weights(builder, ops::moveaxis(builder, x, axis, -1)), -1, axis);
}

void add_linear_operators(OperatorTable& table) {
  table.add("linear", linear);
  table.add("matmul linalg_matmul mm bmm mv dot vdot _int_mm", [](Call& call) { return product_of(call, 0, 1); });
  table.add("addmm addmv baddbmm addbmm", add_product);
  table.add("outer ger", [](Call& call) {
    const Value column = ops::expand_dims(call.builder, call.wide(0), {-1});
    return ops::multiply(call.builder, column, call.wide(1));
  });
  table.add("einsum", einsum);
  table.add("bilinear", [](Call& call) {
    const Value sums =
        ops::einsum(call.builder, "...i,oij,...j->...o", {call.wide(0), call.wide("weight"), call.wide(1)});
    return call.has("bias") ? ops::add(call.builder, sums, call.wide("bias")) : sums;
  });
  table.add("scaled_dot_product_attention _scaled_dot_product_flash_attention_for_cpu", attention);
  table.add("_scaled_dot_product_flash_attention_for_cpu_backward", attention_backward);
}

}  // namespace ingot::pytorch
