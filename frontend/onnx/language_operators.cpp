// ONNX's operators for models of sequences: attention, its positions and caches, and the losses.
#include <limits>

#include "compiler/ops/attention.h"
#include "compiler/ops/convolution.h"
#include "compiler/ops/creation.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/linear.h"
#include "compiler/ops/lookup.h"
#include "compiler/ops/loops.h"
#include "compiler/ops/loss.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/neural.h"
#include "compiler/ops/reduction.h"
#include "compiler/support/shape_error.h"
#include "frontend/onnx/heads.h"

namespace ingot::onnx {
namespace {

// An input of attention as [batch, heads, length, features], whichever way it is given.
Value heads_first(Call& call, std::size_t index, std::string_view attribute, std::string_view role) {
  Builder& builder = call.builder;
  const Value x = call.input(index);
  if (call.input(0).rank() == 3)
    return ops::swapaxes(builder, split_heads(builder, x, call.integer(attribute), role), 1, 2);
  expect_rank(x, 4, role);
  const std::int64_t heads = call.integer(attribute, 0);
  return heads == 0 ? x : ops::with_size(builder, x, 1, heads, fmt::format("the {} does not fit {}", role, attribute));
}

// Keys or values with the batch of the queries, so that nothing is left to broadcast at run time.
Value for_queries(Builder& builder, Value x, Value query) {
  return ops::with_size(builder, x, 0, query.shape()[0], "the queries, keys and values must have one batch size");
}

std::optional<double> scale_of(Call& call) {
  return call.has("scale") ? std::optional(call.real("scale")) : std::nullopt;
}

// The type that the softmax is taken in. Asking for that of the inputs does not make it narrower than f32.
DType softmax_type(Call& call, Value scores) {
  const DType dtype = call.dtype("softmax_precision", scores.dtype());
  if (!is_float(dtype)) fail("softmax_precision must be a type of floats, not {}", name_of(dtype));
  return dtype;
}

// From opset 24, a mask may stop short of the last keys, which hides them.
Value fit_mask(Call& call, Value mask, const Shape& scores) {
  Builder& builder = call.builder;
  if (call.opset() >= 24 && mask.rank() > 0 && mask.shape().back() != scores.back()) {
    Shape missing(mask.rank(), 0);
    missing.back() = scores.back() - mask.shape().back();
    builder.require_less_equal(
        0, missing.back(),
        fmt::format("the mask {} is longer than the {} keys", to_string(mask.type()), to_string(scores.back())));
    if (is_integer(mask.dtype())) mask = builder.cast(mask, DType::f64);
    const double hidden = mask.dtype() == DType::boolean ? 0 : -std::numeric_limits<double>::infinity();
    mask = builder.add(op::Pad{Shape(mask.rank(), 0), missing}, {mask, builder.scalar(mask.dtype(), hidden)});
  }
  return ops::align_to(builder, mask, scores);
}

// Hides what the mask, the padding of the keys, the window and causality each hide.
Value hide_keys(Call& call, Value scores, const Dim& past) {
  Builder& builder = call.builder;
  const Shape shape = scores.shape();
  if (const Value mask = call.optional_input(3))
    scores = ops::mask_scores(builder, scores, fit_mask(call, mask, shape));
  Value offset = builder.size(past);
  if (const Value given = call.opset() >= 24 ? call.optional_input(6) : Value()) {
    if (call.optional_input(4)) fail("nonpad_kv_seqlen cannot be used together with past_key");
    const Value lengths = per_item(builder, given, shape[0], 0, 4, "lengths");
    scores = ops::mask_scores(builder, scores, ops::less(builder, ops::positions(builder, shape[3], 3, 4), lengths));
    // The queries are the last of the keys that are not padding.
    offset = ops::subtract(builder, lengths, builder.size(shape[2]));
  }
  for (const bool is_left : {true, false}) {
    const char* name = is_left ? "left_window_size" : "right_window_size";
    const std::int64_t reach = call.opset() >= 25 ? call.integer(name, -1) : -1;
    if (reach < -1) fail("{} cannot be {}", name, reach);
    // Positions are i32, and no window this wide hides a key.
    if (reach == -1 || reach >= 1 << 30) continue;
    const Value edge = ops::add(builder, offset, builder.size(is_left ? -reach : reach));
    scores = is_left ? ops::mask_past(builder, scores, edge) : ops::mask_future(builder, scores, edge);
  }
  return call.flag("is_causal") ? ops::mask_future(builder, scores, offset) : scores;
}

Results attention(Call& call) {
  Builder& builder = call.builder;
  const Value query = heads_first(call, 0, "q_num_heads", "query");
  Value key = heads_first(call, 1, "kv_num_heads", "key");
  Value value = heads_first(call, 2, "kv_num_heads", "value");
  const Value past_key = call.optional_input(4);
  const Value past_value = call.optional_input(5);
  if (bool(past_key) != bool(past_value)) fail("past_key and past_value must be given together");
  if (past_key) {
    key = ops::concatenate(builder, {past_key, key}, 2);
    value = ops::concatenate(builder, {past_value, value}, 2);
  }

  // The scores after each step, of which qk_matmul_output_mode picks one.
  Values stages = {ops::attention_scores(builder, query, for_queries(builder, key, query), scale_of(call))};
  Value capped = stages.back();
  if (const double cap = call.real("softcap", 0); cap != 0)
    capped = ops::multiply(builder, builder.map(Fn::tanh, {ops::multiply(builder, capped, 1 / cap)}), cap);
  stages.push_back(capped);
  stages.push_back(hide_keys(call, capped, past_key ? past_key.shape()[2] : 0));
  const DType precision = softmax_type(call, capped);
  const Value scores = precision == query.dtype() ? stages.back() : builder.cast(stages.back(), precision);
  stages.push_back(builder.cast(ops::attention_weights(builder, scores), capped.dtype()));

  const Value values = builder.cast(for_queries(builder, value, query), capped.dtype());
  Value result = builder.cast(ops::grouped_matmul(builder, stages.back(), values), query.dtype());
  if (call.input(0).rank() == 3) result = join_heads(builder, ops::swapaxes(builder, result, 1, 2));
  const std::int64_t mode = call.integer("qk_matmul_output_mode", 0);
  if (mode < 0 || mode >= std::ssize(stages)) call.refuse(fmt::format("qk_matmul_output_mode={}", mode));
  return Values{result, key, value, builder.cast(stages[mode], query.dtype())};
}

Results flex_attention(Call& call) {
  Builder& builder = call.builder;
  for (std::size_t i = 0; i < 3; ++i) expect_rank(call.input(i), 4, "query, key or value");
  const Value query = call.input(0);
  const auto modify = [&](std::string_view attribute, Value x) {
    if (!call.has(attribute)) return x;
    const Values results = call.import_graph(call.graph(attribute), {x});
    const std::string what = fmt::format("{} must give one tensor of the type {}", attribute, to_string(x.type()));
    if (results.size() != 1 || results[0].dtype() != x.dtype() || results[0].rank() != x.rank()) throw Error(what);
    Value result = results[0];
    for (int axis = 0; axis < x.rank(); ++axis) result = ops::with_size(builder, result, axis, x.shape()[axis], what);
    return result;
  };
  const Value product =
      ops::attention_scores(builder, query, for_queries(builder, call.input(1), query), scale_of(call));
  const Value scores = modify("score_mod", builder.cast(product, softmax_type(call, product)));
  const Value weights = ops::widen(builder, modify("prob_mod", ops::softmax(builder, scores, {-1})));
  const Value values = builder.cast(for_queries(builder, call.input(2), query), weights.dtype());
  return builder.cast(ops::grouped_matmul(builder, weights, values), query.dtype());
}

Results linear_attention(Call& call) {
  Builder& builder = call.builder;
  call.ignore({"chunk_size"});
  const std::string rule = call.choice("update_rule", {"gated_delta", "linear", "gated", "delta"});
  const std::int64_t query_heads = call.integer("q_num_heads"), key_heads = call.integer("kv_num_heads");
  const std::int64_t value_heads = call.opset() >= 29 ? call.integer("v_num_heads", 0) : 0;
  const std::int64_t heads = value_heads != 0 ? value_heads : key_heads;
  ops::LinearAttention layer{split_heads(builder, call.input(0), query_heads, "query"),
                             split_heads(builder, call.input(1), key_heads, "key"),
                             split_heads(builder, call.input(2), heads, "value"), call.optional_input(3)};
  if (query_heads % key_heads != 0) fail("q_num_heads must be a multiple of kv_num_heads");
  if (value_heads != 0) {
    if (query_heads != key_heads || value_heads % key_heads != 0)
      fail("v_num_heads must be a multiple of kv_num_heads, which must equal q_num_heads");
    for (Value* x : {&layer.query, &layer.key}) *x = ops::repeat(builder, *x, value_heads / key_heads, 2);
  }
  layer.keeps_states = call.opset() >= 29 && call.output_count() > 2;
  if (rule.starts_with("gated")) layer.decay = split_heads(builder, call.input(4), heads, "decay");
  if (rule.ends_with("delta")) {
    expect_rank(call.input(5), 3, "beta");
    layer.rate = ops::expand_dims(builder, call.input(5), {-1});
  }
  if (const double scale = call.real("scale", 0); scale != 0) layer.scale = scale;
  Values results = ops::linear_attention(builder, layer);
  results[0] = join_heads(builder, results[0]);
  return results;
}

Results rotary_embedding(Call& call) {
  Builder& builder = call.builder;
  const bool packed = call.input(0).rank() == 3;
  const Value x = packed ? split_heads(builder, call.input(0), call.integer("num_heads"), "input")
                         : heads_first(call, 0, "num_heads", "input");
  const std::int64_t written = call.integer("rotary_embedding_dim", 0);
  if (written < 0) fail("rotary_embedding_dim cannot be {}", written);
  const Dim rotated = written == 0 ? x.shape()[3] : written;
  builder.require_equal(modulo(rotated, 2), 0, fmt::format("cannot rotate {} features in pairs", to_string(rotated)));
  const Dim pairs = floor_divide(rotated, 2);
  const Value places = call.optional_input(3);
  if (places) expect_rank(places, 2, "position_ids");
  const auto factors = [&](Value cache) {
    expect_rank(cache, places ? 2 : 3, "cache of cosines or sines");
    builder.require_less_equal(
        pairs, cache.shape().back(),
        fmt::format("the cache {} is too narrow for {} pairs", to_string(cache.type()), to_string(pairs)));
    cache = ops::narrow(builder, cache, cache.rank() - 1, 0, pairs);
    return ops::expand_dims(builder, places ? ops::take(builder, cache, places, 0) : cache, {packed ? 2 : 1});
  };
  const Value cos = factors(call.input(1));
  const Value result = ops::rotary_embedding(builder, x, cos, factors(call.input(2)), call.flag("interleaved"));
  return builder.reshape(result, call.input(0).shape());
}

Results causal_conv_with_state(Call& call) {
  Builder& builder = call.builder;
  const Value x = call.input(0);
  const Value weights = call.input(1);
  expect_rank(x, 3, "input");
  expect_rank(weights, 3, "weight");
  const Dim channels = weights.shape()[0];
  if (!channels.is_constant())
    call.importer.blame(Shape{channels}, Error("the channels of CausalConvWithState must be known when compiling"));
  const std::int64_t dilation = call.opset() >= 29 ? call.integer("dilation", 1) : 1;
  if (dilation < 1) fail("the dilation cannot be {}", dilation);
  const Dim history = (weights.shape()[2] - 1) * dilation;
  builder.require_less_equal(0, history, "the window of a convolution cannot be empty");
  Value past = call.optional_input(3);
  if (past) {
    expect_rank(past, 3, "past state");
    past = ops::with_size(builder, past, 2, history, "the past state must be one shorter than the window");
  }
  const Value joined =
      past ? ops::concatenate(builder, {past, x}, 2) : ops::pad(builder, x, {0, 0, history}, {0, 0, 0});
  const auto wide = [&](Value tensor) { return tensor ? ops::widen(builder, tensor) : tensor; };
  const Values operands = {wide(joined), wide(weights), wide(call.optional_input(2))};
  // The input may be empty, and a convolution needs room for one window.
  const Dim lack = 1 - min(x.shape()[2], 1);
  const Value filled = ops::pad(builder, operands[0], {0, 0, 0}, {0, 0, lack});
  Value result = ops::conv(builder, filled, operands[1], operands[2], {.dilations = {dilation}}, channels.value());
  result = ops::narrow(builder, result, 2, 0, x.shape()[2]);
  if (call.choice("activation", {"none", "silu", "swish"}) != "none") result = ops::silu(builder, result);
  return Values{builder.cast(result, x.dtype()), ops::narrow(builder, joined, 2, x.shape()[2], history)};
}

// One product for each group, of the rows that choose it.
Results grouped_matmul(Call& call) {
  Builder& builder = call.builder;
  const Value x = call.input(0), bias = call.optional_input(3);
  expect_rank(x, 2, "input");
  expect_rank(call.input(1), 3, "weights");
  expect_rank(call.input(2), 2, "group indices");
  const Value weights = call.flag("transB") ? ops::swapaxes(builder, call.input(1), 1, 2) : call.input(1);
  const Value chosen = ops::with_size(builder, call.input(2), 0, x.shape()[0], "each row needs its group indices");
  const Dim groups = weights.shape()[0], choices = chosen.shape()[1], columns = weights.shape()[2];
  const Value flat = builder.cast(ops::flatten(builder, chosen), DType::i64);
  const Value known = ops::equal(builder, flat, ops::clip(builder, flat, builder.size(0), builder.size(groups - 1)));
  builder.add_node(op::Assert{"a group index is out of range"},
                   {ops::reduce(builder, Fn::logical_and, known, {0}, false)});
  const Value none = ops::zeros(builder, {flat.shape()[0], columns}, x.dtype());
  const Values rows = ops::counted_loop(builder, groups, {none}, [&](Value group, const Values& carried) {
    const auto own = [&](Value all) { return ops::widen(builder, ops::take(builder, all, group, 0)); };
    const Value places = ops::nonzero(builder, ops::equal(builder, flat, group), call.name())[0];
    const Value inputs = ops::take(builder, x, builder.map(Fn::floor_divide, {places, builder.size(choices)}), 0);
    Value product = ops::matmul(builder, ops::widen(builder, inputs), own(weights));
    if (bias) product = ops::add(builder, product, ops::align_to(builder, own(bias), product.shape()));
    return Values{ops::scatter(builder, carried[0], builder.cast(product, x.dtype()), {places}, 0)};
  });
  return builder.reshape(rows[0], {x.shape()[0], choices, columns});
}

Results tensor_scatter(Call& call) {
  Builder& builder = call.builder;
  const Value cache = call.input(0);
  Value update = call.input(1);
  const int along = ops::normalize_axis(call.integer("axis", -2), cache.rank());
  if (along == 0) fail("the axis cannot be that of the batch");
  const std::string what =
      fmt::format("the update {} does not fit the cache {}", to_string(update.type()), to_string(cache.type()));
  if (update.rank() != cache.rank()) throw ShapeError(what);
  for (int axis = 0; axis < cache.rank(); ++axis) {
    if (axis != along) update = ops::with_size(builder, update, axis, cache.shape()[axis], what);
  }
  builder.require_less_equal(update.shape()[along], cache.shape()[along], what);

  Values indices;
  for (int axis = 0; axis <= along; ++axis)
    indices.push_back(ops::positions(builder, update.shape()[axis], axis, along + 1));
  const bool circular = call.choice("mode", {"linear", "circular"}) == "circular";
  if (const Value given = call.optional_input(2)) {
    const Value room = builder.size(cache.shape()[along]);
    const Value start = per_item(builder, given, cache.shape()[0], 0, along + 1, "write indices");
    const Value place = ops::add(builder, indices.back(), start);
    // A negative place must fail, not count from the end.
    indices.back() = circular ? builder.map(Fn::remainder, {place, room})
                              : ops::where(builder, ops::less(builder, place, 0), room, place);
  }
  return ops::scatter(builder, cache, update, indices, 0);
}

Results reverse_sequence(Call& call) {
  Builder& builder = call.builder;
  const Value x = call.input(0);
  const std::int64_t batch_axis = call.integer("batch_axis", 1);
  const std::int64_t time_axis = call.integer("time_axis", 0);
  if (std::min(batch_axis, time_axis) != 0 || std::max(batch_axis, time_axis) != 1)
    fail("batch_axis and time_axis must be 0 and 1, in either order");
  if (x.rank() < 2) fail_on_shape("expected a batch of sequences, not {}", to_string(x.type()));
  const Dim batch = x.shape()[batch_axis];
  const Value lengths = per_item(builder, call.input(1), batch, batch_axis, 2, "lengths");
  const Value time = ops::positions(builder, x.shape()[time_axis], time_axis, 2);
  const Value mirrored = ops::subtract(builder, ops::subtract(builder, lengths, 1), time);
  const Value source = ops::where(builder, ops::less(builder, time, lengths), mirrored, time);
  const Value past_the_end = builder.size(x.shape()[time_axis]);
  Values indices(2);
  // A negative length fails the call, as one that is too large does.
  indices[time_axis] = ops::where(builder, ops::less(builder, lengths, 0), past_the_end, source);
  indices[batch_axis] = ops::positions(builder, batch, batch_axis, 2);
  return ops::gather(builder, x, indices, 0);
}

Value loss(Call& call, Value log_probabilities) {
  const auto ignored = call.has("ignore_index") ? std::optional(call.integer("ignore_index")) : std::nullopt;
  const Value result = ops::nll_loss(call.builder, log_probabilities, call.input(1), call.optional_input(2), ignored,
                                     call.choice("reduction", {"mean", "none", "sum"}));
  return call.builder.cast(result, call.input(0).dtype());
}

Results softmax_cross_entropy(Call& call) {
  const Value log_probabilities = ops::log_softmax(call.builder, ops::widen(call.builder, call.input(0)), {1});
  return Values{loss(call, log_probabilities), call.builder.cast(log_probabilities, call.input(0).dtype())};
}

}  // namespace

void add_language_operators(OperatorTable& table) {
  table["Attention"] = attention;
  table["ai.onnx.preview.FlexAttention"] = flex_attention;
  table["LinearAttention"] = linear_attention;
  table["RotaryEmbedding"] = rotary_embedding;
  table["CausalConvWithState"] = causal_conv_with_state;
  table["GroupedMatMul"] = grouped_matmul;
  table["TensorScatter"] = tensor_scatter;
  table["ReverseSequence"] = reverse_sequence;
  table["NegativeLogLikelihoodLoss"] = [](Call& call) { return loss(call, call.input(0)); };
  table["SoftmaxCrossEntropyLoss"] = softmax_cross_entropy;
}

}  // namespace ingot::onnx
