// A scatter whose updates may meet. Each place belongs to one warp, which applies the updates for it in their order, so
// the result has the same bits as on the CPU and needs no atomics.
#pragma once

#include "teams.h"

namespace ingot_runtime {
namespace {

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

}  // namespace
}  // namespace ingot_runtime
