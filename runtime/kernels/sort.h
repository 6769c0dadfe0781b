// Sorting, as a heap sort of positions: it needs no memory of its own, and ties go by position, so it is stable.
#pragma once

#include "../os/threads.h"
#include "../simd/arithmetic.h"
#include "../simd/lanes.h"

namespace ingot_runtime {
namespace {

// NaN is the largest value.
template <typename T>
inline bool sorts_below(T a, T b) {
  return a < b || (isnan(b) && !isnan(a));
}

template <typename T>
inline void sort_line(const T* keys, int64_t* order, Index length, Index stride, bool descending) {
  const auto before = [=](Index i, Index j) {
    const T a = load(keys + i * stride), b = load(keys + j * stride);
    if (sorts_below(a, b)) return !descending;
    return sorts_below(b, a) ? descending : i < j;
  };
  const auto at = [=](Index slot) { return load(order + slot * stride); };
  // Puts `position` in the heap of `size` slots, at `slot` or below it.
  const auto sink = [=](Index position, Index slot, Index size) {
    for (Index child = 2 * slot + 1; child < size; slot = child, child = 2 * slot + 1) {
      if (child + 1 < size && before(at(child), at(child + 1))) ++child;
      if (!before(position, at(child))) break;
      store(order + slot * stride, at(child));
    }
    store(order + slot * stride, position);
  };
  for (Index slot = length; slot-- > 0;) sink(slot, slot, length);
  for (Index size = length; size-- > 1;) {
    const Index last = at(size);
    store(order + size * stride, at(0));
    sink(last, 0, size);
  }
}

// Both tensors are [outer][length][inner], and are sorted along `length`.
template <bool Descending, typename T>
inline void argsort(Threads& threads, Index outer, Index length, Index inner, const T* keys, int64_t* order) {
  constexpr Index kWorkPerKey = 64;
  parallel_for<1>(threads, length > 0 ? outer * inner : 0, length * kWorkPerKey, [=](Index first, Index last) {
    for (Index line = first; line < last; ++line) {
      const Index start = line / inner * length * inner + line % inner;
      sort_line(keys + start, order + start, length, inner, Descending);
    }
  });
}

}  // namespace
}  // namespace ingot_runtime
