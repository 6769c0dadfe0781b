// Ensembles of decision trees, with no branch that depends on the data. A block of rows goes through one tree at a
// time, which keeps that tree in the cache. Each row's votes are joined in the trees' order, however the rows are
// divided.
#pragma once

#include "../os/threads.h"
#include "../simd/arithmetic.h"
#include "../simd/lanes.h"
#include "forest_tables.h"

namespace ingot_runtime {
namespace {

struct ForestSizes {
  Index features, targets, trees, columns, column_bits, binnings;
  Index tree_words, stride;  // Of exclusions. The first is 0 if there are none.
};

enum class Join { add, minimum, maximum };

template <typename T, typename Key, Join How>
class Forest {
 public:
  struct Tables {
    const Key* columns;
    const Key* nodes;
    const int32_t* trees;
    const T* weights;
    const int32_t* steps;  // These three are null unless every tree is small.
    const int32_t* binnings;
    const Key* bounds;
    const Key* exclusions;  // These three take the place of the nodes.
    const int32_t* exclusions_by_column;
    const int32_t* summaries;
  };

  ForestSizes sizes;
  Tables tables;
  Index rows, block, bytes;  // The last is of each thread's scratch.
  const T* x;
  uint8_t *scratch, *spare;
  T* result;

  static void take_blocks(const void* data, Index first, Index last, int task) {
    const Forest& self = *static_cast<const Forest*>(data);
    uint8_t* const own = task == 0 ? self.scratch : self.spare + (task - 1) * self.bytes;
    for (Index row = first * self.block; row < smaller(last * self.block, self.rows); row += self.block)
      self.take_block(row, smaller(self.block, self.rows - row), own);
  }

 private:
  // A walker has its row in its upper half, and its node in the lower.
  struct Room {
    uint64_t *walkers, *others;
    int32_t* leaves;
    Key* keys;
  };

  template <typename Row, typename Element>
  INGOT_INLINE static Row row_of(const Element* table, Index index) {
    return load(reinterpret_cast<const Row*>(table) + index);
  }

  INGOT_INLINE static uint64_t link_of(Key link) {
    return sizeof(Key) == 4 ? static_cast<uint32_t>(link) : static_cast<uint64_t>(link);
  }

  // The keys that meet nodes have their sign bits flipped, so that a comparison leaves its result in the carry.
  INGOT_INLINE static Key flipped(Key key) { return key ^ static_cast<Key>(uint64_t{1} << (8 * sizeof(Key) - 1)); }
  INGOT_INLINE static uint64_t is_above(Key key, Key bound) {
    return sizeof(Key) == 4 ? static_cast<uint32_t>(key) > static_cast<uint32_t>(bound)
                            : static_cast<uint64_t>(key) > static_cast<uint64_t>(bound);
  }

  INGOT_INLINE static Key key_in(const ForestColumn<Key>& column, const T* row) {
    const T* value = row + column.feature;
    Key key = 0, infinity = 0;
    if constexpr (sizeof(T) == 4) {
      key = key_of_bits(load(reinterpret_cast<const int32_t*>(value)));
      infinity = 0x7f800000;
    } else {
      key = key_of_bits(load(reinterpret_cast<const int64_t*>(value)));
      infinity = int64_t{0x7ff} << 52;
    }
    const Key plain = column.is_equality != 0 ? Key{key != column.value} : key;
    return (key < 0 ? -key : key) > infinity ? column.nan : plain;
  }

  INGOT_NOINLINE void take_block(Index first, Index count, uint8_t* memory) const {
    const Index most = ceil_quotient(block, 16) * 16;
    auto* const walkers = reinterpret_cast<uint64_t*>(memory);
    const Room room{walkers, walkers + most, reinterpret_cast<int32_t*>(walkers + 2 * most),
                    reinterpret_cast<Key*>(memory + 20 * most)};
    const T* const values = x + first * sizes.features;
    T* const totals = result + first * sizes.targets;
    const T none = How == Join::add ? 0 : How == Join::minimum ? kInfinity : -kInfinity;
    for (Index i = 0; i < count * sizes.targets; ++i) store(totals + i, none);
    if (count < kLeastRowsTogether) {
      for (Index row = 0; row < count; ++row) {
        const T* const own = values + row * sizes.features;
        if (sizes.tree_words > 0) {
          take_row_by_masks(own, totals + row * sizes.targets, reinterpret_cast<uint32_t*>(room.keys));
        } else {
          take_row(own, totals + row * sizes.targets, room.keys);
        }
      }
    } else if (tables.steps != nullptr) {
      take_in_lanes(values, count, totals, reinterpret_cast<int8_t*>(room.keys));
    } else {
      take_together(values, count, totals, room);
    }
  }

  void find_keys(const T* row, Key* keys) const {
    store(keys, Key{0});
    for (Index column = 1; column < sizes.columns; ++column)
      store(keys + column, flipped(key_in(row_of<ForestColumn<Key>>(tables.columns, column), row)));
  }

  // Takes every walker down a level, and drops those that were at a leaf, until none is left. No walker waits for
  // another, so their misses in the cache overlap.
  INGOT_INLINE void descend(Index count, Room room) const {
    const Key* const nodes = tables.nodes;
    const Index columns = sizes.columns, bits = sizes.column_bits;
    const uint64_t column_mask = (uint64_t{1} << bits) - 1;
    while (count > 0) {
      uint64_t* next = room.others;
#pragma GCC unroll 4
      for (Index i = 0; i < count; ++i) {
        const uint64_t walker = load(room.walkers + i), slot = walker >> 32;
        const auto node = row_of<ForestNode<Key>>(nodes, static_cast<uint32_t>(walker));
        const uint64_t link = link_of(node.link);
        const Key key = load(room.keys + slot * columns + (link & column_mask));
        store(room.leaves + slot, static_cast<int32_t>(node.key));
        store(next, walker + (link >> bits) + is_above(key, node.key));
        next += link != 0 ? 1 : 0;
      }
      count = next - room.others;
      room = {room.others, room.walkers, room.leaves, room.keys};
    }
  }

  INGOT_INLINE static T joined(T total, T weight) {
    return How == Join::add ? total + weight : How == Join::minimum ? minimum(total, weight) : maximum(total, weight);
  }

  template <typename Leaf>
  INGOT_INLINE void vote(const ForestTree& tree, const Leaf* leaves, Index count, T* totals) const {
    const T* const weights = tables.weights + tree.first_weight;
    const Index width = tree.width, targets = sizes.targets;
    totals += tree.first_target;
    if (width == 1) {
#pragma GCC unroll 4
      for (Index row = 0; row < count; ++row)
        store(totals + row * targets, joined(load(totals + row * targets), load(weights + load(leaves + row))));
      return;
    }
    for (Index row = 0; row < count; ++row, totals += targets) {
      const T* const own = weights + load(leaves + row) * width;
      for (Index i = 0; i < width; ++i) store(totals + i, joined(load(totals + i), load(own + i)));
    }
  }

  template <typename LeafOf>
  INGOT_INLINE void vote_alone(Index first, Index last, T* totals, LeafOf leaf_of) const {
    const auto* const trees = reinterpret_cast<const ForestTree*>(tables.trees);
    if (sizes.targets == 1) {
      T total = load(totals);
      for (Index tree = first; tree < last; ++tree)
        total = joined(total, load(tables.weights + load(&trees[tree].first_weight) + leaf_of(tree)));
      return store(totals, total);
    }
    for (Index tree = first; tree < last; ++tree) {
      const Index leaf = leaf_of(tree);
      vote(load(trees + tree), &leaf, 1, totals);
    }
  }

  // Several trees go down side by side, in registers, until all are at leaves, which lead to themselves.
  INGOT_NOINLINE void take_row(const T* row, T* totals, Key* keys) const {
    constexpr int kTogether = 7;  // Any more would not fit the registers of x86-64.
    find_keys(row, keys);
    const auto* const nodes = reinterpret_cast<const ForestNode<Key>*>(tables.nodes);
    const auto* const trees = reinterpret_cast<const ForestTree*>(tables.trees);
    const Index count = sizes.trees, bits = sizes.column_bits;
    const uint64_t column_mask = (uint64_t{1} << bits) - 1;
    for (Index first = 0; first < count; first += kTogether) {
      uint64_t places[kTogether], links = 0;
      unroll<kTogether>([&](int k)
                            INGOT_INLINE { places[k] = load(&trees[smaller(first + k, count - 1)].first_node); });
      do {
        links = 0;
        unroll<kTogether>([&](int k) INGOT_INLINE {
          const uint64_t link = link_of(load(&nodes[places[k]].link));
          uint64_t next = places[k] + (link >> bits);
          links |= link;
          __asm__("" : "+r"(next), "+r"(links));  // So that the carry is added last, and nothing becomes a vector.
          places[k] = next + is_above(load(keys + (link & column_mask)), load(&nodes[places[k]].key));
        });
      } while (links != 0);
      Key leaves[kTogether];
      unroll<kTogether>([&](int k) INGOT_INLINE { leaves[k] = load(&nodes[places[k]].key); });
      vote_alone(first, smaller(first + kTogether, count), totals, [&](Index tree) { return leaves[tree - first]; });
    }
  }

  INGOT_NOINLINE void take_row_by_masks(const T* row, T* totals, uint32_t* masks) const {
    typedef uint32_t Words __attribute__((vector_size(4 * kLanes), aligned(1), may_alias));
    const Index words = ceil_quotient(sizes.trees * sizes.tree_words, kMaskWordsTogether) * kMaskWordsTogether;
    const Index stride = sizes.stride;
    for (Index i = 0; i < words; i += kLanes) *reinterpret_cast<Words*>(masks + i) = ~Words{};
    for (Index column = 1; column < sizes.columns; ++column) {
      const Key key = key_in(row_of<ForestColumn<Key>>(tables.columns, column), row);
      const auto own = row_of<ForestExclusions>(tables.exclusions_by_column, column);
      const auto* next = reinterpret_cast<const ForestExclusion<Key>*>(tables.exclusions) + own.first;
      Index passed = 0;
      for (Index i = 1; i <= own.summaries; ++i) passed += load(&next[i * stride - 1].key) < key ? 1 : 0;
      if (passed > 0) {
        const int32_t* const summary = tables.summaries + (own.first_summary + passed - 1) * words;
        for (Index i = 0; i < words; i += kLanes)
          *reinterpret_cast<Words*>(masks + i) &= *reinterpret_cast<const Words*>(summary + i);
      }
      for (next += passed * stride; load(&next->key) < key; ++next) {
        uint32_t* const mask = masks + load(&next->word);
        store(mask, load(mask) & static_cast<uint32_t>(load(&next->kept)));
      }
    }
    const Index step = sizes.tree_words;
    vote_alone(0, sizes.trees, totals, [&](Index tree) {
      return __builtin_ctzll(load(masks + tree * step) | uint64_t{load(masks + tree * step + step - 1)} << 32) + 1;
    });
  }

  INGOT_NOINLINE void take_together(const T* values, Index count, T* totals, const Room& room) const {
    for (Index row = 0; row < count; ++row) find_keys(values + row * sizes.features, room.keys + row * sizes.columns);
    for (Index number = 0; number < sizes.trees; ++number) {
      const auto tree = row_of<ForestTree>(tables.trees, number);
      for (Index row = 0; row < count; ++row)
        store(room.walkers + row, static_cast<uint64_t>(row) << 32 | static_cast<uint32_t>(tree.first_node));
      descend(count, room);
      vote(tree, room.leaves, count, totals);
    }
  }

  INGOT_NOINLINE void find_bins(const T* values, Index count, int8_t* bins) const {
    for (Index number = 0; number < sizes.binnings; ++number, bins += kBinnedRows) {
      const auto binning = row_of<ForestBinning>(tables.binnings, number);
      const auto column = row_of<ForestColumn<Key>>(tables.columns, binning.column);
      const Key* const bounds = tables.bounds + binning.first_bound;
      Key keys[kBinnedRows];
      uint32_t places[kBinnedRows] = {};
      for (Index row = 0; row < count; ++row) keys[row] = key_in(column, values + row * sizes.features);
      for (uint32_t step = 1U << binning.bits >> 1; step > 0; step /= 2) {
#pragma GCC unroll 4
        for (Index row = 0; row < count; ++row)
          places[row] += step & -static_cast<uint32_t>(load(bounds + places[row] + step - 1) < keys[row]);
      }
      for (Index row = 0; row < kBinnedRows; ++row) bins[row] = static_cast<int8_t>(places[row] ^ 128);
    }
  }

  INGOT_NOINLINE void take_in_lanes(const T* values, Index count, T* totals, int8_t* bins) const {
    constexpr int kWidth = 4 * kLanes, kVectors = 4;
    typedef int8_t Bytes __attribute__((vector_size(kWidth)));
    const auto each = [](int byte) INGOT_INLINE { return Bytes{} + static_cast<int8_t>(byte); };
    find_bins(values, count, bins);
    for (Index number = 0; number < sizes.trees; ++number) {
      const auto tree = row_of<ForestTree>(tables.trees, number);
      alignas(64) uint8_t leaves[kBinnedRows];
      for (Index first = 0; first < count; first += kVectors * kWidth) {
        Bytes places[kVectors] = {};
        for (Index i = tree.first_step; i < tree.last_step; ++i) {
          const ForestStep* step = reinterpret_cast<const ForestStep*>(tables.steps) + i;
          const int8_t* const own = bins + Index{load(&step->binning)} * kBinnedRows + first;
          const Bytes bin = each(load(&step->bin)), at = each(load(&step->at));
          const Bytes passed = each(load(&step->passed)), failed = each(load(&step->failed));
#pragma GCC unroll 4
          for (int k = 0; k < kVectors; ++k) {
            Bytes found;
            __builtin_memcpy(&found, own + k * kWidth, sizeof found);
            const Bytes next = found > bin ? failed : passed;
            places[k] = places[k] == at ? next : places[k];
          }
        }
#pragma GCC unroll 4
        for (int k = 0; k < kVectors; ++k) __builtin_memcpy(leaves + first + k * kWidth, &places[k], kWidth);
      }
      vote(tree, leaves, count, totals);
    }
  }
};

// The primitive walk_forest. Each thread has `bytes` of scratch, which codegen/cpu/forest.cpp works out for `block`
// rows.
template <typename T, typename Key, Join How>
inline void walk_forest(Threads& threads, const ForestSizes& sizes, const typename Forest<T, Key, How>::Tables& tables,
                        Index rows, Index block, Index bytes, const T* x, uint8_t* scratch, uint8_t* spare, T* result) {
  if (rows == 0) return;
  const Forest<T, Key, How> forest{sizes, tables, rows, block, bytes, x, scratch, spare, result};
  threads.share(ceil_quotient(rows, block), block * (sizes.trees + 1) * 8, forest.take_blocks, &forest);
}

}  // namespace
}  // namespace ingot_runtime
