// ONNX Runtime's normalisations, most of which first add up their input.
#include "compiler/ops/creation.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/neural.h"
#include "compiler/ops/quantization.h"
#include "compiler/ops/reduction.h"
#include "frontend/onnx/heads.h"

namespace ingot::onnx {
namespace {

constexpr double kFusedEpsilon = 1e-12;

// The statistics, which only ONNX Runtime's training reads, are left out.
Results skip_normalization(Call& call, bool is_simplified) {
  Builder& builder = call.builder;
  const Value x = call.input(0);
  Value sum = ops::widen(builder, x);
  for (const Value term : {call.input(1), call.optional_input(is_simplified ? 3 : 4)}) {
    if (term) sum = ops::add(builder, sum, ops::align_to(builder, ops::widen(builder, term), x.shape()));
  }
  const double epsilon = call.real("epsilon", kFusedEpsilon);
  const Value result = is_simplified
                           ? ops::rms_norm(builder, sum, call.input(2), -1, epsilon)
                           : ops::layer_norm(builder, sum, call.input(2), call.optional_input(3), -1, epsilon).result;
  return Values{builder.cast(result, x.dtype()), {}, {}, builder.cast(sum, x.dtype())};
}

Results embed_normalization(Call& call, bool is_quantized) {
  Builder& builder = call.builder;
  const Value words = call.input(0);
  expect_rank(words, 2, "input_ids");
  const Shape& tokens = words.shape();
  // Inputs 2 to 6 have their scales from 8 on, and their zero points from 13.
  const auto real = [&](Value x, std::size_t index) {
    if (!is_quantized) return ops::widen(builder, x);
    return ops::dequantize(builder, x, builder.reshape(call.input(index + 6), {}), call.scalar_input(index + 11));
  };
  const auto embedded = [&](std::size_t index, Value ids) {
    return real(rows_at(builder, call.input(index), ops::align_to(builder, ids, tokens)), index);
  };
  const Value places = is_quantized ? Value() : call.optional_input(8);
  Value sum = embedded(2, words);
  sum = ops::add(builder, sum, places ? embedded(3, places) : real(rows_from(builder, call.input(3), 0, tokens[1]), 3));
  if (call.optional_input(1) || call.optional_input(4)) sum = ops::add(builder, sum, embedded(4, call.input(1)));
  const Value scale = real(call.input(5), 5), bias = real(call.input(6), 6);
  const Value result = ops::layer_norm(builder, sum, scale, bias, -1, call.real("epsilon", kFusedEpsilon)).result;

  call.ignore({"mask_index_type"});
  Value lengths = ops::zeros(builder, {tokens[0]}, DType::i32);
  if (const Value mask = call.optional_input(7)) {
    const Value ones = ops::equal(builder, ops::with_shape(builder, mask, tokens, "the mask must fit input_ids"), 1);
    lengths = ops::sum(builder, builder.cast(ones, DType::i32), {1}, false);
  }
  const DType dtype = call.input(is_quantized ? 8 : 2).dtype();
  return Values{builder.cast(result, dtype), lengths, builder.cast(sum, dtype)};
}

Results gated_rms_norm(Call& call) {
  Builder& builder = call.builder;
  const Value x = call.input(0), scale = call.input(1);
  expect_rank(scale, 1, "scale");
  if (x.rank() == 0) fail("the input cannot be a scalar");
  Shape groups = x.shape();
  groups.back() = floor_divide(groups.back(), scale.shape()[0]);
  groups.push_back(scale.shape()[0]);
  const Value rows = builder.reshape(ops::widen(builder, x), groups);
  const Value normal = builder.reshape(ops::rms_norm(builder, rows, scale, -1, call.real("epsilon", 1e-5)), x.shape());
  const Value gate =
      ops::widen(builder, ops::with_shape(builder, call.input(2), x.shape(), "the gate must fit the input"));
  const bool is_sigmoid = call.choice("activation", {"silu", "swish", "sigmoid"}) == "sigmoid";
  const Value factor = is_sigmoid ? builder.map(Fn::sigmoid, {gate}) : ops::silu(builder, gate);
  return builder.cast(ops::multiply(builder, normal, factor), x.dtype());
}

}  // namespace

void add_fused_norm_operators(OperatorTable& table) {
  table["SimplifiedLayerNormalization"] = table.at("RMSNormalization");
  table["com.microsoft.SkipLayerNormalization"] = [](Call& call) { return skip_normalization(call, false); };
  table["com.microsoft.SkipSimplifiedLayerNormalization"] = [](Call& call) { return skip_normalization(call, true); };
  table["com.microsoft.EmbedLayerNormalization"] = [](Call& call) { return embed_normalization(call, false); };
  table["com.microsoft.QEmbedLayerNormalization"] = [](Call& call) { return embed_normalization(call, true); };
  table["com.microsoft.GatedRMSNorm"] = gated_rms_norm;
}

}  // namespace ingot::onnx
