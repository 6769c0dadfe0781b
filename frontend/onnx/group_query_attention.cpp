// ONNX Runtime's GroupQueryAttention: a decoder's attention, with its positions and its cache.
#include "compiler/ops/attention.h"
#include "compiler/ops/creation.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/lookup.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/neural.h"
#include "compiler/ops/quantization.h"
#include "compiler/ops/reduction.h"
#include "frontend/common/derived_inputs.h"
#include "frontend/common/uniform_size.h"
#include "frontend/onnx/heads.h"

namespace ingot::onnx {
namespace {

class GroupQuery {
 public:
  explicit GroupQuery(Call& call)
      : call_(call), builder_(call.builder), heads_(call.integer("num_heads")), shared_(call.integer("kv_num_heads")) {
    call.require_default("qk_output");
    if (shared_ < 1 || heads_ < shared_ || heads_ % shared_ != 0 || heads_ > kLargestSize)
      fail("num_heads must be a multiple of kv_num_heads");
    if (bool(call.optional_input(3)) != bool(call.optional_input(4)))
      fail("past_key and past_value must be given together");
    read_projections();
    window_ = call.integer("local_window_size", -1);
    if (window_ != -1 && (window_ < 1 || !call.flag("causal", true)))
      call.refuse(fmt::format("local_window_size={}", window_));
    // A cache that is state, and has room to grow, need not drop anything.
    if (call.flag("sliding_window_cache") && !is_growing(call.input(3))) {
      read_sliding_lengths();
    } else {
      read_lengths();
    }
  }

  Values build() {
    const DType dtype = query_.dtype();
    normalize();
    if (call_.flag("do_rotary")) rotate();
    call_.ignore({"rotary_interleaved"});
    for (const std::size_t table : {7, 8, 9}) call_.optional_input(table);

    const Value key_scale = cache_scale("k_quant_type", 12), value_scale = cache_scale("v_quant_type", 13);
    const Value keys = extended(call_.optional_input(3), key_, key_scale);
    const Value values = extended(call_.optional_input(4), value_, value_scale);
    // The scales stay off the cache, so that the products can read it as it is stored.
    const Value query = scaled_by_head(ops::widen(builder_, ops::swapaxes(builder_, query_, 1, 2)), key_scale);
    const auto seen = [&](Value cache) {
      return builder_.cast(cache.shape()[2] == total_ ? cache : ops::narrow(builder_, cache, 2, 0, total_),
                           query.dtype());
    };
    const Value scores = hidden(ops::attention_scores(builder_, query, seen(keys), nonzero_scale(call_)));
    const Value weights = weights_of(scores);
    const Value result = scaled_by_head(ops::grouped_matmul(builder_, weights, seen(values)), value_scale);
    return {join_heads(builder_, ops::swapaxes(builder_, builder_.cast(result, dtype), 1, 2)), slid(keys),
            slid(values)};
  }

 private:
  void read_projections() {
    const bool is_packed = !call_.optional_input(1) && !call_.optional_input(2);
    query_ = split_heads(builder_, call_.input(0), is_packed ? heads_ + 2 * shared_ : heads_, "query");
    if (!is_float(query_.dtype())) fail("the query must hold floats, but is {}", to_string(query_.type()));
    batch_ = query_.shape()[0];
    length_ = query_.shape()[1];
    features_ = query_.shape()[3];
    if (is_packed) {
      key_ = ops::narrow(builder_, query_, 2, heads_, shared_);
      value_ = ops::narrow(builder_, query_, 2, heads_ + shared_, shared_);
      query_ = ops::narrow(builder_, query_, 2, 0, heads_);
      return;
    }
    key_ = split_heads(builder_, call_.input(1), shared_, "key");
    value_ = split_heads(builder_, call_.input(2), shared_, "value");
    // A layer with no keys of its own reads the cache of another.
    if (key_.shape()[1] == 0 && value_.shape()[1] == 0 && call_.optional_input(3)) {
      key_ = value_ = {};
      return;
    }
    for (Value* x : {&key_, &value_})
      *x = ops::with_shape(builder_, *x, {batch_, length_, shared_, features_},
                           "the keys and values must fit the query");
  }

  bool is_kept(Value past) const {
    return past.node() == nullptr && is_state(call_.importer.options.states, past.name());
  }
  bool is_growing(Value past) const { return is_kept(past) && past.rank() == 4 && !past.shape()[2].is_constant(); }

  // The cache holds only the newest entries, from its first row on, and drops as many as it can whenever it is full.
  // So the places here count from that row.
  void read_sliding_lengths() {
    if (!key_ || call_.optional_input(10)) call_.refuse("sliding_window_cache, and a bias or no keys");
    if (window_ < 1) fail("sliding_window_cache needs local_window_size");
    expect_rank(call_.input(3), 4, "cache");
    held_ = call_.input(3).shape()[2];
    total_ = held_ + length_;
    builder_.require_less_equal(window_, held_, "a sliding cache must be as long as its window");
    const Value lasts = per_item(builder_, ops::flatten(builder_, call_.input(5)), batch_, 0, 4, "lengths");
    const Value before = ops::subtract(builder_, lasts, builder_.size(length_ - 1));
    builder_.add_node(op::Assert{"seqlens_k is too small for the new tokens"},
                      {ops::reduce(builder_, Fn::logical_and, ops::less(builder_, -1, before), {0, 1, 2, 3}, false)});
    const auto dropped_of = [&](Value count) {
      const Value batch = builder_.size(held_ - window_ + 1);
      const Value excess = ops::maximum(builder_, ops::subtract(builder_, count, builder_.size(window_)), 0);
      return ops::multiply(builder_, builder_.map(Fn::floor_divide, {excess, batch}), batch);
    };
    dropped_ = dropped_of(before);
    starts_ = ops::subtract(builder_, before, dropped_);
    lasts_ = ops::subtract(builder_, lasts, dropped_);
    dropping_ = ops::subtract(builder_, dropped_of(ops::add(builder_, lasts, 1)), dropped_);
    is_first_prompt_ =
        ops::equal(builder_, builder_.cast(builder_.reshape(call_.input(6), {}), DType::i64), builder_.size(length_));
  }

  Value slid(Value cache) {
    if (!dropping_) return cache;
    const Value rows = ops::add(builder_, ops::positions(builder_, held_, 2, 4), dropping_);
    return ops::gather(builder_, cache, indices_of(ops::minimum(builder_, rows, builder_.size(total_ - 1))), 0);
  }

  // For each head of a cache, the rows [batch, 1, n, 1].
  Values indices_of(Value rows) {
    return {ops::positions(builder_, batch_, 0, 3), ops::positions(builder_, shared_, 1, 3),
            ops::squeeze(builder_, rows, {3})};
  }

  void read_lengths() {
    const Value past = call_.optional_input(3);
    if (past) expect_rank(past, 4, "cache");
    held_ = past ? past.shape()[2] : 0;
    const Dim added = key_ ? length_ : 0;
    total_ = call_.sizes(builder_.reshape(call_.input(6), {1}), held_ + added)[0];
    is_first_prompt_ = ops::equal(builder_, builder_.size(total_), builder_.size(length_));
    const std::optional<Dim> last = uniform_size(builder_, call_.input(5));
    const Value lasts = per_item(builder_, ops::flatten(builder_, call_.input(5)), batch_, 0, 4, "lengths");
    // Otherwise the cache may be a buffer with room to spare.
    const bool is_full = total_ == held_ + added || (past && is_growing(past));
    if (last && *last + 1 == total_ && is_full) {
      builder_.require_equal(total_, held_ + added, "the total length must be that of the cache and the new tokens");
      total_ = held_ + added;
      builder_.require_less_equal(length_, total_, "there are more queries than keys");
      return;
    }
    lasts_ = lasts;
    // Only a first prompt is padded, on its right.
    starts_ = ops::where(builder_, is_first_prompt_, 0, ops::subtract(builder_, lasts, builder_.size(length_ - 1)));
    const auto within = [&](Value x, const Dim& most) {
      return builder_.map(Fn::logical_and,
                          {ops::less(builder_, -1, x), ops::less(builder_, x, builder_.size(most + 1))});
    };
    const Value fit =
        builder_.map(Fn::logical_and, {within(lasts, total_ - 1), within(starts_, held_ + added - length_)});
    builder_.add_node(op::Assert{"seqlens_k does not fit the cache and the total length"},
                      {ops::reduce(builder_, Fn::logical_and, fit, {0, 1, 2, 3}, false)});
  }

  // Where each query is in the cache, as [batch, 1, length, 1].
  Value places() { return ops::add(builder_, starts_, ops::positions(builder_, length_, 2, 4)); }

  void normalize() {
    const double epsilon = call_.real("qk_norm_epsilon", 1e-6);
    const double for_queries = call_.real("q_norm_epsilon", epsilon), for_keys = call_.real("k_norm_epsilon", epsilon);
    if (!call_.optional_input(14) && !call_.optional_input(15)) return;
    query_ = ops::rms_norm(builder_, query_, call_.input(14), -1, for_queries);
    if (const Value scale = call_.input(15); key_) key_ = ops::rms_norm(builder_, key_, scale, -1, for_keys);
  }

  void rotate() {
    Value at;
    if (starts_) at = builder_.reshape(dropped_ ? ops::add(builder_, places(), dropped_) : places(), {batch_, length_});
    if (const Value given = call_.optional_input(9)) {
      expect_rank(given, 2, "position_ids");
      builder_.require_less_equal(length_, given.shape()[1], "position_ids is shorter than the query");
      const Value all =
          ops::flatten(builder_, ops::with_size(builder_, given, 0, batch_, "position_ids must fit the batch"));
      // ONNX Runtime counts a first prompt's positions up from the first of all, and reads the others as one list.
      const Value along = ops::positions(builder_, length_, 1, 2);
      const Value own = builder_.reshape(ops::positions(builder_, batch_ * length_), {batch_, length_});
      const Value read = ops::take(builder_, all, ops::where(builder_, is_first_prompt_, 0, own), 0);
      at = ops::add(builder_, builder_.cast(read, DType::i64), ops::where(builder_, is_first_prompt_, along, 0));
    }
    const auto factors = [&](Value table) {
      const Value rows = at ? rows_at(builder_, table, at) : rows_from(builder_, table, total_ - length_, length_);
      return ops::expand_dims(builder_, rows, {2});
    };
    const Value cos = factors(call_.input(7)), sin = factors(call_.input(8));
    for (Value* x : {&query_, &key_}) {
      if (*x) *x = ops::rotary_embedding(builder_, *x, cos, sin, call_.flag("rotary_interleaved"));
    }
  }

  // Null for a cache of floats. Otherwise one number, or [1, shared heads, 1, features].
  Value cache_scale(std::string_view attribute, std::size_t index) {
    const std::string kind = call_.choice(attribute, {"NONE", "PER_TENSOR", "PER_CHANNEL"});
    const std::int64_t bits = call_.integer("kv_cache_bit_width", 0);
    if (bits != 8 && (bits != 0 || kind != "NONE")) call_.refuse(fmt::format("kv_cache_bit_width={}", bits));
    if (kind == "NONE") return {};
    const Value scale = builder_.cast(call_.input(index), DType::f32);
    return builder_.reshape(scale, kind == "PER_TENSOR" ? Shape() : Shape{1, shared_, 1, features_});
  }

  Value scaled_by_head(Value x, Value scale) {
    if (!scale) return x;
    if (scale.rank() > 0) scale = ops::repeat(builder_, scale, heads_ / shared_, 1);
    return ops::multiply(builder_, x, builder_.cast(scale, x.dtype()));
  }

  Value extended(Value past, Value added, Value scale) {
    if (past && (scale ? past.dtype() != DType::i8 : !is_float(past.dtype())))
      call_.refuse(fmt::format("a cache of {} {} a scale", name_of(past.dtype()), scale ? "with" : "without"));
    if (added) {
      added = ops::swapaxes(builder_, added, 1, 2);
      if (scale) added = ops::quantize(builder_, builder_.cast(added, DType::f32), scale, {}, DType::i8);
      if (past) added = builder_.cast(added, past.dtype());
    }
    if (!past && !starts_) return added;
    const Shape shape = {batch_, shared_, held_, features_};
    const bool is_shared = past && is_kept(past);
    past = past ? ops::with_shape(builder_, past, shape, "the cache must fit the query")
                : ops::zeros(builder_, shape, added.dtype());
    if (!starts_) return added ? ops::concatenate(builder_, {past, added}, 2) : past;
    if (!added) {
      builder_.require_less_equal(total_, held_, "the total length is more than the cache holds");
      return past;
    }
    // As in ONNX Runtime, a cache that is copied loses its stale entries, and one that is updated in place does not.
    if (!is_shared)
      past = ops::where(builder_, ops::less(builder_, ops::positions(builder_, held_, 2, 4), starts_), past, 0);
    if (!provably_less_equal(total_, held_))
      past = ops::pad(builder_, past, Shape(4, 0), {0, 0, max(total_ - held_, 0), 0});
    return ops::scatter(builder_, past, added, indices_of(places()), 0);
  }

  Value hidden(Value scores) {
    if (const double cap = call_.real("softcap", 0); cap > 0)
      scores = ops::multiply(builder_, builder_.map(Fn::tanh, {ops::multiply(builder_, scores, 1 / cap)}), cap);
    if (const Value bias = call_.optional_input(10)) {
      expect_rank(bias, 4, "attention_bias");
      const Value whole = ops::with_size(builder_, bias, 3, total_, "attention_bias must have the total length");
      scores = ops::mask_scores(builder_, scores, ops::align_to(builder_, whole, scores.shape()));
    }
    const bool is_causal = call_.flag("causal", true);
    const Value first = starts_ ? starts_ : builder_.size(total_ - length_);
    // Positions are i32, and no wider window hides a key.
    if (window_ > 0 && window_ < 1 << 30)
      scores = ops::mask_past(builder_, scores, ops::subtract(builder_, first, builder_.size(window_ - 1)));
    if (!starts_) return is_causal ? ops::mask_future(builder_, scores, first) : scores;
    const Value to_last = ops::subtract(builder_, lasts_, ops::positions(builder_, length_, 2, 4));
    return ops::mask_future(builder_, scores, is_causal ? ops::minimum(builder_, first, to_last) : to_last);
  }

  // A sink is one more score in each softmax, for a key whose value is zero.
  Value weights_of(Value scores) {
    Value sink = call_.integer("smooth_softmax", 0) == 1 ? builder_.scalar(scores.dtype(), 0) : Value();
    if (const Value given = call_.optional_input(11))
      sink = builder_.reshape(builder_.cast(given, scores.dtype()), {1, heads_, 1, 1});
    if (!sink) return ops::attention_weights(builder_, scores);
    const Value shift = ops::maximum(builder_, ops::exponent_shift(builder_, scores, {-1}), sink);
    const auto power = [&](Value x) { return builder_.map(Fn::exp, {ops::subtract(builder_, x, shift)}); };
    const Value weights = power(scores), total = ops::sum(builder_, weights, {-1});
    return ops::divide(builder_, weights, ops::add(builder_, total, power(sink)));
  }

  Call& call_;
  Builder& builder_;
  std::int64_t heads_, shared_, window_ = -1;
  Value query_, key_, value_;  // [batch, length, heads, features]
  Dim batch_, length_, features_, held_, total_;
  // For each of the batch, the places of its first query and of its last key. Null where all end at the total length.
  Value starts_, lasts_;
  Value dropped_, dropping_;  // How many entries a sliding cache has lost before this call, and loses in it.
  Value is_first_prompt_;
};

}  // namespace

void add_group_query_attention(OperatorTable& table) {
  table["com.microsoft.GroupQueryAttention"] = [](Call& call) { return GroupQuery(call).build(); };
}

}  // namespace ingot::onnx
