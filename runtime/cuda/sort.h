// Sorting, as a merge of 16 runs at a time, with a launch for each round. Every element finds its own place by
// searching the other runs. Ties go by position, so it is stable.
#pragma once

#include "teams.h"

namespace ingot_runtime {
namespace {

// Both tensors are [outer][length][inner]. This round merges sorted runs of `run` positions. Rounds write to `order`
// and `spare` in turn, so that the last writes to `order`. Only the first `kept` positions of each run are merged, and
// of the result set, so a round of top_k has a sixteenth of the work of the one before.
template <bool Descending, typename T>
INGOT_FUNCTION void argsort(int64_t run, Index outer, Index length, Index inner, Index kept, const T* keys,
                            int64_t* spare, int64_t* order) {
  bool to_order = true;
  for (int64_t later = run * kMergedRuns; later < length; later *= kMergedRuns) to_order = !to_order;
  // NaN is the largest value.
  const auto is_below = [](T a, T b) { return a < b || (isnan(b) && !isnan(a)); };
  const auto live = static_cast<Index>(run < kept ? run : kept);
  const auto slots = static_cast<Index>(length / run * live + (length % run < live ? length % run : live));
  for (Team<1> team(outer * slots * inner); team.is_busy(); team.next()) {
    const Index own = team.row() / inner % slots, slot = static_cast<Index>(own / live * run) + own % live;
    const Index start = team.row() / inner / slots * length * inner + team.row() % inner;
    const auto position_at = [&](int64_t at) {
      return run == 1 ? at : load((to_order ? spare : order) + start + at * inner);
    };
    const int64_t position = position_at(slot), group = slot - slot % (run * kMergedRuns);
    const T key = load(keys + start + position * inner);
    int64_t place = group;
    for (int64_t first = group; first < length && first < group + run * kMergedRuns && place - group < kept;
         first += run) {
      int64_t low = first, high = first + live < length ? first + live : length;
      while (low < high) {
        const int64_t middle = (low + high) / 2, other = position_at(middle);
        const T rival = load(keys + start + other * inner);
        if (is_below(rival, key) ? !Descending : is_below(key, rival) ? Descending : other < position) {
          low = middle + 1;
        } else {
          high = middle;
        }
      }
      place += low - first;
    }
    if (place - group < kept) store((to_order ? order : spare) + start + place * inner, position);
  }
}

}  // namespace
}  // namespace ingot_runtime
