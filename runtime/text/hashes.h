// The hashes that frameworks put strings in buckets by. A trained model needs exactly their values.
#pragma once

#include "text.h"

namespace ingot_runtime {
namespace {

template <typename Word>
constexpr Word turned_left(Word word, int bits) {
  return word << bits | word >> (8 * static_cast<int>(sizeof(Word)) - bits);
}

// The bytes from `first` to the end, of which there are fewer than eight.
inline uint64_t last_bytes(Text text, Index first) {
  uint64_t word = 0;
  for (Index at = text.size; at-- > first;) word = word << 8 | text[at];
  return word;
}

// MurmurHash3 of 32 bits, as scikit-learn has it.
inline uint32_t murmur_hash(Text text, uint32_t seed) {
  const auto scrambled = [](uint32_t word) { return turned_left(word * 0xcc9e2d51U, 15) * 0x1b873593U; };
  uint32_t hash = seed;
  for (Index i = 0; i < text.size / 4; ++i)
    hash = turned_left(hash ^ scrambled(element_at<uint32_t>(text.data, i)), 13) * 5 + 0xe6546b64U;
  hash ^= scrambled(static_cast<uint32_t>(last_bytes(text, text.size / 4 * 4))) ^ static_cast<uint32_t>(text.size);
  hash = (hash ^ hash >> 16) * 0x85ebca6bU;
  hash = (hash ^ hash >> 13) * 0xc2b2ae35U;
  return hash ^ hash >> 16;
}

// SipHash-2-4, TensorFlow's strong hash.
inline uint64_t sip_hash(Text text, uint64_t first_key, uint64_t second_key) {
  uint64_t v[4] = {first_key ^ 0x736f6d6570736575, second_key ^ 0x646f72616e646f6d, first_key ^ 0x6c7967656e657261,
                   second_key ^ 0x7465646279746573};
  const auto mix = [&](int sum, int other, int bits) {
    v[sum] += v[other];
    v[other] = turned_left(v[other], bits) ^ v[sum];
  };
  const auto rounds = [&](int count) {
    for (; count > 0; --count) {
      mix(0, 1, 13), mix(2, 3, 16), v[0] = turned_left(v[0], 32);
      mix(2, 1, 17), mix(0, 3, 21), v[2] = turned_left(v[2], 32);
    }
  };
  for (Index i = 0; i <= text.size / 8; ++i) {
    const uint64_t word = i < text.size / 8 ? element_at<uint64_t>(text.data, i)
                                            : last_bytes(text, 8 * i) | static_cast<uint64_t>(text.size) << 56;
    v[3] ^= word;
    rounds(2);
    v[0] ^= word;
  }
  v[2] ^= 0xff;
  rounds(4);
  return v[0] ^ v[1] ^ v[2] ^ v[3];
}

// FarmHash's Fingerprint64, TensorFlow's fast hash. It has a formula for each range of lengths.
class Fingerprint {
 public:
  explicit Fingerprint(Text text) : text_(text), size_(static_cast<uint64_t>(text.size)) {}

  uint64_t value() const {
    const uint64_t factor = kPrimes[2] + 2 * size_;
    const Index end = text_.size;
    if (end > 64) return of_blocks();
    if (end > 16) {
      const uint64_t head = word(0) * kPrimes[end > 32 ? 2 : 1];
      const uint64_t first = spread(head, word(8), word(end - 8) * factor) + word(end - 16) * kPrimes[2];
      const uint64_t second = fold(first, head + right(word(8) + kPrimes[2], 18) + word(end - 8) * factor, factor);
      if (end <= 32) return second;
      const uint64_t middle = word(16) * factor, tail = (first + word(end - 32)) * factor;
      return fold(spread(middle, word(24), tail) + (second + word(end - 24)) * factor,
                  middle + right(word(24) + head, 18) + tail, factor);
    }
    if (end >= 8) {
      const uint64_t head = word(0) + kPrimes[2], tail = word(end - 8);
      return fold(right(tail, 37) * factor + head, (right(head, 25) + tail) * factor, factor);
    }
    if (end >= 4) return fold(size_ + 8 * half_word(0), half_word(end - 4), factor);
    if (end == 0) return kPrimes[2];
    const uint64_t front = text_[0] + 256U * text_[end / 2], back = size_ + 4 * uint64_t{text_[end - 1]};
    return stirred(front * kPrimes[2] ^ back * kPrimes[0]) * kPrimes[2];
  }

 private:
  static constexpr uint64_t kPrimes[] = {0xc3a5c85c97cb3127, 0xb492b66fbe98f273, 0x9ae16a3b2f90404f};

  struct State {
    uint64_t x, y, z, halves[2][2];
  };

  static uint64_t right(uint64_t value, int bits) { return turned_left(value, 64 - bits); }
  static uint64_t stirred(uint64_t value) { return value ^ value >> 47; }
  static uint64_t spread(uint64_t a, uint64_t b, uint64_t c) { return right(a + b, 43) + right(c, 30); }
  static uint64_t fold(uint64_t a, uint64_t b, uint64_t factor) {
    return stirred((b ^ stirred((a ^ b) * factor)) * factor) * factor;
  }
  uint64_t word(Index at) const { return element_at<uint64_t>(text_.data + at, 0); }
  uint64_t half_word(Index at) const { return element_at<uint32_t>(text_.data + at, 0); }

  void take_half(Index at, uint64_t first, uint64_t second, uint64_t (&half)[2]) const {
    const uint64_t start = first + word(at), total = start + word(at + 8) + word(at + 16);
    half[0] = total + word(at + 24);
    half[1] = right(second + start + word(at + 24), 21) + right(total, 44) + start;
  }

  void take_block(Index at, uint64_t factor, uint64_t weight, State& state) const {
    auto& [front, back] = state.halves;
    const uint64_t x = right(state.x + state.y + front[0] + word(at + 8), 37) * factor ^ back[1] * weight;
    state.y = right(state.y + front[1] + word(at + 48), 42) * factor + front[0] * weight + word(at + 40);
    state.x = right(state.z + back[0], 33) * factor;
    state.z = x;
    take_half(at, front[1] * factor, x + back[0], front);
    take_half(at + 32, state.x + back[1], state.y + word(at + 16), back);
  }

  uint64_t of_blocks() const {
    constexpr uint64_t kSeed = 81, kStart = kSeed * kPrimes[1] + 113;
    State state{kSeed * kPrimes[2] + word(0), kStart, stirred(kStart * kPrimes[2] + 113) * kPrimes[2], {}};
    for (Index at = 0; at + 64 < text_.size; at += 64) take_block(at, kPrimes[1], 1, state);
    auto& [front, back] = state.halves;
    const uint64_t factor = kPrimes[1] + 2 * (state.z % 256);
    back[0] += (size_ - 1) % 64;
    front[0] += back[0];
    back[0] += front[0];
    take_block(text_.size - 64, factor, 9, state);
    return fold(fold(front[0], back[0], factor) + stirred(state.y) * kPrimes[0] + state.z,
                fold(front[1], back[1], factor) + state.x, factor);
  }

  Text text_;
  uint64_t size_;
};

}  // namespace
}  // namespace ingot_runtime
