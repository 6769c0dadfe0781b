// Loops over vectors, and the loads and stores in them. A loop's body is written once, and is given either Whole or
// the number of lanes that are left. Memory needs no alignment, and is never touched past those lanes.
#pragma once

#include "vector.h"

namespace ingot_runtime {
namespace {

struct Whole {
  constexpr operator int() const { return kLanes; }
};

// The type of a body's second parameter, in a routine that must also build as C++11.
#if __cplusplus >= 201402L
#define INGOT_ANY_LANES auto
#else
#define INGOT_ANY_LANES int
#endif

// Calls body(position, lanes) to cover [first, last), whose length is a multiple of Multiple.
template <int Multiple, typename Body>
INGOT_INLINE inline void for_lanes(Index first, Index last, Body body) {
  const Index rest = last > first && Multiple % kLanes != 0 ? (last - first) % kLanes : 0;
  for (Index position = first; position < last - rest; position += kLanes) body(position, Whole{});
  if constexpr (Multiple % kLanes != 0) {
    if (rest > 0) body(last - rest, static_cast<int>(rest));
  }
}

INGOT_INLINE inline Mask active(int lanes) { return ramp<int32_t>(0, 1) < lanes; }

// `value` in the active lanes, and `other` in the rest.
template <typename V>
INGOT_INLINE inline V keep(V value, V, Whole) {
  return value;
}
template <typename V>
INGOT_INLINE inline V keep(V value, V other, int lanes) {
  return where(active(lanes), value, other);
}

// Copying bytes lets the arena hold one type after another without breaking C++'s aliasing rules.
template <typename T>
INGOT_INLINE inline T load(const T* from) {
  T value;
  __builtin_memcpy(&value, static_cast<const void*>(from), sizeof value);
  return value;
}

template <typename T>
INGOT_INLINE inline void store(T* to, T value) {
  __builtin_memcpy(static_cast<void*>(to), &value, sizeof value);
}

// Without unaligned accesses, the two above take a byte at a time.
template <typename T>
INGOT_INLINE inline T load_aligned(const T* from) {
  T value;
  __builtin_memcpy(&value, __builtin_assume_aligned(from, alignof(T)), sizeof value);
  return value;
}

template <typename T>
INGOT_INLINE inline void store_aligned(T* to, T value) {
  __builtin_memcpy(__builtin_assume_aligned(to, alignof(T)), &value, sizeof value);
}

template <typename T>
INGOT_INLINE inline Vector<T> load(const T* from, Whole) {
  Vector<T> value;
  __builtin_memcpy(&value, static_cast<const void*>(from), sizeof value);
  return value;
}

template <typename T>
INGOT_INLINE inline void store(T* to, Vector<T> value, Whole) {
  __builtin_memcpy(static_cast<void*>(to), &value, sizeof value);
}

template <typename T>
INGOT_INLINE inline Vector<T> load(const T* from, int lanes) {
#if defined(INGOT_AVX512)
  if constexpr (sizeof(T) == 4) {
    return reinterpret<Vector<T>>(
        __builtin_ia32_loadups512_mask(reinterpret_cast<const float*>(from), Vector<float>{}, (1 << lanes) - 1));
  }
#elif defined(INGOT_AVX) && !defined(INGOT_WIDEST_VECTORS)
  if constexpr (sizeof(T) == 4)
    return reinterpret<Vector<T>>(
        __builtin_ia32_maskloadps256(reinterpret_cast<const Vector<float>*>(from), active(lanes)));
#endif
  Vector<T> value{};
  for (int lane = 0; lane < lanes; ++lane) value[lane] = load(from + lane);
  return value;
}

template <typename T>
INGOT_INLINE inline void store(T* to, Vector<T> value, int lanes) {
#if defined(INGOT_AVX512)
  if constexpr (kSame<T, float>) return __builtin_ia32_storeups512_mask(to, value, (1 << lanes) - 1);
#endif
  // AVX's masked store is slower than this on AMD's cores.
  const char* bytes = reinterpret_cast<const char*>(&value);
  int done = 0;
#pragma GCC unroll 4
  for (int piece = kLanes / 2; piece > 0; piece /= 2) {
    if ((lanes & piece) == 0) continue;
    __builtin_memcpy(static_cast<void*>(to + done), bytes + done * sizeof(T), piece * sizeof(T));
    done += piece;
  }
}

// Unrolled if the number of lanes is known. Otherwise that would be a branch for each, and slow to compile.
template <typename Body>
INGOT_INLINE inline void each_of(int lanes, Body body) {
  if (__builtin_constant_p(lanes) != 0) {
#pragma GCC unroll 16
    for (int lane = 0; lane < kLanes; ++lane) {
      if (lane < lanes) body(lane);
    }
  } else {
    for (int lane = 0; lane < lanes; ++lane) body(lane);
  }
}

// A stride that depends on sizes is most often 1, or 0 for a broadcast.
template <typename T, typename Lanes>
INGOT_INLINE inline Vector<T> load_strided(const T* from, Index stride, Lanes lanes) {
  if (stride == 1) return load(from, lanes);
  if (stride == 0) return splat(load(from));
  Vector<T> value{};
  each_of(lanes, [&](int lane) INGOT_INLINE { value[lane] = load(from + lane * stride); });
  return value;
}

template <typename T, typename Lanes>
INGOT_INLINE inline void store_strided(T* to, Index stride, Vector<T> value, Lanes lanes) {
  if (stride == 1) return store(to, value, lanes);
  each_of(lanes, [&](int lane) INGOT_INLINE { store(to + lane * stride, static_cast<T>(value[lane])); });
}

typedef float Half __attribute__((vector_size(kLanes / 2 * sizeof(float))));
typedef double Doubles __attribute__((vector_size(kLanes / 2 * sizeof(double))));

// A sum of f32 that is kept in f64. A vector of them is two registers, where Vector<double> would live in memory.
template <typename V>
struct WideSum {
  struct Halves {
    Half low, high;
  };
  Doubles low{}, high{};

  INGOT_INLINE void add(V value) {
    const auto halves = reinterpret<Halves>(value);
    low += __builtin_convertvector(halves.low, Doubles);
    high += __builtin_convertvector(halves.high, Doubles);
  }
  INGOT_INLINE V total() const {
    return reinterpret<V>(Halves{__builtin_convertvector(low, Half), __builtin_convertvector(high, Half)});
  }
};

template <>
struct WideSum<float> {
  double sum = 0;

  INGOT_INLINE void add(float value) { sum += value; }
  INGOT_INLINE float total() const { return static_cast<float>(sum); }
};

// Lane i of the result is lane pick(i) of the two vectors, side by side.
template <typename V, typename Pick>
INGOT_INLINE inline V shuffle(V low, V high, Pick pick) {
#ifdef __clang__
  V picked{};
#pragma GCC unroll 16
  for (int lane = 0; lane < kLanes; ++lane) picked[lane] = (pick(lane) < kLanes ? low : high)[pick(lane) % kLanes];
  return picked;
#else
  Mask lanes{};
#pragma GCC unroll 16
  for (int lane = 0; lane < kLanes; ++lane) lanes[lane] = pick(lane);
  return __builtin_shuffle(low, high, lanes);
#endif
}

template <int Distance, typename V>
INGOT_INLINE inline V swap_lanes(V value) {
  V swapped{};
#pragma GCC unroll 16
  for (int lane = 0; lane < kLanes; ++lane) swapped[lane] = value[lane ^ Distance];
  return swapped;
}

// Joins a vector's lanes as a tree.
template <int Distance = kLanes / 2, typename V, typename Join>
INGOT_INLINE inline Element<V> join_lanes(V value, Join join) {
  if constexpr (Distance == 0) {
    return value[0];
  } else {
    return join_lanes<Distance / 2>(join(value, swap_lanes<Distance>(value)), join);
  }
}

// Calls body(0), body(1) and so on. Unlike a pragma, this is heeded by every compiler and at every level.
template <int Count, typename Body>
INGOT_INLINE inline void unroll(Body body) {
  if constexpr (Count > 0) {
    unroll<Count - 1>(body);
    body(Count - 1);
  }
}

}  // namespace
}  // namespace ingot_runtime
