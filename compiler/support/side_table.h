// Maps and sets keyed by values or nodes. Keys are hashed by the order in which they were made, so a walk over a graph
// also walks its tables in order, where hashing addresses would miss the cache at every node of a large one.
#pragma once

#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "compiler/support/error.h"

namespace ingot {

// A Key needs == and serial_of(), and must be alive when it is passed in. Items never move, and are never removed.
template <typename Key, typename Item>
class SideTable {
 public:
  const Item* find(Key key) const { return locate(key); }  // Null if absent.
  Item* find(Key key) { return locate(key); }
  bool contains(Key key) const { return locate(key) != nullptr; }

  const Item& at(Key key) const {
    const Item* item = locate(key);
    INGOT_ASSERT(item != nullptr);
    return *item;
  }

  Item& operator[](Key key) {
    Item* item = locate(key);
    return item != nullptr ? *item : add(key);
  }

 private:
  struct Entry {
    Key key;
    Entry* next;  // In the same bucket.
    std::uint32_t serial;
    Item item;
  };

  // The high bits keep keys that were made at regular intervals from crowding into a few buckets.
  std::size_t bucket_of(std::uint32_t serial) const { return (serial + (serial >> bits_)) & (buckets_.size() - 1); }

  Item* locate(Key key) const {
    if (buckets_.empty()) return nullptr;
    for (Entry* entry = buckets_[bucket_of(serial_of(key))]; entry != nullptr; entry = entry->next) {
      if (entry->key == key) return &entry->item;
    }
    return nullptr;
  }

  void link(Entry& entry) { entry.next = std::exchange(buckets_[bucket_of(entry.serial)], &entry); }

  Item& add(Key key) {
    if (chunks_.empty() || chunks_.back()->size() == chunks_.back()->capacity()) grow();
    Entry& entry = chunks_.back()->emplace_back(Entry{key, nullptr, serial_of(key), Item()});
    link(entry);
    return entry.item;
  }

  void grow() {
    bits_ += 2;
    const std::size_t room = (std::size_t{1} << bits_) - buckets_.size();
    buckets_.assign(std::size_t{1} << bits_, nullptr);
    for (const auto& chunk : chunks_) {
      for (Entry& entry : *chunk) link(entry);
    }
    chunks_.emplace_back(std::make_unique<std::vector<Entry>>())->reserve(room);
  }

  int bits_ = 2;
  std::vector<Entry*> buckets_;
  std::vector<std::unique_ptr<std::vector<Entry>>> chunks_;
};

template <typename Key>
class SideSet {
 public:
  bool contains(Key key) const { return members_.contains(key); }
  bool insert(Key key) { return !std::exchange(members_[key], true); }  // Whether it is new.

 private:
  SideTable<Key, bool> members_;
};

}  // namespace ingot
