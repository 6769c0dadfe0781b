// Non-maximum suppression. Only boxes above the score threshold are read, and a heap orders no more of them than are
// needed. Each is compared with a vector of the kept ones at a time.
#pragma once

#include "../os/threads.h"
#include "../simd/arithmetic.h"
#include "../simd/lanes.h"

namespace ingot_runtime {
namespace {

// The positions of one line of scores that can be kept: the best first, and of equals the earliest.
template <typename T>
class Candidates {
 public:
  Candidates(const T* scores, Index count, T threshold, bool has_threshold, int64_t* heap)
      : scores_(scores), heap_(heap) {
    for (Index i = 0; i < count; ++i) {
      if (has_threshold ? load(scores + i) > threshold : !isnan(load(scores + i))) store(heap + size_++, i);
    }
    for (Index slot = size_ / 2; slot-- > 0;) sink(load(heap + slot), slot);
  }

  bool empty() const { return size_ == 0; }

  Index take() {
    const Index best = load(heap_);
    sink(load(heap_ + --size_), 0);
    return best;
  }

 private:
  bool before(Index i, Index j) const {
    const T a = load(scores_ + i), b = load(scores_ + j);
    return a > b || (a == b && i < j);
  }

  void sink(Index position, Index slot) {
    for (Index child = 2 * slot + 1; child < size_; slot = child, child = 2 * slot + 1) {
      if (child + 1 < size_ && before(load(heap_ + child + 1), load(heap_ + child))) ++child;
      if (before(position, load(heap_ + child))) break;
      store(heap_ + slot, load(heap_ + child));
    }
    store(heap_ + slot, position);
  }

  const T* scores_;
  int64_t* heap_;
  Index size_ = 0;
};

// A box is its two low edges and then its two high ones. `kept` has a row of `most` for each edge.
template <typename T>
inline bool overlaps_any(const T (&box)[4], const T* kept, Index count, Index most, T threshold) {
  using V = Vector<T>;
  const V area = splat((box[2] - box[0]) * (box[3] - box[1]));
  Mask found{};
  for_lanes<1>(0, count, [&](Index at, INGOT_ANY_LANES lanes) INGOT_INLINE {
    const V top = load(kept + at, lanes), left = load(kept + most + at, lanes);
    const V bottom = load(kept + 2 * most + at, lanes), right = load(kept + 3 * most + at, lanes);
    const V height = minimum(bottom, splat(box[2])) - maximum(top, splat(box[0]));
    const V width = minimum(right, splat(box[3])) - maximum(left, splat(box[1]));
    const V shared = height * width, joined = area + (bottom - top) * (right - left) - shared;
    // Lanes past the end hold an empty box, which meets nothing.
    found |= greater(height, V{}) & greater(width, V{}) & greater(shared / joined, splat(threshold));
  });
  return join_lanes(found, [](Mask a, Mask b) INGOT_INLINE { return a | b; }) != 0;
}

// The primitive suppress_boxes. `heap` has room for `count` positions, and `kept` for 4 * most edges.
template <bool Centered, bool HasThreshold, typename T>
inline void suppress_boxes(Threads&, Index batch, Index classes, Index count, Index most, const T* boxes,
                           const T* scores, const int64_t* limit, const T* iou_threshold, const T* score_threshold,
                           int64_t* heap, T* kept, int64_t* result) {
  const Index allowed = smaller(load(limit), most);
  Index total = 0;
  for (Index line = 0; line < batch * classes && allowed > 0; ++line) {
    Candidates<T> candidates(scores + line * count, count, load(score_threshold), HasThreshold, heap);
    for (Index found = 0; found < allowed && !candidates.empty();) {
      const Index position = candidates.take();
      const T* given = boxes + (line / classes * count + position) * 4;
      T box[4];
      for (int axis = 0; axis < 2; ++axis) {
        const T a = load(given + axis), b = load(given + axis + 2);
        box[axis] = Centered ? a - b / 2 : b < a ? b : a;
        box[axis + 2] = Centered ? a + b / 2 : b < a ? a : b;
      }
      if (overlaps_any(box, kept, found, most, load(iou_threshold))) continue;
      for (int edge = 0; edge < 4; ++edge) store(kept + edge * most + found, box[edge]);
      ++found;
      store(result + ++total, line * count + position);
    }
  }
  store(result, total);
  __builtin_memset(static_cast<void*>(result + total + 1), 0,
                   static_cast<size_t>(batch * classes * most - total) * sizeof(int64_t));
}

}  // namespace
}  // namespace ingot_runtime
