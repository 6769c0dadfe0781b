// Scatters whose updates may meet. The result has the same bits as on the CPU, where they are applied in their order.
#pragma once

#include "teams.h"

namespace ingot_runtime {
namespace {

// For few updates. Each place belongs to one warp, which reads every index and applies the updates for its own places.
//
// An update is a slice of `width` elements, and target(update) tells slices' places apart. The places are dealt to
// `owners` warps for each 32 elements of a slice. apply(update, position) updates one element.
template <typename Target, typename Apply>
INGOT_FUNCTION void scatter(Index updates, Index width, Index owners, Target target, Apply apply) {
  for (Team<kWarp> team(ceil_quotient(width, kWarp) * owners); team.is_busy(); team.next()) {
    const Index position = team.row() / owners * kWarp + team.rank();
    const auto is_own = [&](Index update) {
      // Targets are often multiples of a large number, which the golden ratio scatters.
      const uint32_t hash = static_cast<uint32_t>(target(update)) * 0x9e3779b9U;
      return static_cast<Index>(uint64_t{hash} * static_cast<uint64_t>(owners) >> 32) == team.row() % owners;
    };
    for (Index first = 0; first < updates; first += kWarp) {
      const Index update = first + team.rank();
      for (unsigned own = __ballot_sync(kWholeWarp, update < updates && is_own(update)); own != 0; own &= own - 1) {
        if (position < width) apply(first + __ffs(static_cast<int>(own)) - 1, position);
      }
    }
  }
}

// Many updates are sorted by their targets, which keeps those for one place in their order.
template <typename Target>
INGOT_FUNCTION void list_targets(Index updates, int64_t* targets, Target target) {
  for (Team<1> team(updates); team.is_busy(); team.next()) store<int64_t>(targets + team.row(), target(team.row()));
}

// The thread that has the first update of an element applies them all.
template <typename Apply>
INGOT_FUNCTION void apply_sorted(Index elements, Index width, const int64_t* targets, const int64_t* order,
                                 Apply apply) {
  const auto target_at = [=](Index rank) { return load(targets + load(order + rank)); };
  for (Team<1> team(elements); team.is_busy(); team.next()) {
    const Index first = team.row() / width;
    const int64_t target = target_at(first);
    if (first > 0 && target_at(first - 1) == target) continue;
    for (Index rank = first; rank < elements / width && target_at(rank) == target; ++rank)
      apply(static_cast<Index>(load(order + rank)), team.row() % width);
  }
}

// Where updates replace, only the latest for each place matters. These three launches find it and apply it.
// place(update) is a position in `latest`, of which they touch no other.
template <typename Place>
INGOT_FUNCTION void clear_latest(Index updates, uint64_t* latest, Place place) {
  for (Team<1> team(updates); team.is_busy(); team.next()) store(latest + place(team.row()), uint64_t{0});
}

template <typename Place>
INGOT_FUNCTION void find_latest(Index updates, uint64_t* latest, Place place) {
  using Number = unsigned long long;  // As atomicMax spells it.
  for (Team<1> team(updates); team.is_busy(); team.next()) {
    // Going backwards, most of the updates that crowd one place see that they have lost, and need no atomic.
    const Index update = updates - 1 - team.row();
    auto* const slot = reinterpret_cast<Number*>(latest + place(update));
    const auto own = static_cast<Number>(update);
    if (*global(static_cast<const volatile Number*>(slot)) < own) atomicMax(global(slot), own);
  }
}

template <typename Place, typename Apply>
INGOT_FUNCTION void apply_latest(Index elements, Index width, const uint64_t* latest, Place place, Apply apply) {
  for (Team<1> team(elements); team.is_busy(); team.next()) {
    const Index update = team.row() / width;
    if (load(latest + place(update)) == static_cast<uint64_t>(update)) apply(update, team.row() % width);
  }
}

}  // namespace
}  // namespace ingot_runtime
