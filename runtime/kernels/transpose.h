// Stores whose lanes lie far apart, in a loop whose steps lie side by side. A square of them is transposed in
// registers, so that memory is written a vector at a time.
#pragma once

#include "../core/index.h"
#include "../simd/lanes.h"

namespace ingot_runtime {
namespace {

template <int... Lane>
struct LaneList {};
template <int Count, int... Lane>
struct FirstLanes : FirstLanes<Count - 1, Count - 1, Lane...> {};
template <int... Lane>
struct FirstLanes<0, Lane...> : LaneList<Lane...> {};

// Takes the lanes of `a` and `b` in turn, from lane First on.
template <int First, typename V, int... Lane>
INGOT_INLINE inline V interleave(V a, V b, LaneList<Lane...>) {
#if defined(__clang__)
  return __builtin_shufflevector(a, b, (First + Lane / 2 + Lane % 2 * kLanes)...);
#else
  return __builtin_shuffle(a, b, Bits<V>{(First + Lane / 2 + Lane % 2 * kLanes)...});
#endif
}

// Afterwards the vectors hold the first lane of each, then the second of each, and so on.
template <int Count, typename V>
INGOT_INLINE inline void interleave_all(V (&vectors)[Count]) {
#pragma GCC unroll 4
  for (int round = 1; round < Count; round *= 2) {
    V mixed[Count];
#pragma GCC unroll 8
    for (int i = 0; i < Count / 2; ++i) {
      mixed[2 * i] = interleave<0>(vectors[i], vectors[i + Count / 2], FirstLanes<kLanes>{});
      mixed[2 * i + 1] = interleave<kLanes / 2>(vectors[i], vectors[i + Count / 2], FirstLanes<kLanes>{});
    }
#pragma GCC unroll 16
    for (int i = 0; i < Count; ++i) vectors[i] = mixed[i];
  }
}

// `count` vectors, of Side at most. The rest of the array only has to be initialised.
template <int Side, typename T>
INGOT_NOINLINE void store_square(T* to, Index stride, int lanes, int count, const Vector<T> (&steps)[Side]) {
  Vector<T> vectors[Side];
#pragma GCC unroll 16
  for (int i = 0; i < Side; ++i) vectors[i] = steps[i];
  interleave_all(vectors);
  const T* const lines = reinterpret_cast<const T*>(vectors);
  int lane = 0;
  if (lanes == kLanes && (count == Side || (stride == count && 2 * count > Side))) {
    // Where the lines touch, what one writes past its end is overwritten by the next.
#pragma GCC unroll 16
    for (int i = 0; i < kLanes - 1; ++i)
      __builtin_memcpy(static_cast<void*>(to + i * stride), lines + i * Side, Side * sizeof(T));
    lane = kLanes - 1;
  }
  for (; lane < lanes; ++lane) {
    if (count == Side) {
      __builtin_memcpy(static_cast<void*>(to + lane * stride), lines + lane * Side, Side * sizeof(T));
    } else {
      store(to + lane * stride, load(lines + lane * Side, count), count);
    }
  }
}

// Sets to[lane * stride + step] to body(step)[lane], for each of `steps`. Most bounds them, if it is not 0.
template <Index Most, typename T, typename Body>
INGOT_INLINE inline void store_transposed(T* to, Index stride, int lanes, Index steps, Body body) {
  constexpr int kSide = Most == 0 || Most > 8 ? kLanes : smaller(Most > 4 ? 8 : Most > 2 ? 4 : 2, kLanes);
  Vector<T> square[kSide];
  for (Index first = 0; first < steps; first += kSide) {
    const auto count = static_cast<int>(smaller(steps - first, kSide));
    for (int i = 0; i < count; ++i) square[i] = body(first + i);
    for (int i = count; i < kSide; ++i) square[i] = Vector<T>{};
    store_square<kSide>(to + first, stride, lanes, count, square);
  }
}

}  // namespace
}  // namespace ingot_runtime
