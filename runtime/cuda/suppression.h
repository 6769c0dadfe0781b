// Non-maximum suppression in two launches. A block takes a line of scores, and in turn keeps its best box and strikes
// out those that overlap it. The lines' lists are then put end to end.
#pragma once

#include "teams.h"

namespace ingot_runtime {
namespace {

template <typename T>
struct Box {
  T low[2], high[2];

  INGOT_DEVICE T area() const { return (high[0] - low[0]) * (high[1] - low[1]); }

  INGOT_DEVICE bool overlaps(const Box& kept, T threshold) const {
    const T height = minimum(kept.high[0], high[0]) - maximum(kept.low[0], low[0]);
    const T width = minimum(kept.high[1], high[1]) - maximum(kept.low[1], low[1]), common = height * width;
    return height > 0 && width > 0 && common / (area() + kept.area() - common) > threshold;
  }
};

template <bool Centered, typename T>
INGOT_FUNCTION Box<T> read_box(const T* given) {
  Box<T> box;
  INGOT_UNROLL
  for (int axis = 0; axis < 2; ++axis) {
    const T a = load(given + axis), b = load(given + axis + 2);
    box.low[axis] = Centered ? a - b / 2 : b < a ? b : a;
    box.high[axis] = Centered ? a + b / 2 : b < a ? a : b;
  }
  return box;
}

// `standing` has a byte for each score. Each line of `lists` gets the number kept, then up to `most` positions.
template <bool Centered, bool HasThreshold, typename T>
INGOT_FUNCTION void suppress_lines(Index lines, Index classes, Index count, Index most, const T* boxes, const T* scores,
                                   const int64_t* limit, const T* iou_threshold, const T* score_threshold,
                                   uint8_t* standing, int64_t* lists) {
  for (Team<kBlockThreads> team(lines); team.is_busy(); team.next()) {
    const Index start = team.row() * count;
    const T* const corners = boxes + team.row() / classes * count * 4;
    int64_t* const list = lists + team.row() * (most + 1);
    // Of equal scores the earliest is the better. No box is -1.
    const auto better = [=](Index i, Index j) {
      if (i < 0 || j < 0) return larger(i, j);
      const T a = load(scores + start + i), b = load(scores + start + j);
      return a > b || (a == b && i < j) ? i : j;
    };
    Index found = 0;
    for (Index kept = -1; found < most && found < load(limit); ++found) {
      const auto stands = [&](Index i) {
        if (kept < 0)
          return HasThreshold ? load(scores + start + i) > load(score_threshold) : !isnan(load(scores + start + i));
        return load(standing + start + i) != 0 && i != kept &&
               !read_box<Centered>(corners + 4 * i)
                    .overlaps(read_box<Centered>(corners + 4 * kept), load(iou_threshold));
      };
      Index best = -1;
      for (Index i = team.rank(); i < count; i += kBlockThreads) {
        const bool stays = stands(i);
        store(standing + start + i, static_cast<uint8_t>(stays));
        if (stays) best = better(best, i);
      }
      kept = team.join(best, better);
      if (kept < 0) break;
      if (team.rank() == 0) store(list + 1 + found, int64_t{start + kept});
    }
    if (team.rank() == 0) store(list, int64_t{found});
  }
}

// One block writes the result of the primitive suppress_boxes.
INGOT_FUNCTION void join_lists(Index lines, Index most, const int64_t* lists, int64_t* result) {
  int64_t total = 0;
  for (Index line = 0; line < lines; ++line, lists += most + 1) {
    const int64_t found = load(lists);
    for (int64_t i = thread_number(); i < found; i += kBlockThreads) store(result + 1 + total + i, load(lists + 1 + i));
    total += found;
  }
  for (int64_t i = total + thread_number(); i < lines * most; i += kBlockThreads) store(result + 1 + i, int64_t{0});
  if (thread_number() == 0) store(result, total);
}

}  // namespace
}  // namespace ingot_runtime
