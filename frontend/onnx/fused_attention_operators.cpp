// ONNX Runtime's attention for encoders and for heads that share nothing, and its rotary embeddings.
#include <algorithm>

#include "compiler/ops/attention.h"
#include "compiler/ops/creation.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/integer_products.h"
#include "compiler/ops/linear.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/quantization.h"
#include "frontend/onnx/heads.h"

namespace ingot::onnx {
namespace {

// The query, keys and values are [batch, heads, length, features]. The last two may be null.
struct Attended {
  Value query, keys, values;
  Dim past;
  Value mask, bias;
};

// True for the keys that are not padding.
Value unpadded_keys(Call& call, Value mask, const Shape& scores) {
  Builder& builder = call.builder;
  if (!is_integer(mask.dtype()) || mask.rank() < 1 || mask.rank() > 3)
    call.refuse(fmt::format("the mask {}", to_string(mask.type())));
  if (mask.rank() > 1) {
    const Value spread = ops::expand_dims(builder, mask, mask.rank() == 2 ? Ints{1, 2} : Ints{1});
    return ops::align_to(builder, ops::less(builder, 0, spread), scores);
  }
  // A vector holds where each sequence ends, and then perhaps where each starts.
  const Dim& batch = scores[0];
  const Value key = ops::positions(builder, scores[3], 3, 4);
  const auto is_before = [&](Value edges) {
    return ops::less(builder, key, per_item(builder, edges, batch, 0, 4, "lengths"));
  };
  if (mask.shape()[0] != 2 * batch) return is_before(mask);
  const Values edges = ops::split(builder, mask, {batch, batch}, 0);
  return builder.map(Fn::logical_and, {is_before(edges[0]), builder.map(Fn::logical_not, {is_before(edges[1])})});
}

// The result with its heads joined, and the scores unless they are causal.
Values attend(Call& call, const Attended& layer) {
  Builder& builder = call.builder;
  const Shape& shape = layer.query.shape();
  const std::string what = "the keys and values must fit the query";
  const Dim total = layer.keys.shape()[2];
  const Value keys = ops::with_shape(builder, layer.keys, {shape[0], shape[1], total, shape[3]}, what);
  const Value values =
      ops::with_shape(builder, layer.values, {shape[0], shape[1], total, layer.values.shape()[3]}, what);
  Value scores = ops::attention_scores(builder, layer.query, keys, nonzero_scale(call));
  // Padding only lowers a score, so a query that has nothing else still sees it.
  const Value lowered = builder.scalar(scores.dtype(), call.real("mask_filter_value", -10000));
  Value added = layer.mask ? ops::where(builder, unpadded_keys(call, layer.mask, scores.shape()), 0, lowered) : Value();
  if (layer.bias) {
    expect_rank(layer.bias, 4, "attention_bias");
    const Value bias = ops::align_to(builder, builder.cast(layer.bias, scores.dtype()), scores.shape());
    added = added ? ops::add(builder, added, bias) : bias;
  }
  if (added) scores = ops::mask_scores(builder, scores, added);
  const bool is_causal = call.flag("unidirectional");
  if (is_causal) {
    builder.require_equal(total, layer.past + shape[2], "unidirectional attention needs one new key for each query");
    scores = ops::mask_future(builder, scores, builder.size(layer.past));
  }
  const Value weights = ops::attention_weights(builder, scores);
  const Value result =
      builder.cast(ops::grouped_matmul(builder, weights, ops::widen(builder, values)), layer.query.dtype());
  return {join_heads(builder, ops::swapaxes(builder, result, 1, 2)),
          is_causal ? Value() : builder.cast(scores, result.dtype())};
}

Value by_head(Call& call, Value x, std::string_view role) {
  return ops::swapaxes(call.builder, split_heads(call.builder, x, call.integer("num_heads"), role), 1, 2);
}

Results multi_head_attention(Call& call) {
  Builder& builder = call.builder;
  if (call.input(0).rank() == 5 || call.input(1).rank() == 5) call.refuse("packed keys and values");
  Values parts = {call.input(0), call.input(1), call.input(2)};
  expect_rank(parts[0], 3, "query");
  // Keys and values that come by head are from a cache, and so have their bias already.
  const bool is_cached = parts[1].rank() == 4;
  for (const Value x : {parts[1], parts[2]}) expect_rank(x, is_cached ? 4 : 3, "keys and values");
  const Dim width = parts[0].shape()[2];
  const Dim value_width = parts[2].shape().back() * (is_cached ? parts[2].shape()[1] : 1);
  Values biases;
  if (const Value bias = call.optional_input(3)) {
    const Value whole = ops::with_shape(builder, bias, {2 * width + value_width}, "the bias must fit the inputs");
    biases = ops::split(builder, whole, {width, width, value_width}, 0);
  }
  for (std::size_t i = 0; i < (is_cached ? 1 : 3); ++i) {
    if (!biases.empty()) parts[i] = ops::add(builder, parts[i], ops::align_to(builder, biases[i], parts[i].shape()));
    parts[i] = by_head(call, parts[i], "input");
  }
  Attended layer{parts[0], parts[1], parts[2], 0, call.optional_input(4), call.optional_input(5)};
  if (call.optional_input(6) || call.optional_input(7)) {
    if (is_cached) call.refuse("both a past and keys of 4 axes");
    layer.keys = ops::concatenate(builder, {call.input(6), layer.keys}, 2);
    layer.values = ops::concatenate(builder, {call.input(7), layer.values}, 2);
    layer.past = call.input(6).shape()[2];
  }
  const Values results = attend(call, layer);
  if (is_cached) return Values{results[0], {}, {}, results[1]};
  return Values{results[0], layer.keys, layer.values, results[1]};
}

// `projected` holds the queries, keys and values side by side, and `past` is the keys stacked on the values.
Results self_attention(Call& call, Value projected, Value mask, Value past, Value bias) {
  Builder& builder = call.builder;
  call.require_default("do_rotary");
  call.require_default("past_present_share_buffer");
  call.ignore({"rotary_embedding_dim"});
  expect_rank(projected, 3, "input");
  const Ints widths = call.integers("qkv_hidden_sizes");
  if (!widths.empty() && widths.size() != 3) fail("qkv_hidden_sizes needs 3 entries, not {}", widths.size());
  Values parts = widths.empty() ? ops::split_evenly(builder, projected, 3, 2)
                                : ops::split(builder, projected, to_shape(widths), 2);
  for (Value& part : parts) part = by_head(call, part, "projection");
  Attended layer{parts[0], parts[1], parts[2], 0, mask, bias};
  Value present;
  if (past || parts[1].shape() == parts[2].shape()) present = ops::stack(builder, {parts[1], parts[2]}, 0);
  if (past) {
    present = ops::concatenate(builder, {past, present}, 3);
    const auto half = [&](int which) { return ops::squeeze(builder, ops::narrow(builder, present, 0, which, 1), {0}); };
    layer.keys = half(0);
    layer.values = half(1);
    layer.past = past.shape()[3];
  }
  return Values{attend(call, layer)[0], present};
}

Results projected_attention(Call& call) {
  Builder& builder = call.builder;
  expect_rank(call.input(1), 2, "weights");
  Value projected = ops::matmul(builder, call.input(0), call.input(1));
  if (const Value bias = call.optional_input(2))
    projected = ops::add(builder, projected, ops::align_to(builder, bias, projected.shape()));
  return self_attention(call, projected, call.optional_input(3), call.optional_input(4), call.optional_input(5));
}

Results quantized_attention(Call& call) {
  Builder& builder = call.builder;
  expect_rank(call.input(1), 2, "weights");
  const auto per_column = [&](Value x) { return x && element_count(x.shape()) == 1 ? builder.reshape(x, {}) : x; };
  const ops::Offset x{call.input(0), call.scalar_input(6)}, weights{call.input(1), per_column(call.optional_input(7))};
  const Value input_scale = builder.cast(builder.reshape(call.input(3), {}), DType::f32);
  const Value scale = ops::multiply(builder, input_scale, builder.cast(per_column(call.input(4)), DType::f32));
  const Value product = ops::scaled_sums(builder, ops::integer_matmul(builder, x, weights), scale);
  const Value bias = ops::align_to(builder, builder.cast(call.input(2), DType::f32), product.shape());
  const Value projected = builder.cast(ops::add(builder, product, bias), call.input(2).dtype());
  return self_attention(call, projected, call.optional_input(5), call.optional_input(8), {});
}

// Rotates input 0 by the tables in inputs 2 and 3. `rows` picks [batch, length, pairs] of one.
Value rotate_by_tables(Call& call, const std::function<Value(Value table, const Shape& tokens)>& rows) {
  Builder& builder = call.builder;
  call.require_default("is_packed_batching");
  if (call.real("scale", 1) != 1) call.refuse("a scale");
  Value x = call.input(0);
  const bool is_joined = x.rank() == 3;
  if (!is_joined) expect_rank(x, 4, "input");
  for (const std::size_t index : {2, 3}) expect_rank(call.input(index), 2, "cache of cosines or sines");
  const Dim rotated = 2 * call.input(2).shape()[1];
  const std::int64_t written = call.integer("rotary_embedding_dim", 0), heads = call.integer("num_heads", 0);
  if (is_joined && (heads != 0 || written != 0)) x = split_heads(builder, x, heads, "input");
  if (x.rank() == 3) x = builder.reshape(x, {x.shape()[0], x.shape()[1], floor_divide(x.shape()[2], rotated), rotated});
  builder.require_equal(rotated, written != 0 ? written : x.shape()[3],
                        "the caches must have a column for each pair that is rotated");
  const Shape tokens = {x.shape()[0], x.shape()[is_joined ? 1 : 2]};
  const auto factors = [&](Value table) { return ops::expand_dims(builder, rows(table, tokens), {is_joined ? 2 : 1}); };
  const Value cos = factors(call.input(2)), sin = factors(call.input(3));
  return builder.reshape(ops::rotary_embedding(builder, x, cos, sin, call.flag("interleaved")), call.input(0).shape());
}

Results fused_rotary_embedding(Call& call) {
  Builder& builder = call.builder;
  const Value given = builder.cast(call.input(1), DType::i64);
  return rotate_by_tables(call, [&](Value table, const Shape& tokens) {
    if (given.rank() == 2)
      return rows_at(builder, table, ops::with_shape(builder, given, tokens, "position_ids must fit the input"));
    return rows_at(builder, table,
                   ops::add(builder, builder.reshape(given, {}), ops::positions(builder, tokens[1], 1, 2)));
  });
}

// A token has a place in time, height and width, and each pair of features follows one of the three.
Results multimodal_rotary_embedding(Call& call) {
  Builder& builder = call.builder;
  const Ints sections = call.integers("mrope_section");
  const std::int64_t layout = call.integer("mrope_layout", 0);
  if (layout != 0 && layout != 1) call.refuse(fmt::format("mrope_layout={}", layout));
  if (sections.size() != 3 || std::ranges::min(sections) < 0 || std::ranges::max(sections) > kLargestSize)
    fail("mrope_section needs 3 sizes");
  return rotate_by_tables(call, [&](Value table, const Shape& tokens) {
    const Dim& pairs = table.shape()[1];
    builder.require_equal(pairs, sections[0] + sections[1] + sections[2], "mrope_section must add up to the pairs");
    const Value given =
        ops::with_shape(builder, call.input(1), {3, tokens[0], tokens[1]}, "position_ids must fit the input");
    const auto rows = [&](int which) {
      return rows_at(builder, table, builder.reshape(ops::narrow(builder, given, 0, which, 1), tokens));
    };
    const Value pair = ops::positions(builder, pairs, 2, 3);
    const auto is_from = [&](std::int64_t first) { return ops::less(builder, builder.size(first - 1), pair); };
    Value result = rows(0);
    for (const int which : {1, 2}) {
      Value chosen = is_from(which == 1 ? sections[0] : sections[0] + sections[1]);
      if (layout == 1) {
        const Value in_turn = ops::equal(builder, ops::elementwise(builder, Fn::remainder, {pair, 3}), which);
        chosen = builder.map(Fn::logical_and, {in_turn, ops::less(builder, pair, builder.size(3 * sections[which]))});
      }
      result = ops::where(builder, chosen, rows(which), result);
    }
    return result;
  });
}

}  // namespace

void add_fused_attention_operators(OperatorTable& table) {
  table["com.microsoft.Attention"] = projected_attention;
  table["com.microsoft.QAttention"] = quantized_attention;
  table["com.microsoft.MultiHeadAttention"] = multi_head_attention;
  table["com.microsoft.RotaryEmbedding"] = fused_rotary_embedding;
  table["com.microsoft.MRotaryEmbedding"] = multimodal_rotary_embedding;
  table["com.microsoft.LinearAttention"] = [standard = table.at("LinearAttention")](Call& call) {
    call.require_default("state_window");
    return standard(call);
  };
}

}  // namespace ingot::onnx
