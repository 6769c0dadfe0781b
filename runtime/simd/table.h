// A function of one byte, as a table of its 256 results.
#pragma once

#include "arithmetic.h"
#if !INGOT_ON_DEVICE
#include "lanes.h"
#endif

namespace ingot_runtime {
namespace {

template <typename V>
INGOT_FUNCTION V look_up(const uint8_t* table, V bytes) {
#if !INGOT_ON_DEVICE && !defined(__clang__)
  if constexpr (kIsVector<V> && kLanes == 16) {
    // The table is four vectors of words. AVX-512 picks from two of them at once.
    using Words = With<V, int32_t>;
    Words parts[4];
    __builtin_memcpy(parts, table, sizeof parts);
    const Words index = convert<int32_t>(bytes), word = index >> 2;
    const Words low = __builtin_shuffle(parts[0], parts[1], word), high = __builtin_shuffle(parts[2], parts[3], word);
    return convert<uint8_t>((index > 127 ? high : low) >> ((index & 3) << 3));
  }
#endif
  if constexpr (kIsVector<V>) {
    // Through whole words, which is faster than a gather or than taking lanes apart.
    using Word = typename UnsignedOf<sizeof(V) < 8 ? 4 : 8>::Type;
    struct Words {
      Word each[sizeof(V) / sizeof(Word)];
    } words = reinterpret<Words>(bytes);
    for (Word& word : words.each) {
      Word found = 0;
#pragma GCC unroll 8
      for (size_t bit = 0; bit < 8 * sizeof(Word); bit += 8) found |= Word{table[word >> bit & 0xff]} << bit;
      word = found;
    }
    return reinterpret<V>(words);
  } else {
    return load(table + bytes);
  }
}

}  // namespace
}  // namespace ingot_runtime
