// How forest.h finds a forest among the weights. The compiler writes these tables, so it includes this too.
//
// A test compares keys, which are integers in the order of their floats, so flushing denormals changes no branch. A
// column is a feature as one kind of test sees it: NaN is its least or its greatest key, and a test of equality has the
// key 0 or 1. A row fails a split if its key is above the split's.
#pragma once

#include <stdint.h>

namespace ingot_runtime {

// `Bits` is the signed integer of the float's width. -0 has the key of 0, and no number has the least or the greatest.
template <typename Bits>
constexpr Bits key_of_bits(Bits bits) {
  constexpr Bits kMagnitude = static_cast<Bits>(~0ULL >> (65 - 8 * sizeof(Bits)));
  return bits < 0 ? -(bits & kMagnitude) : bits;
}

template <typename Key>
struct ForestColumn {
  Key feature;
  Key is_equality;
  Key value;  // That it must equal.
  Key nan;    // The key of NaN.
};

// A split's key has its sign bit flipped. Its link holds its column in the low bits, and above them how far on the pair
// of nodes that it leads to is. A leaf has the link 0, and its number in the tree as its key. No split has the column
// 0, whose key is 0.
template <typename Key>
struct ForestNode {
  Key key;
  Key link;
};

// Each leaf has `width` weights, for the targets from the first on.
struct ForestTree {
  int32_t first_node, first_weight, first_target, width, first_step, last_step;
};

// A small tree is also a list of steps, which take a vector of rows through all its splits with no gather. Each row has
// a byte that says where it is, which in the end is its leaf's number. One that is `at` a split goes on by its bin.
struct ForestStep {
  int32_t binning;
  int8_t bin;  // Less 128, so that the comparison is of signed bytes.
  uint8_t at, passed, failed;
};

// A row's bin is how many of a column's 2^bits - 1 ascending bounds are below its key.
struct ForestBinning {
  int32_t column, first_bound, bits;
};

// Where no tree has more than 64 leaves, one row needs no walk (Lucchese et al., QuickScorer, 2015). Each tree has a
// bit for each leaf, from left to right, in one or two words. A split that the row fails clears those to its left, and
// the first that is left is the row's. A column's exclusions ascend by key, and end with the greatest. To skip most of
// them, the effect of each `stride` with all before them is also kept as a summary, which has every tree's words.
template <typename Key>
struct ForestExclusion {
  Key key, word, kept;
};

struct ForestExclusions {
  int32_t first, first_summary, summaries;
};

constexpr int kMaskWordsTogether = 16;  // A summary's words are a multiple of this.
constexpr int kBinnedRows = 256;        // That take the steps together.
// Fewer rows than this go one at a time, through several trees at once.
constexpr int kLeastRowsTogether = 24;

}  // namespace ingot_runtime
