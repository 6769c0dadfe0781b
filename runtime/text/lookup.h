// Finding strings and n-grams in tables that the compiler has filled. Each has a power of two of slots, of which half
// or more are empty, and a search goes on from the slot that a hash picks.
#pragma once

#include "hashes.h"

namespace ingot_runtime {
namespace {

// A slot is a key's place, or -1.
struct WordTable {
  const uint64_t* keys;
  const int32_t* slots;
  Index slot_count;

  // The slot that has the word, or that it would go in.
  template <typename Texts>
  Index slot_for(const Texts& texts, Text word) const {
    for (uint64_t slot = Fingerprint(word).value();; ++slot) {
      const auto place = static_cast<Index>(slot & static_cast<uint64_t>(slot_count - 1));
      const auto key = element_at<int32_t>(slots, place);
      if (key < 0 || compare_texts(texts[element_at<uint64_t>(keys, key)], word) == 0) return place;
    }
  }

  template <typename Texts>
  int32_t find(const Texts& texts, Text word) const {
    return element_at<int32_t>(slots, slot_for(texts, word));
  }
};

// A trie of the n-grams, read from their last words. A node is the slot of the edge that leads to it.
struct GramTable {
  static constexpr int32_t kRoot = -2, kEmpty = -1;
  static constexpr int kLongestReach = 256;  // How far back the first word of an n-gram can be.
  struct Edge {
    int32_t from, word, gram;  // The last is -1 unless one ends here.
  };

  const int32_t* edges;
  Index slot_count;

  Edge edge(Index slot) const { return element_at<Edge>(edges, slot); }

  Index slot_for(int32_t from, int32_t word) const {
    const uint64_t pair = uint64_t{static_cast<uint32_t>(from)} << 32 | static_cast<uint32_t>(word);
    for (uint64_t slot = pair * 0x9e3779b97f4a7c15 >> 32;; ++slot) {
      const auto place = static_cast<Index>(slot & static_cast<uint64_t>(slot_count - 1));
      if (edge(place).from == kEmpty || (edge(place).from == from && edge(place).word == word)) return place;
    }
  }

  // Counts those that end in the latest of the `seen` words, which are in a ring, with their words `stride` apart.
  void count(const int32_t* ring, Index seen, Index stride, float* counts) const {
    int32_t node = kRoot;
    for (Index back = 0; back < seen && back < kLongestReach; back += stride) {
      const int32_t word = ring[(seen - 1 - back) % kLongestReach];
      if (word < 0) return;
      node = static_cast<int32_t>(slot_for(node, word));
      const Edge found = edge(node);
      if (found.from == kEmpty) return;
      if (found.gram >= 0 && (back > 0 || stride == 1))
        set_element(counts, found.gram, element_at<float>(counts, found.gram) + 1);
    }
  }
};

}  // namespace
}  // namespace ingot_runtime
