// How attention.h divides its work. Generated code sizes its scratch by these, so the compiler includes them too.
#pragma once

namespace ingot_runtime {

// Up to kFewQueries rows take the keys in parts, and more take them in blocks, a band of rows at a time.
constexpr int kFewQueries = 8;
constexpr int kKeysInPart = 128;
constexpr int kAttentionRows = 240;
// A block's keys and values take a quarter of a small L2 cache.
constexpr long long attention_block(long long features, long long columns) {
  return features + columns <= 128 ? 256 : features + columns <= 256 ? 128 : 64;
}
// A thread's scratch, for those and for a band's sums.
constexpr long long attention_floats(long long features, long long columns) {
  const long long width = (columns + 15) / 16 * 16;
  return attention_block(features, columns) * (features + width) + kAttentionRows * width;
}

}  // namespace ingot_runtime
