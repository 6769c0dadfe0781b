#include "codegen/plan/arena.h"

#include <algorithm>
#include <limits>
#include <numeric>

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

}  // namespace

OffsetPlan plan_offsets(const std::vector<Allocation>& allocations) {
  const std::size_t count = allocations.size();
  std::vector<std::int64_t> sizes;
  sizes.reserve(count);
  for (const Allocation& allocation : allocations) sizes.push_back(aligned(allocation.bytes).value());

  OffsetPlan plan{std::vector<std::int64_t>(count, -1)};
  std::vector<std::vector<int>> overlaps(count);
  std::vector<int> alive;
  for (const int next : order_by(count, [&](int i) { return allocations[i].first; })) {
    std::erase_if(alive, [&](int other) { return allocations[other].last < allocations[next].first; });
    std::int64_t total = sizes[next];
    for (const int other : alive) {
      // Only the one that is placed later needs to know of the other.
      const bool other_first = std::pair(-sizes[other], other) < std::pair(-sizes[next], next);
      overlaps[other_first ? next : other].push_back(other_first ? other : next);
      total += sizes[other];
    }
    alive.push_back(next);
    plan.lower_bound = std::max(plan.lower_bound, total);
  }

  for (const int next : order_by(count, [&](int i) { return -sizes[i]; })) {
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

SlotPlan plan_slots(const std::vector<Allocation>& allocations) {
  std::vector<std::int64_t> typical;
  typical.reserve(allocations.size());
  for (const Allocation& allocation : allocations) typical.push_back(typical_bytes(allocation.bytes));

  SlotPlan plan{std::vector<int>(allocations.size())};
  std::vector<std::map<int, int>> busy;  // For each slot, from the last step of each use to its first.
  std::vector<std::vector<Dim>> sizes;
  for (const int next : order_by(allocations.size(), [&](int i) { return -typical[i]; })) {
    const Allocation& allocation = allocations[next];
    const auto is_free = [&](const std::map<int, int>& uses) {
      const auto use = uses.lower_bound(allocation.first);
      return use == uses.end() || use->second > allocation.last;
    };
    const auto slot = static_cast<std::size_t>(std::find_if(busy.begin(), busy.end(), is_free) - busy.begin());
    if (slot == busy.size()) {
      busy.emplace_back();
      sizes.emplace_back();
    }
    busy[slot][allocation.last] = allocation.first;
    plan.slots[next] = static_cast<int>(slot);
    const auto covers = [&](const Dim& size) { return provably_less_equal(allocation.bytes, size); };
    if (std::none_of(sizes[slot].begin(), sizes[slot].end(), covers)) sizes[slot].push_back(allocation.bytes);
  }
  for (const std::vector<Dim>& candidates : sizes) {
    // A branch that does not run at these sizes may have negative ones.
    plan.slot_bytes.push_back(std::accumulate(candidates.begin(), candidates.end(), Dim(0),
                                              [](const Dim& a, const Dim& b) { return max(a, b); }));
  }
  return plan;
}

}  // namespace ingot::codegen
