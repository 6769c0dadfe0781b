// Attention on [..., heads, length, features], in steps that a front end can put its own work between.
#pragma once

#include "compiler/ir/builder.h"

namespace ingot::ops {

// a @ b, where each head of b may serve a run of a's heads. The heads of b are never repeated in memory.
Value grouped_matmul(Builder& builder, Value a, Value b);

// query @ key' * scale, in f32 or wider. With no scale it is 1 / sqrt(features).
Value attention_scores(Builder& builder, Value query, Value key, std::optional<double> scale);
// A bool mask is true where a query may look, and any other is added.
Value mask_scores(Builder& builder, Value scores, Value mask);
// Query i sees the keys from 0 to i + offset. The offset is an i64 tensor that broadcasts against the scores.
Value mask_future(Builder& builder, Value scores, Value offset);
// It sees none before i + offset.
Value mask_past(Builder& builder, Value scores, Value offset);
// Softmax over the keys, with zeros for a query that sees none.
Value attention_weights(Builder& builder, Value scores);

// Rotates pairs of the first features of x, as many pairs as `cos` and `sin` have on their last axis. A pair is two
// neighbours if `interleaved`, and otherwise one feature from each half.
Value rotary_embedding(Builder& builder, Value x, Value cos, Value sin, bool interleaved);

// Attention as a recurrence on a matrix for each head of the keys. The last three may be null.
struct LinearAttention {
  Value query;  // [batch, length, query heads, features]
  Value key;    // [batch, length, heads, features]
  Value value;  // [batch, length, heads, values]
  Value state;  // [batch, heads, features, values]
  Value decay;  // The logarithm of what each step keeps of the state. It broadcasts to the key's shape.
  Value rate;   // That of the delta rule, which stores only what the state gets wrong: [batch, length, heads, 1].
  std::optional<double> scale;
  bool keeps_states = false;
};

// The results as [batch, length, query heads, values], the last state, and if they are kept, the states after each
// step.
Values linear_attention(Builder& builder, const LinearAttention& layer);

}  // namespace ingot::ops
