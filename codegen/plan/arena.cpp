#include "codegen/plan/arena.h"

#include <algorithm>
#include <limits>
#include <numeric>
#include <set>
#include <span>
#include <utility>

namespace ingot::codegen {
namespace {

template <typename Key>
std::vector<int> order_by(std::size_t count, Key key) {
  std::vector<int> order(count);
  std::iota(order.begin(), order.end(), 0);
  std::sort(order.begin(), order.end(), [&](int a, int b) { return std::pair(key(a), a) < std::pair(key(b), b); });
  return order;
}

// A size to rank buffers by, when the real one is not known.
std::int64_t typical_bytes(const Dim& bytes) {
  constexpr std::int64_t kTypicalSize = 64;
  return substitute(bytes, [&](const Atom& symbol) { return Dim(std::clamp(kTypicalSize, symbol.low, symbol.high)); })
      .value();
}

// Beyond this many pairs of buffers that are alive together, placing the largest first takes too long.
constexpr std::size_t kMostOverlaps = 1 << 20;

// The gaps between the buffers that are alive.
class Gaps {
 public:
  // From the tightest gap, or else the end.
  std::int64_t take(std::int64_t size) {
    const auto fitting = by_size_.lower_bound({size, 0});
    if (fitting == by_size_.end()) return std::exchange(end_, end_ + size);
    const auto [room, offset] = *fitting;
    remove(offset, room);
    if (room > size) add(offset + size, room - size);
    return offset;
  }

  void give_back(std::int64_t offset, std::int64_t size) {
    if (const auto after = by_offset_.find(offset + size); after != by_offset_.end())
      size += remove(after->first, after->second);
    const auto next = by_offset_.lower_bound(offset);
    const auto before = next == by_offset_.begin() ? by_offset_.end() : std::prev(next);
    if (before != by_offset_.end() && before->first + before->second == offset) {
      offset = before->first;
      size += remove(offset, before->second);
    }
    if (offset + size == end_) {
      end_ = offset;
    } else {
      add(offset, size);
    }
  }

 private:
  void add(std::int64_t offset, std::int64_t size) {
    by_offset_[offset] = size;
    by_size_.emplace(size, offset);
  }

  std::int64_t remove(std::int64_t offset, std::int64_t size) {
    by_offset_.erase(offset);
    by_size_.erase({size, offset});
    return size;
  }

  std::map<std::int64_t, std::int64_t> by_offset_;
  std::set<std::pair<std::int64_t, std::int64_t>> by_size_;
  std::int64_t end_ = 0;
};

using Bytes = std::vector<std::int64_t>;
using Overlaps = std::vector<std::vector<int>>;  // For each buffer, the larger ones that it is alive with.

// Places each buffer as it comes, as malloc would. On the way it lists the overlaps, or clears them if they are many.
OffsetPlan place_in_order(const std::vector<Allocation>& allocations, const Bytes& sizes, Overlaps& overlaps) {
  OffsetPlan plan{Bytes(sizes.size())};
  Gaps gaps;
  std::set<std::pair<int, int>> alive;  // By last step.
  std::int64_t total = 0;
  std::size_t pairs = 0;
  for (const int next : order_by(sizes.size(), [&](int i) { return allocations[i].first; })) {
    if (sizes[next] == 0) continue;
    for (; !alive.empty() && alive.begin()->first < allocations[next].first; alive.erase(alive.begin())) {
      const int ended = alive.begin()->second;
      gaps.give_back(plan.offsets[ended], sizes[ended]);
      total -= sizes[ended];
    }
    pairs += alive.size();
    if (pairs > kMostOverlaps) overlaps.clear();
    for (auto entry = alive.begin(); entry != alive.end() && !overlaps.empty(); ++entry) {
      const int other = entry->second;
      const bool other_first = std::pair(-sizes[other], other) < std::pair(-sizes[next], next);
      overlaps[other_first ? next : other].push_back(other_first ? other : next);
    }
    alive.emplace(allocations[next].last, next);
    total += sizes[next];
    plan.offsets[next] = gaps.take(sizes[next]);
    plan.bytes = std::max(plan.bytes, plan.offsets[next] + sizes[next]);
    if (total > plan.lower_bound) std::tie(plan.lower_bound, plan.peak) = std::tie(total, allocations[next].first);
  }
  return plan;
}

OffsetPlan place_largest_first(const Bytes& sizes, Overlaps overlaps, OffsetPlan plan) {
  plan.bytes = 0;
  for (const int next : order_by(sizes.size(), [&](int i) { return -sizes[i]; })) {
    std::vector<int>& placed = overlaps[next];
    std::sort(placed.begin(), placed.end(), [&](int a, int b) { return plan.offsets[a] < plan.offsets[b]; });
    std::int64_t end = 0, best = -1, best_gap = std::numeric_limits<std::int64_t>::max();
    for (const int other : placed) {
      if (const std::int64_t gap = plan.offsets[other] - end; gap >= sizes[next] && gap < best_gap) {
        best = end;
        best_gap = gap;
      }
      end = std::max(end, plan.offsets[other] + sizes[other]);
    }
    plan.offsets[next] = best >= 0 ? best : end;
    plan.bytes = std::max(plan.bytes, plan.offsets[next] + sizes[next]);
  }
  return plan;
}

// Gives each buffer in turn the first slot that is free for its whole life. Nothing if that takes too many tries.
std::optional<std::vector<int>> first_free_slots(const std::vector<Allocation>& allocations,
                                                 const std::vector<int>& order) {
  std::vector<int> slots(allocations.size());
  std::vector<std::map<int, int>> busy;  // For each slot, from the last step of each use to its first.
  std::size_t tries = 0;
  for (const int next : order) {
    const Allocation& allocation = allocations[next];
    const auto is_free = [&](const std::map<int, int>& uses) {
      const auto use = uses.lower_bound(allocation.first);
      return use == uses.end() || use->second > allocation.last;
    };
    const int slot = slots[next] = static_cast<int>(std::find_if(busy.begin(), busy.end(), is_free) - busy.begin());
    tries += slot;
    if (tries > kMostOverlaps) return std::nullopt;
    if (slot == std::ssize(busy)) busy.emplace_back();
    busy[slot][allocation.last] = allocation.first;
  }
  return slots;
}

// Gives each buffer, as it comes, the tightest slot that is free, or else grows the largest.
std::vector<int> slots_in_order(const std::vector<Allocation>& allocations, const Bytes& sizes) {
  std::vector<int> slots(allocations.size());
  Bytes rooms;
  std::set<std::pair<int, int>> busy;           // By last step.
  std::set<std::pair<std::int64_t, int>> idle;  // By room.
  for (const int next : order_by(allocations.size(), [&](int i) { return allocations[i].first; })) {
    for (; !busy.empty() && busy.begin()->first < allocations[next].first; busy.erase(busy.begin()))
      idle.emplace(rooms[busy.begin()->second], busy.begin()->second);
    if (idle.empty()) {
      idle.emplace(sizes[next], static_cast<int>(rooms.size()));
      rooms.push_back(sizes[next]);
    }
    const auto fitting = idle.lower_bound({sizes[next], 0});
    const int slot = slots[next] = idle.extract(fitting != idle.end() ? fitting : std::prev(fitting)).value().second;
    rooms[slot] = std::max(rooms[slot], sizes[next]);
    busy.emplace(allocations[next].last, slot);
  }
  return slots;
}

// By halves, which keeps the expression shallow. A branch that does not run at some sizes may have negative ones.
Dim largest_of(std::span<const Dim> sizes) {
  if (sizes.size() <= 1) return sizes.empty() ? 0 : max(sizes.front(), 0);
  return max(largest_of(sizes.first(sizes.size() / 2)), largest_of(sizes.subspan(sizes.size() / 2)));
}

}  // namespace

OffsetPlan plan_offsets(const std::vector<Allocation>& allocations, std::int64_t alignment) {
  Bytes sizes;
  sizes.reserve(allocations.size());
  for (const Allocation& allocation : allocations) sizes.push_back(aligned(allocation.bytes, alignment).value());
  Overlaps overlaps(sizes.size());
  OffsetPlan in_order = place_in_order(allocations, sizes, overlaps);
  if (overlaps.empty()) return in_order;
  OffsetPlan by_size = place_largest_first(sizes, std::move(overlaps), in_order);
  return by_size.bytes <= in_order.bytes ? std::move(by_size) : std::move(in_order);
}

SlotPlan plan_slots(const std::vector<Allocation>& allocations) {
  Bytes typical;
  typical.reserve(allocations.size());
  for (const Allocation& allocation : allocations) typical.push_back(typical_bytes(allocation.bytes));
  const std::vector<int> largest_first = order_by(allocations.size(), [&](int i) { return -typical[i]; });
  std::optional<std::vector<int>> slots = first_free_slots(allocations, largest_first);

  SlotPlan plan{slots ? std::move(*slots) : slots_in_order(allocations, typical)};
  std::vector<std::vector<Dim>> candidates;
  for (const int next : largest_first) {
    const int slot = plan.slots[next];
    if (slot >= std::ssize(candidates)) candidates.resize(slot + 1);
    std::vector<Dim>& sizes = candidates[slot];
    const Dim& bytes = allocations[next].bytes;
    // Proofs are slow, and one that is left out only costs a comparison in each call. Equal sizes come together.
    constexpr std::size_t kMostProofs = 3;
    const auto covers = [&](const Dim& size) { return provably_less_equal(bytes, size); };
    if (!sizes.empty() && sizes.back() == bytes) continue;
    if (std::ranges::none_of(std::span(sizes).first(std::min(sizes.size(), kMostProofs)), covers))
      sizes.push_back(bytes);
  }
  for (const std::vector<Dim>& sizes : candidates) plan.slot_bytes.push_back(largest_of(sizes));
  return plan;
}

}  // namespace ingot::codegen
