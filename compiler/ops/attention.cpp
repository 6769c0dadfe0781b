#include "compiler/ops/attention.h"

#include <cmath>
#include <limits>

#include "compiler/ops/creation.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/linear.h"
#include "compiler/ops/lookup.h"
#include "compiler/ops/loops.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/reduction.h"
#include "compiler/ops/table.h"
#include "compiler/support/shape_error.h"

namespace ingot::ops {
namespace {

constexpr double kHidden = -std::numeric_limits<double>::infinity();

Value apply_scale(Builder& builder, Value x, const Dim& features, std::optional<double> scale) {
  if (!scale && features.is_constant()) scale = 1 / std::sqrt(static_cast<double>(features.value()));
  if (scale) return *scale == 1 ? x : multiply(builder, x, *scale);
  return multiply(builder, x, divide(builder, 1, builder.map(Fn::sqrt, {size_as(builder, features, x.dtype())})));
}

Value fitted(Builder& builder, Value x, const Shape& shape, std::string_view role) {
  const std::string what =
      fmt::format("the {} of linear attention must be {}, not {}", role, to_string(shape), to_string(x.shape()));
  return with_shape(builder, x, shape, what);
}

// i + offset for each query i, and the position of each key.
std::pair<Value, Value> diagonal_and_keys(Builder& builder, Value scores, Value offset) {
  const int rank = scores.rank();
  // Narrow positions fill a vector as f32 elements do. No matrix of scores with longer sides would fit in memory.
  const auto along = [&](int axis) { return positions(builder, scores.shape()[axis], axis, rank, DType::i32); };
  const Value shift = builder.cast(offset, DType::i32);
  const Value diagonal = add(builder, along(rank - 2), shift);
  return {diagonal, along(rank - 1)};
}

}  // namespace

Value grouped_matmul(Builder& builder, Value a, Value b) {
  if (a.rank() < 3 || b.rank() < 3) return matmul(builder, a, b);
  const Dim heads = a.shape()[a.rank() - 3];
  const Dim shared = b.shape()[b.rank() - 3];
  if (heads == shared || heads == 1 || shared == 1) return matmul(builder, a, b);
  builder.require_equal(modulo(heads, shared), 0,
                        fmt::format("{} heads of queries cannot share {} heads of keys and values evenly",
                                    to_string(heads), to_string(shared)));
  Shape grouped = a.shape();
  grouped.end()[-3] = floor_divide(heads, shared);
  grouped.insert(grouped.end() - 3, shared);
  const Value rows = builder.reshape(a, grouped);
  const Value product = matmul(builder, rows, expand_dims(builder, b, {-3}));
  Shape shape = product.shape();
  shape.erase(shape.end() - 4);
  shape.end()[-3] = heads;
  return builder.reshape(product, shape);
}

Value attention_scores(Builder& builder, Value query, Value key, std::optional<double> scale) {
  if (query.rank() < 2 || key.rank() < 2) {
    fail_on_shape("attention takes [..., length, features], not {} and {}", to_string(query.type()),
                  to_string(key.type()));
  }
  if (!is_float(query.dtype()) || key.dtype() != query.dtype())
    fail("attention takes floats of one type, not {} and {}", to_string(query.type()), to_string(key.type()));
  const Value queries = widen(builder, query);
  const Value product = grouped_matmul(builder, queries, swapaxes(builder, widen(builder, key), -1, -2));
  return apply_scale(builder, product, query.shape().back(), scale);
}

Value mask_scores(Builder& builder, Value scores, Value mask) {
  return mask.dtype() == DType::boolean ? where(builder, mask, scores, kHidden)
                                        : add(builder, scores, builder.cast(mask, scores.dtype()));
}

Value mask_future(Builder& builder, Value scores, Value offset) {
  const auto [limit, key] = diagonal_and_keys(builder, scores, offset);
  return where(builder, less(builder, limit, key), kHidden, scores);
}

Value mask_past(Builder& builder, Value scores, Value offset) {
  const auto [limit, key] = diagonal_and_keys(builder, scores, offset);
  return where(builder, less(builder, key, limit), kHidden, scores);
}

Value attention_weights(Builder& builder, Value scores) {
  const Value wide = widen(builder, scores);
  const Value largest = exponent_shift(builder, wide, {-1});
  const Value shift = where(builder, equal(builder, largest, kHidden), 0, largest);
  const Value weights = builder.map(Fn::exp, {subtract(builder, wide, shift)});
  // The largest score adds 1 to its row's sum, so the limit changes only the rows that have none. A maximum would halve
  // the gradient of a sum that is exactly 1.
  const Value total = sum(builder, weights, {-1});
  return builder.cast(divide(builder, weights, where(builder, less(builder, total, 1), 1, total)), scores.dtype());
}

Value rotary_embedding(Builder& builder, Value x, Value cos, Value sin, bool interleaved) {
  if (x.rank() == 0 || cos.rank() == 0) fail_on_shape("a rotary embedding takes no scalars");
  if (!is_float(x.dtype())) fail("a rotary embedding takes floats, not {}", to_string(x.type()));
  const int last = x.rank() - 1;
  const Dim features = x.shape()[last];
  const Dim pairs = cos.shape().back();
  builder.require_less_equal(
      2 * pairs, features, fmt::format("{} has too few features for {} pairs", to_string(x.type()), to_string(pairs)));
  const Value wide = widen(builder, x);
  const Value real = narrow(builder, wide, last, 0, pairs, interleaved ? 2 : 1);
  const Value imaginary = narrow(builder, wide, last, interleaved ? 1 : pairs, pairs, interleaved ? 2 : 1);
  cos = align_to(builder, widen(builder, cos), real.shape());
  sin = align_to(builder, widen(builder, sin), real.shape());
  const auto mix = [&](Fn function, Value along, Value across) {
    const Value first = multiply(builder, along, cos);
    return builder.cast(elementwise(builder, function, {first, multiply(builder, across, sin)}), x.dtype());
  };
  Values parts = {mix(Fn::subtract, real, imaginary), mix(Fn::add, imaginary, real)};
  if (interleaved) {
    Shape shape = x.shape();
    shape[last] = 2 * pairs;
    parts = {builder.reshape(stack(builder, parts, -1), shape)};
  }
  if (features != 2 * pairs) parts.push_back(narrow(builder, x, last, 2 * pairs, features - 2 * pairs));
  return parts.size() == 1 ? parts[0] : concatenate(builder, parts, last);
}

Values linear_attention(Builder& builder, const LinearAttention& layer) {
  if (layer.query.rank() != 4 || layer.key.rank() != 4 || layer.value.rank() != 4) {
    fail_on_shape("linear attention takes [batch, length, heads, features], not {}, {} and {}",
                  to_string(layer.query.type()), to_string(layer.key.type()), to_string(layer.value.type()));
  }
  const Value query = widen(builder, layer.query);
  const Dim batch = query.shape()[0], length = query.shape()[1], query_heads = query.shape()[2];
  const Dim features = query.shape()[3], heads = layer.key.shape()[2], values = layer.value.shape()[3];
  const auto wide = [&](Value x) { return builder.cast(x, query.dtype()); };
  const Value key = fitted(builder, wide(layer.key), {batch, length, heads, features}, "key");
  const Value value = fitted(builder, wide(layer.value), {batch, length, heads, values}, "value");
  const Shape state_shape = {batch, heads, features, values};
  const auto per_step = [&](Value x, const Dim& last) {
    return fitted(builder, wide(x), {batch, length, x.shape().end()[-2], last}, "decay or rate");
  };
  const Value kept = layer.decay ? builder.map(Fn::exp, {per_step(layer.decay, layer.decay.shape().back())}) : Value();
  const Value rate = layer.rate ? per_step(layer.rate, 1) : Value();

  Values initial = {zeros(builder, {batch, length, query_heads, values}, query.dtype()),
                    layer.state ? fitted(builder, wide(layer.state), state_shape, "state")
                                : zeros(builder, state_shape, query.dtype())};
  if (layer.keeps_states) initial.push_back(zeros(builder, {batch, length, heads, features, values}, query.dtype()));
  Values results = counted_loop(builder, length, initial, [&](Value time, const Values& carried) {
    const auto row = [&](Value x) { return expand_dims(builder, take(builder, x, time, 1), {-2}); };
    const auto column = [&](Value x) { return expand_dims(builder, take(builder, x, time, 1), {-1}); };
    Value state = carried[1];
    if (kept) state = multiply(builder, state, align_to(builder, column(kept), state_shape));
    Value stored = row(value);
    if (rate) {
      stored = subtract(builder, stored, matmul(builder, row(key), state));
      stored = multiply(builder, stored, align_to(builder, row(rate), stored.shape()));
    }
    state = add(builder, state, multiply(builder, column(key), stored));
    const Value read = apply_scale(builder, grouped_matmul(builder, row(query), state), features, layer.scale);
    Values next = {scatter(builder, carried[0], builder.reshape(read, {batch, query_heads, values}), {time}, 1), state};
    if (layer.keeps_states) next.push_back(scatter(builder, carried[2], state, {time}, 1));
    return next;
  });
  for (std::size_t i = 0; i < results.size(); ++i)
    results[i] = builder.cast(results[i], (i > 0 && layer.state ? layer.state : layer.query).dtype());
  return results;
}

}  // namespace ingot::ops

namespace ingot::table {

void add_attention_operators(Table& table) {
  table.add("attention",
            "softmax(query @ key' * scale + mask) @ value, where runs of query heads may share a key's. A bool mask "
            "is true where a query may look, and a query that sees nothing gives zeros",
            {input("query"), input("key"), input("value"), optional_input("mask", Literal::own),
             defaulted("scale", Kind::real), defaulted("causal", Kind::flag, false)},
            [](Builder& builder, Inputs in, Settings at) {
              const auto scale = at.has("scale") ? std::optional(at.real("scale")) : std::nullopt;
              Value scores = ops::attention_scores(builder, in[0], in[1], scale);
              if (in[3]) scores = ops::mask_scores(builder, scores, in[3]);
              if (at.flag("causal")) scores = ops::mask_future(builder, scores, builder.size(0));
              const Value weights = ops::attention_weights(builder, scores);
              return builder.cast(ops::grouped_matmul(builder, weights, ops::widen(builder, in[2])), in[0].dtype());
            });
  table.add("rotary_embedding",
            "Rotates one pair of the first features of x for each of the last axis of cos and sin. A pair is two "
            "neighbours if interleaved, and otherwise one feature from each half",
            {input("x"), input("cos"), input("sin"), defaulted("interleaved", Kind::flag, false)},
            [](Builder& builder, Inputs in, Settings at) {
              return ops::rotary_embedding(builder, in[0], in[1], in[2], at.flag("interleaved"));
            });
}

}  // namespace ingot::table
